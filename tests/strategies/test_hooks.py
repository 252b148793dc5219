"""What a plugin can say of its hardware reaches the code and the host."""

import json
import re

import numpy as np
import pyopencl as cl
import pytest
from spirkit_kestrel import Kestrel
from support import ROOT, launch, opcodes, produce, sampled, spirv_val

import spirkit
from spirkit import Format, Sampler
from spirkit.ir import Struct, f32, i8, i16, i32, i64, vector
from spirkit.strategies import Bit, Bits, BufferImages, HardwareCall, PackedSampler, Plane, Strategy
from spirkit.testing import Case, check_strategy

SHIFT = (ROOT / "examples/c_host/shift.cl").read_text()
BYTES, FLOATS = Format("R", "UNORM_INT8"), Format("RGBA", "FLOAT")
SMOOTH = Sampler(filter="linear")


def strategy_of(**parts):
    return type("Vendor", (Strategy,), {"images": BufferImages(), **parts})()


def kestrels(format=BYTES, sampler=SMOOTH, **others):
    bindings = {"src": format, "dst": format, "sampler": sampler}
    return spirkit.lower(produce(SHIFT), strategy=Kestrel(), bindings=bindings, **others)


def calls_of(lowered):
    return {each["name"] for each in json.loads(lowered.plan_json()).get("hardware_calls", ())}


# Hardware calls and opaque types


def test_calls_and_types_survive_into_spirv():
    text = str(spirkit.load(kestrels().module.to_bytes()))
    assert 'OpTypeOpaque "kestrel.texture"' in text
    assert 'LinkageAttributes "kestrel_store" Import' in text
    (vendors,) = re.findall(r'(%\w+) = OpExtInstImport "Kestrel.tex"', text)
    assert f"OpExtInst %float {vendors} 1 %src_texels " in text


def test_without_an_extended_instruction_it_is_valid_spirv():
    """SPIRV-Tools reads only the instruction sets that it knows."""
    lowered = kestrels(sampler=Sampler())
    assert spirv_val(lowered.module) == ""
    assert "OpFunctionCall %float %kestrel_load" in str(lowered.module)


def test_calls_and_types_survive_into_llvm():
    lowered = kestrels()
    for text in (lowered.llvm(), lowered.llvm(optimize=True)):
        assert re.search(r'call .*float @kestrel_bilinear\(target\("kestrel.texture"\)', text)
    assert "@kestrel.texture.to_address(" in kestrels(FLOATS).llvm()
    assert "target(" not in lowered.llvm(spir_1_2=True)


def test_opencl_c_links_with_the_vendors_library(queue):
    library = """
    float kestrel_bilinear(global kestrel_texture *t, uint2 size, ulong sampler, float2 at) {
        return at.x + size.x * 100 + (sampler >> 63) * 1000; }
    void kestrel_store(global kestrel_texture *t, uint2 size, uint2 at, float value) {
        ((global float *)t)[at.x] = value; }"""
    kernel = cl.Program(queue.context, kestrels().opencl_c() + library).build().shift
    image = [np.zeros(3, np.float32), None, np.uint32(3), np.uint32(1)]
    _, written = launch(kernel, queue, (3, 1), *image, *image, np.float32(2))
    assert written.tolist() == [1302.5, 1303.5, 1304.5]


@pytest.mark.parametrize(
    ("format", "sampler", "calls"),
    [
        (BYTES, SMOOTH, {"kestrel_bilinear", "kestrel_store"}),
        (BYTES, Sampler(False, "clamp", "linear"), {"kestrel_load", "kestrel_store"}),
        (FLOATS, SMOOTH, set()),
    ],
)
def test_what_the_hardware_lacks_is_left_to_spirkit(format, sampler, calls):
    assert calls_of(kestrels(format, sampler)) == calls


@pytest.mark.parametrize(("vendor", "is_called"), [("Kestrel Inc.", True), ("Other", False)])
def test_the_model_runs_on_another_vendors_device(vendor, is_called):
    lowered = kestrels(target=spirkit.Target(vendor=vendor))
    assert bool(calls_of(lowered)) == is_called == ("kestrel_store(" in lowered.opencl_c())


def test_a_call_without_a_model_is_refused_on_another_device():
    width = HardwareCall("vendor_width", i32, [])

    class Asking(BufferImages):
        def query(self, image, name):
            return width(image.builder)

    module = produce("kernel void k(image2d_t a, global int *n) { *n = get_image_width(a); }")
    strategy = strategy_of(images=Asking())
    assert "vendor_width()" in spirkit.lower(module, strategy=strategy).opencl_c()
    with pytest.raises(spirkit.UnsupportedError, match="vendor_width has no model"):
        spirkit.lower(module, strategy=strategy, target=spirkit.Target(vendor="Other"))


def test_two_kernels_share_a_call():
    module = produce(SHIFT + SHIFT.replace("shift", "again"))
    bindings = {"sampler": Sampler(), "src": BYTES, "dst": BYTES}
    for widen in (False, True):
        lowered = spirkit.lower(module, strategy=Kestrel(), bindings=bindings, widen=widen)
        assert spirv_val(lowered.module) == ""
        assert str(lowered.module).count('"kestrel_load" Import') == 1


# Samplers

MIXED = Struct((i8, i64, f32))


