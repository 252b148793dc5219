"""Lowers a unit's opaque types as a strategy says, and records how to pass each argument."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opaque_types import Format, ImageType, Sampler
from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from spirkit.conversion.convert import Parts, Pattern, convert
from spirkit.conversion.fences import fence_images_as_buffers
from spirkit.conversion.target import Target
from spirkit.conversion.type_converter import TypeConverter
from spirkit.errors import ArgumentError, UnsupportedError
from spirkit.ir import Builder, Expr, Struct, Type, i32, pointer
from spirkit.ir.signature import signature
from spirkit.ir.types import Opaque, image_type, is_sampled_image, sampler
from spirkit.ir.unit import EntryPoint, Unit
from spirkit.ir.values import Constant, Instruction, Parameter, Value, constant
from spirkit.passes.handles import check_driver_handles
from spirkit.strategies.images import BufferImages
from spirkit.strategies.operations import ImageOperations
from spirkit.strategies.plan import (
    ArgumentPlan,
    Bindings,
    BufferSize,
    Descriptor,
    DeviceArgument,
    Field,
    Given,
    Launch,
    Part,
    Plan,
    SamplerBits,
    Texels,
)
from spirkit.strategies.strategy import Strategy
from spirkit.strategies.uses import check_accesses, find_accesses, state_signedness

Take = Callable[[DeviceArgument, Type], Expr]
"""Adds a parameter to the kernel, and returns its value."""


def apply_strategy(
    unit: Unit, strategy: Strategy, target: Target, bindings: Bindings
) -> dict[str, Plan]:
    """Returns the plan of each kernel."""
    kernels = [_Kernel(entry, bindings) for entry in unit.entry_points]
    keys = {key for kernel in kernels for each in enumerate(kernel.names) for key in each}
    if unknown := [repr(key) for key in bindings.known if key not in keys]:
        raise ArgumentError(f"there is no argument {' or '.join(unknown)} to bind")
    lowering = _Lowering(strategy, kernels)
    index_type = i32 if bindings.small_images else unit.size_type
    converter = TypeConverter(lowering.parts, lowering.literal)
    patterns = lowering.patterns(index_type, bindings.none_is_clamp)
    convert(unit, converter, patterns, lowering.owner, lowering.receive)
    if isinstance(strategy.images, BufferImages):
        fence_images_as_buffers(unit)
    check_driver_handles(unit, lowering.owner)
    state_signedness(unit, {p: sign for k in kernels for p, sign in k.signs.items()}, target)
    return {kernel.signature.name: kernel.plan(lowering.passed) for kernel in kernels}


class _Kernel:
    """What has to be noted of a kernel before its parameters are converted."""

    def __init__(self, entry: EntryPoint, bindings: Bindings) -> None:
        self.signature = signature(entry)
        self.parameters = entry.function.parameters[: len(self.signature)]
        self.accesses = find_accesses(entry.function)
        self.names = [argument.name for argument in self.signature]
        self.bound: dict[Value, Format | Sampler] = {}
        self.signs: dict[Value, bool] = {self.parameters[i]: s for i, s in bindings.signs.items()}
        for index, parameter in enumerate(self.parameters):
            parameter.name = self.names[index]
            if known := bindings.of(self.signature, index):
                self.bound[parameter] = known
            if isinstance(known, Format):
                self.signs[parameter] = known.type.kind == "signed"

    def plan(self, passed: Mapping[Parameter, Sequence[DeviceArgument]]) -> Plan:
        arguments = tuple(
            ArgumentPlan(argument, self.bound.get(parameter))
            for argument, parameter in zip(self.signature, self.parameters, strict=True)
        )
        device_arguments = [
            each
            for source, parameter in enumerate(self.parameters)
            for each in passed.get(parameter, [Given(source)])
        ]
        device_arguments += map(BufferSize, self.signature.sized)
        launch = Launch(self.signature.local_size)
        plan = Plan(self.signature.name, arguments, tuple(device_arguments), launch, self.accesses)
        check_accesses(plan, {i: each.bound for i, each in enumerate(arguments) if each.bound})
        return plan


class _Lowering:
    def __init__(self, strategy: Strategy, kernels: Sequence[_Kernel]) -> None:
        self.strategy, self.images = strategy, strategy.images
        self.bound = {p: value for kernel in kernels for p, value in kernel.bound.items()}
        self.positions = {p: i for kernel in kernels for i, p in enumerate(kernel.parameters)}
        self.owner = f"strategy {strategy.name!r}"
        self.passed: dict[Parameter, list[DeviceArgument]] = {}

    def parts(self, type: Type) -> Sequence[Type] | None:
        if not isinstance(type, Opaque) or type.meaning is None:
            return None
        image = image_type(type)
        if not (image or type is sampler or is_sampled_image(type)):
            return self.strategy.convert_type(type.meaning)
        if self.images is None:
            return None
        if image is None:
            return [*(part for image in type.children for part in self.parts(image) or ()), i32]
        if image.multisampled or image.dim not in ("1D", "2D", "3D", "Buffer"):
            raise UnsupportedError(f"{self.owner} cannot lower {image.name}; 'native' passes it on")
        return [self.images.handle_type(type), i32, *[i32] * image.axes]

    def literal(self, value: Constant) -> Sequence[Value]:
        return [constant(i32, self.strategy.samplers.pack(value.data))]

    def patterns(self, index_type: Type, none_is_clamp: bool) -> dict[str, Pattern]:
        core: dict[str, Pattern] = {}
        if self.images:
            core = ImageOperations(
                self.images, self.strategy.samplers, index_type, self.owner, none_is_clamp
            ).patterns()
        own = self.strategy.patterns()

        def either(b: Builder, old: Instruction, operands: list[Any]) -> Parts | None:
            result = own[old.op](b, old, operands)
            return core[old.op](b, old, operands) if result is None and old.op in core else result

        return core | dict.fromkeys(own, either)

    def receive(self, b: Builder, old: Parameter) -> tuple[list[Parameter], Parts] | None:
        types = self.parts(old.type)
        if types is None:
            return None
        received: dict[DeviceArgument, Parameter] = {}

        def take(what: DeviceArgument, type: Type) -> Expr:
            is_kept = isinstance(what, Given)
            received[what] = old if is_kept else Parameter(type, f"{old.name}_{what.holds}")
            return b(received[what])

        source, known = self.positions[old], self.bound.get(old)
        if isinstance(known, Sampler):
            parts = [b(*self.literal(Constant(sampler, known)))]
        elif old.type is sampler:
            parts = [take(SamplerBits(source), i32)]
        elif image := image_type(old.type):
            parts = self.receive_image(source, image, types[0], take, known)
        else:
            parts = [take(Part(source, number), type) for number, type in enumerate(types)]
        self.passed[old] = list(received)
        return list(received.values()), parts

    def receive_image(
        self, source: int, image: ImageType, handle_type: Type, take: Take, known: Format | None
    ) -> list[Expr]:
        if isinstance(self.images, BufferImages):
            handle = take(Texels(source), handle_type)
            names = [*image.extents, *["format"] * (known is None)]
            fields = _receive_fields(source, names, tuple(self.images.descriptor or ()), take)
        else:
            handle = take(Given(source), handle_type)
            fields = _query(image, handle)
        format = handle.builder.constant(i32, known.packed) if known else fields["format"]
        return [handle, format, *(fields[name] for name in image.extents)]


def _receive_fields(
    source: int, names: list[str], members: tuple[str, ...], take: Take
) -> dict[str, Expr]:
    """Whatever is not among the `members` of a descriptor is an argument of its own."""
    fields: dict[str, Expr] = {}
    if members:
        struct = Struct((i32,) * len(members), "descriptor", member_names=dict(enumerate(members)))
        descriptor = take(Descriptor(source, members), pointer(struct, "private"))
        assert isinstance(descriptor.value, Parameter)
        descriptor.value.decorations = (("FuncParamAttr", "ByVal"),)
        fields = {name: descriptor.field(index).load() for index, name in enumerate(members)}
    return fields | {name: take(Field(source, name), i32) for name in names if name not in fields}


def _query(image: ImageType, handle: Expr) -> dict[str, Expr]:
    b = handle.builder
    sizes = b.image_size(handle)
    order = b.op("ImageQueryOrder", i32, handle) + FIRST_ORDER_CODE
    format = order << 16 | b.op("ImageQueryFormat", i32, handle) + FIRST_TYPE_CODE
    return {**dict(zip(image.extents, sizes, strict=True)), "format": format}
