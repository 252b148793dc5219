"""A plugin's mistake is named at the plugin's line, which ends in `# here` in these."""

import inspect

import pytest
from support import ROOT, produce

import spirkit
from spirkit.ir import f32, i32
from spirkit.strategies import Bit, Bits, BufferImages, HardwareCall, PackedSampler, Plane, Strategy

SHIFT = (ROOT / "examples/c_host/shift.cl").read_text()
MISTAKES = {}


def mistake(said):
    def add(kind):
        MISTAKES[kind.__name__] = kind, said
        return kind

    return add


@mistake("'OpStore' is not the name of an instruction; did you mean 'Store'")
class KeyWithOp(Strategy):
    def patterns(self):
        nothing = lambda *_: None  # noqa: E731
        return {"OpStore": nothing}  # here


@mistake("in Branches.offset")
class Branches(BufferImages):
    def offset(self, image, x, y):
        place = y * image.width + x
        if x > 8:  # here
            return place
        return place


@mistake("AttributeError: 'Extent' object has no attribute 'pitch'")
class UnknownAttribute(BufferImages):
    def offset(self, image, x, y):
        return y * image.pitch + x  # here


@mistake("a value of type float4, not float")
class OneChannel(BufferImages):
    def fetch(self, image, position, scalar):  # here
        return super().fetch(image, position, scalar)[0]


@mistake("a value of type float4, not None")
class ForgetsToReturn(BufferImages):
    def sample(self, image, sampler, coordinate, scalar):  # here
        super().sample(image, sampler, coordinate, scalar)


@mistake("no sampler has filter='bilinear'")
class UnknownChoice(BufferImages):
    def sample(self, image, sampler, coordinate, scalar):
        sampler.has(filter="bilinear")  # here


@mistake("the elements 0 to 3, each once")
class LosesAlpha(BufferImages):
    planes = (Plane((0, 1, 2)),)  # here


@mistake("a global pointer")
class HandleOfBits(BufferImages):
    def handle_type(self, image):  # here
        return i32


@mistake("takes 1 arguments, not 2")
class TooManyArguments(BufferImages):
    def fetch(self, image, position, scalar):
        call = HardwareCall("load", f32, [i32])
        return call(image.builder, *position)  # here


@mistake("load takes the builder first")
class ForgetsTheBuilder(BufferImages):
    def fetch(self, image, position, scalar):
        return HardwareCall("load", f32, [i32, i32])(*position)  # here


@mistake("takes two functions")
class ValuesForEither(BufferImages):
    def fetch(self, image, position, scalar):
        colour = super().fetch(image, position, scalar)
        return image.builder.either(image.has_format("R,FLOAT"), colour, colour)  # here


@mistake("named as a function in C is")
class CallWithCode(BufferImages):
    def fetch(self, image, position, scalar):
        HardwareCall("f(); int g", f32, [])  # here


@mistake("has to return the numbers of int")
class PacksText(PackedSampler):
    def pack(self, state):  # here
        return str(state)


@mistake("overlaps another field")
class SharedBit(PackedSampler):
    fields = {
        "normalized": Bit(0),
        "addressing": Bits(1, 3),
        "filter": Bit(3),  # here
    }


@mistake("'finale' is not a point of the pipeline; did you mean 'final'")
class UnknownPoint(Strategy):
    def passes(self, target):
        return {"finale": []}  # here


@mistake("'OpFAdd' is not an instruction that a pass can replace; did you mean 'FAdd'")
class RuleWithOp(Strategy):
    def passes(self, target):
        def own(code):
            code.rewrite({"OpFAdd": print})  # here

        return {"final": [own]}


@mistake("a value of type float, not int")
class RuleChangesTheType(Strategy):
    def passes(self, target):
        def rule(b, operation):  # here
            return operation.operands[0].to(i32)

        return {"opaque": [lambda code: code.rewrite({"FAdd": rule})]}


@mistake("a list of strings")
class OptionsAsText(Strategy):
    def build_options(self, target):  # here
        return "-cl-mad-enable"


def lower_with(kind):
    parts = {"images": kind() if issubclass(kind, BufferImages) else BufferImages()}
    parts |= {"samplers": kind()} if issubclass(kind, PackedSampler) else {}
    strategy = type("Vendor", (kind if issubclass(kind, Strategy) else Strategy,), parts)()
    spirkit.lower(produce(SHIFT), strategy=strategy).plan_json()


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_at_its_line(name):
    kind, said = MISTAKES[name]
    lines, first = inspect.getsourcelines(kind)
    (line,) = (number for number, text in enumerate(lines, first) if "# here" in text)
    with pytest.raises(spirkit.Error) as raised:
        lower_with(kind)
    assert str(raised.value).startswith(f"{__file__}:{line}, in ")
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("base", "name", "meant"),
    [
        (BufferImages, "ofset", "offset"),
        (BufferImages, "plane", "planes"),
        (BufferImages, "fecth", "fetch"),
        (BufferImages, "fetsh", "fetch"),
        (Strategy, "sampler", "samplers"),
        (PackedSampler, "field", "fields"),
    ],
)
def test_a_misspelt_hook_is_warned_of(base, name, meant):
    with pytest.warns(UserWarning, match=f"'{name}' is no hook of Vendor; did you mean '{meant}'"):
        type("Vendor", (base,), {"__module__": __name__, name: None})


def test_a_helper_beside_its_hook_is_not(recwarn):
    class Vendor(BufferImages):
        offset = offsets = load = in_hardware = None

    assert not recwarn


def test_a_class_in_place_of_its_instance():
    with pytest.raises(spirkit.Error, match=r"write PackedSampler\(\)\n +samplers = PackedSampler"):

        class Vendor(Strategy):
            samplers = PackedSampler