@pytest.mark.once
@pytest.mark.parametrize("kind", sampled([i8, i64, vector(i16, 3), MIXED], [MIXED]), ids=str)
def test_a_sampler_of_any_type(context, route, kind):
    class Own(PackedSampler):
        type = kind
        fields = {
            "normalized": Bit(7),
            "filter": Bit(0),
            "addressing": Bits(3, 3, member=int(bool(kind.children))),
        }

    samplers = [Sampler(True, "mirrored_repeat", "linear"), Sampler(False, "clamp")]
    cases = [Case("image1d_t", FLOATS, each, specialized=False) for each in samplers]
    report = check_strategy(strategy_of(samplers=Own()), context, cases=cases, route=route)
    assert report.total("passed") == 2, report


# Storage


class Planar(BufferImages):
    planes = (Plane((3, 0)), Plane((1,), 1), Plane((2,), 1))
    plane_alignment = 64


def test_planes_lie_where_they_say(queue):
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    src, dst = (spirkit.Image.from_array(queue, each) for each in (pixels, pixels * 0))
    images = Planar()
    program = spirkit.Program(queue.context, produce(SHIFT), strategy_of(images=images)).build()
    program.shift(queue, (3, 2), None, src, Sampler(), dst, 0).wait()
    first, second = np.zeros(64, np.uint8), np.zeros(128, np.uint8)
    for number, array in enumerate((first, second)):
        cl.enqueue_copy(queue, array, dst.memory_in(images, number))
    np.testing.assert_array_equal(first[:12], pixels[..., [3, 0]].ravel())
    np.testing.assert_array_equal(second.reshape(2, 64)[:, :6], pixels.reshape(6, 4).T[1:3])


def test_an_image_moves_between_layouts(queue):
    pixels = np.random.default_rng(0).integers(0, 256, (9, 70, 4), np.uint8)
    images = [spirkit.Image.from_array(queue, each) for each in (pixels, pixels * 0)]
    for strategy in (Kestrel(), strategy_of(images=Planar()), "native", Kestrel()):
        program = spirkit.Program(queue.context, produce(SHIFT), strategy).build()
        program.shift(queue, (70, 9), None, images[0], Sampler(), images[1], 1)
        images.reverse()
    np.testing.assert_array_equal(images[0].get(), pixels[:, np.minimum(np.arange(70) + 4, 69)])


# Passes

MAD = "kernel void k(global float *x) { x[0] = mad(x[0], x[1], x[2]); }"


def test_a_workaround_applies_to_one_driver():
    def lowered_for(version):
        target = spirkit.Target(vendor="Kestrel", driver_version=version)
        return opcodes(spirkit.lower(produce(MAD), strategy=Kestrel(), target=target).module)

    assert lowered_for("Kestrel 1") ^ lowered_for("Kestrel 2") == {"cl.mad", "cl.fma"}


def test_each_point_sees_its_stage():
    seen = {}

    def looking(point):
        def look(code):
            reads = code.operations("ImageSampleExplicitLod")
            seen[point] = bool(reads), max(each.type.lanes for each in code.operations()) == 16

        return [look]

    points = {each: looking(each) for each in ("final", "widened", "lowered", "opaque")}
    strategy = strategy_of(passes=lambda self, target: points)
    spirkit.lower(produce(SHIFT), strategy=strategy, bindings={0: BYTES, 2: BYTES}, widen=True)
    assert [*seen.items()] == [
        ("opaque", (True, False)),
        ("lowered", (False, False)),
        ("widened", (False, True)),
        ("final", (False, True)),
    ]


def test_a_pass_changes_what_runs(run, route):
    def subtract_products(code):
        def rule(b, operation):
            one, other = operation.operands
            source = code.source_of(one)
            return one - other if source and source.name == "IMul" else None

        code.rewrite({"IAdd": rule})
        code.set_mode("ContractionOff")

    strategy = strategy_of(passes=lambda self, target: {"lowered": [subtract_products]})
    source = "kernel void k(global int *x) { x[0] = x[0] * x[1] + x[2]; }"
    (result,) = run(source, (1,), np.int32([3, 4, 5]), strategy=strategy, route=route)
    assert result[0] == 7


def test_build_options_reach_the_driver_and_the_plan(run):
    strategy = strategy_of(build_options=lambda self, target: ["-Dfma(a,b,c)=42"])
    module = produce(MAD.replace("mad", "fma"))
    plan = json.loads(spirkit.lower(module, strategy=strategy).plan_json())
    assert (plan["version"], plan["build_options"]) == (3, ["-Dfma(a,b,c)=42"])
    with pytest.raises(spirkit.BuildError):
        wrong = strategy_of(build_options=lambda self, target: ["-cl-std=CL9.9"])
        run(module, (1,), np.float32([1, 2, 3]), strategy=wrong, route="source")


def test_explain_shows_a_kernel_with_models(queue):
    image = spirkit.Image.from_array(queue, np.zeros((2, 2), np.uint8))
    kernel = spirkit.Program(queue.context, produce(SHIFT), Kestrel()).build().shift
    shown = repr(spirkit.explain(kernel, queue, (2, 2), None, image, SMOOTH, image.copy(), 1))
    assert "kestrel" in shown
    assert len(re.findall(r"\d+: texels", shown)) == 4
