"""Lowers a unit's opaque types as a strategy says, and records how to pass each argument."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from opaque_types import Format, ImageType, OpaqueType, Sampler
from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from spirkit.conversion.convert import Parts, Pattern, convert
from spirkit.conversion.features import is_mipmapped
from spirkit.conversion.fences import fence_images_as_buffers
from spirkit.conversion.levels import keep_first_level, read_at_levels
from spirkit.conversion.target import Target
from spirkit.conversion.type_converter import TypeConverter
from spirkit.conversion.workarounds import Workaround
from spirkit.errors import ArgumentError, UnsupportedError
from spirkit.grammar import INSTRUCTIONS
from spirkit.ir import Builder, Expr, Struct, Type, i32, pointer, void
from spirkit.ir.signature import signature
from spirkit.ir.types import Opaque, image_type, is_sampled_image, sampler
from spirkit.ir.unit import EntryPoint, Unit, storage_of
from spirkit.ir.values import Constant, Instruction, Parameter, Value, constant
from spirkit.passes.handles import check_driver_handles
from spirkit.plan.key import VariantKey
from spirkit.plan.plan import (
    PITCHES,
    ArgumentPlan,
    BufferSize,
    Descriptor,
    DeviceArgument,
    Field,
    Given,
    Launch,
    LevelFilter,
    Part,
    Plan,
    SamplerBits,
    Texels,
)
from spirkit.strategies.applying.driver_images import mend_reads
from spirkit.strategies.applying.mistakes import check_atomics, make_harmless
from spirkit.strategies.applying.uses import accesses_by_instruction, state_signedness
from spirkit.strategies.faults import check_keys, fault
from spirkit.strategies.hooks.images import BufferImages
from spirkit.strategies.hooks.samplers import as_constant
from spirkit.strategies.software.levels import FILTER_TYPE, filter_of
from spirkit.strategies.software.operations import ImageOperations
from spirkit.strategies.strategy import Strategy, takes_pitches

Take = Callable[[DeviceArgument, Type], Expr]
"""Adds a parameter to the kernel, and returns its value. A struct comes as a pointer to it."""
_MOST_INLINE_ACCESSES, _MOST_OPTIMISED_ACCESSES = 256, 2048
"""An optimiser's time grows with the square of their number. Beyond the first, the accesses of a
kernel share their code, and beyond the second the driver is kept from inlining that again."""


def apply_strategy(
    unit: Unit, strategy: Strategy, target: Target, key: VariantKey
) -> dict[str, Plan]:
    """Returns the plan of each kernel."""
    kernels = [_Kernel(unit, entry, key) for entry in unit.entry_points]
    names = {name for kernel in kernels for each in enumerate(kernel.names) for name in each}
    if unknown := [
        repr(name) for name in (*dict(key.bound), *(key.mipmaps or ())) if name not in names
    ]:
        raise ArgumentError(f"there is no argument {' or '.join(unknown)} to bind")
    if key.padded and not takes_pitches(strategy):
        raise UnsupportedError(f"strategy {strategy.name!r} takes no image with padded rows")
    if strategy.images is None:
        for entry, kernel in zip(unit.entry_points, kernels, strict=True):
            kernel.workarounds = mend_reads(unit, entry.function, kernel.by_position, target)
    lowering = _Lowering(strategy, kernels)
    index_type = i32 if key.small_images else unit.size_type
    converter = TypeConverter(lowering.parts, lowering.literal)
    patterns = lowering.patterns(converter, index_type)
    convert(unit, converter, patterns, lowering.owner, lowering.receive)
    if isinstance(strategy.images, BufferImages):
        fence_images_as_buffers(unit)
    check_driver_handles(unit, lowering.owner)
    state_signedness(unit, {p: sign for k in kernels for p, sign in k.signs.items()}, target)
    in_software = strategy.images is not None
    return {kernel.signature.name: kernel.plan(lowering.passed, in_software) for kernel in kernels}


class _Kernel:
    """What has to be noted of a kernel before its parameters are converted."""

    def __init__(self, unit: Unit, entry: EntryPoint, key: VariantKey) -> None:
        self.signature = signature(entry)
        self.parameters = entry.function.parameters[: len(self.signature)]
        self.names = [argument.name for argument in self.signature]
        self.mipmaps = self._mipmaps(entry, key.mipmaps)
        self.padded = {self._paddable(index) for index in key.padded}
        keep_first_level(unit, entry.function, self.mipmaps)
        self.workarounds: set[Workaround] = set()
        self.uses_levels = any(map(is_mipmapped, entry.function.instructions()))
        accesses = accesses_by_instruction(entry.function).values()
        self.accesses, self.access_count = tuple(dict.fromkeys(accesses)), len(accesses)
        self.bound: dict[Value, Format | Sampler] = {}
        self.signs: dict[Value, bool] = {self.parameters[i]: s for i, s in key.signs}
        for index, parameter in enumerate(self.parameters):
            parameter.name = self.names[index]
            if known := key.bound_to(self.signature, index):
                self.bound[parameter] = known
            if isinstance(known, Format):
                self.signs[parameter] = known.type.kind == "signed"
        self.by_position = {
            i: self.bound[p] for i, p in enumerate(self.parameters) if p in self.bound
        }
        check_atomics(self.accesses, self.signature.arguments, self.by_position)
        make_harmless(unit, entry.function, self.by_position)

    def _mipmaps(self, entry: EntryPoint, given: Collection[int | str] | None) -> set[Value]:
        if given is None:
            return read_at_levels(entry.function)
        found = [i for i, name in enumerate(self.names) if i in given or name in given]
        for argument in (self.signature[index] for index in found):
            if not (image := image_type(argument.ir_type)) or image.dim == "Buffer":
                raise ArgumentError(
                    f"argument {argument.name!r} is {argument.type}, which has no levels"
                )
        return {self.parameters[index] for index in found}

    def _paddable(self, index: int) -> Parameter:
        argument, parameter = self.signature[index], self.parameters[index]
        image = image_type(argument.ir_type)
        if not image or image.axes < 2 or parameter in self.mipmaps:
            raise ArgumentError(
                f"argument {argument.name!r} cannot be padded: that takes an image with rows, "
                "and with one level"
            )
        return parameter

    def plan(
        self, passed: Mapping[Parameter, Sequence[DeviceArgument]], is_in_software: bool
    ) -> Plan:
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
        plan = Plan(
            self.signature.name,
            arguments,
            tuple(device_arguments),
            launch,
            accesses=self.accesses,
            workarounds=frozenset(self.workarounds),
        )
        if is_in_software:
            optimiser = None if self.access_count <= _MOST_OPTIMISED_ACCESSES else False
            plan = replace(plan, optimiser=optimiser)
        return plan


class _Lowering:
    def __init__(self, strategy: Strategy, kernels: Sequence[_Kernel]) -> None:
        self.strategy, self.images = strategy, strategy.images
        self.bound = {p: value for kernel in kernels for p, value in kernel.bound.items()}
        self.positions = {p: i for kernel in kernels for i, p in enumerate(kernel.parameters)}
        using = [kernel for kernel in kernels if kernel.uses_levels]
        self.has_levels = bool(using)
        self.with_levels = {
            p for k in using for p in k.parameters if p in k.mipmaps or p.type is sampler
        }
        """The images that bring their number of levels, and the samplers that bring their filter."""
        self.padded = {parameter for kernel in kernels for parameter in kernel.padded}
        self.is_crowded = any(kernel.access_count > _MOST_INLINE_ACCESSES for kernel in kernels)
        self.owner = f"strategy {strategy.name!r}"
        self.passed: dict[Parameter, list[DeviceArgument]] = {}

    def parts(self, type: Type) -> Sequence[Type] | None:
        if not isinstance(type, Opaque) or type.meaning is None:
            return None
        image = image_type(type)
        if not (image or type is sampler or is_sampled_image(type)):
            return self.converted(type.meaning)
        if self.images is None:
            return None
        if image is None:
            images = (part for image in type.children for part in self.parts(image) or ())
            return [*images, self.strategy.samplers.type, *[FILTER_TYPE] * self.has_levels]
        if image.multisampled or image.dim not in ("1D", "2D", "3D", "Buffer"):
            raise UnsupportedError(f"{self.owner} cannot lower {image.name}; 'native' passes it on")
        handle, count = self.images.handle_type(type), getattr(self.images, "buffer_count", 1)
        if isinstance(self.images, BufferImages) and storage_of(handle) != "CrossWorkgroup":
            raise fault(self.images.handle_type, f"it has to return a global pointer, not {handle}")
        last = [i32] * (len(self.pitches_of(image)) + self.has_levels)
        return [handle, i32, *[i32] * image.axes, *[handle] * (count - 1), *last]

    def pitches_of(self, image: ImageType) -> tuple[str, ...]:
        """Images of one type have the same parts, so all have pitches if any is padded."""
        return PITCHES[: image.axes - 1] if self.padded else ()

    def converted(self, type: OpaqueType) -> Sequence[Type] | None:
        hook = self.strategy.convert_type
        parts = hook(type)
        if parts is None or (
            isinstance(parts, Sequence) and all(isinstance(p, Type) for p in parts)
        ):
            return parts
        raise fault(hook, f"it has to return a list of types or None, not {parts!r}")

    def literal(self, value: Constant) -> Sequence[Value]:
        filter = constant(FILTER_TYPE, filter_of(value.data))
        return [as_constant(self.strategy.samplers, value.data), *[filter] * self.has_levels]

    def patterns(self, converter: TypeConverter, index_type: Type) -> dict[str, Pattern]:
        core: dict[str, Pattern] = {}
        if self.images:
            core = ImageOperations(
                self.images,
                self.strategy.samplers,
                index_type,
                self.owner,
                self.has_levels,
                bool(self.padded),
                self.is_crowded,
            ).patterns()
        own = self.strategy.patterns()
        check_keys(self.strategy.patterns, own, INSTRUCTIONS, "the name of an instruction")

        def either(b: Builder, old: Instruction, operands: list[Any]) -> Parts | None:
            result = own[old.op](b, old, operands)
            if result is None:
                return core[old.op](b, old, operands) if old.op in core else None
            wanted = [*converter.parts(old.type)]
            got = (
                [getattr(p, "type", p) for p in result] if isinstance(result, Sequence) else result
            )
            if old.type is not void and (not isinstance(got, list) or got != wanted):
                raise fault(
                    own[old.op], f"it has to return a list of values of {wanted}, not {got}"
                )
            return result

        return core | dict.fromkeys(own, either)

    def receive(self, b: Builder, old: Parameter) -> tuple[list[Parameter], Parts] | None:
        types = self.parts(old.type)
        if types is None:
            return None
        received: dict[DeviceArgument, Parameter] = {}

        def take(what: DeviceArgument, type: Type) -> Expr:
            name = f"{old.name}_{what.holds}{getattr(what, 'buffer', 0) or ''}"
            if isinstance(type, Struct) and not isinstance(what, Part):
                received[what] = Parameter(pointer(type, "private"), name)
                received[what].decorations = (("FuncParamAttr", "ByVal"),)
            else:
                received[what] = old if isinstance(what, Given) else Parameter(type, name)
            return b(received[what])

        source, known = self.positions[old], self.bound.get(old)
        if isinstance(known, Sampler):
            parts = [*map(b, self.literal(Constant(sampler, known)))]
        elif old.type is sampler:
            parts = self.receive_sampler(source, take, old in self.with_levels)
        elif image := image_type(old.type):
            parts = self.receive_image(old, image, types[0], take, known)
        else:
            parts = [take(Part(source, number), type) for number, type in enumerate(types)]
        self.passed[old] = list(received)
        return list(received.values()), parts

    def receive_sampler(self, source: int, take: Take, with_levels: bool) -> list[Expr]:
        bits = take(SamplerBits(source), type := self.strategy.samplers.type)
        parts = [bits.load() if isinstance(type, Struct) else bits]
        if with_levels:
            return [*parts, take(LevelFilter(source), FILTER_TYPE)]
        return parts + [bits.builder.undef(FILTER_TYPE)] * self.has_levels

    def receive_image(
        self, old: Parameter, image: ImageType, handle_type: Type, take: Take, known: Format | None
    ) -> list[Expr]:
        source, with_levels = self.positions[old], old in self.with_levels
        pitches = self.pitches_of(image)
        if isinstance(self.images, BufferImages):
            buffers = range(self.images.buffer_count)
            handle, *more = (take(Texels(source, number), handle_type) for number in buffers)
            names = [*image.extents, *["format"] * (known is None), *["levels"] * with_levels]
            names += pitches if old in self.padded else ()
            fields = _receive_fields(source, names, tuple(self.images.descriptor or ()), take)
        else:
            handle, more = take(Given(source), handle_type), []
            fields = _query(image, handle)
        b = handle.builder
        format = b.constant(i32, known.packed) if known else fields["format"]
        levels = fields.get("levels", b.constant(i32, 1)) if with_levels else b.constant(i32, 1)
        sizes = [fields[name] for name in image.extents]
        steps = map(fields.get, pitches, sizes)  # Without gaps, a pitch is the extent.
        return [handle, format, *sizes, *more, *steps, *[levels] * self.has_levels]


def _receive_fields(
    source: int, names: list[str], members: tuple[str, ...], take: Take
) -> dict[str, Expr]:
    """Whatever is not among the `members` of a descriptor is an argument of its own."""
    fields: dict[str, Expr] = {}
    if members:
        struct = Struct((i32,) * len(members), "descriptor", member_names=dict(enumerate(members)))
        descriptor = take(Descriptor(source, members), struct)
        fields = {name: descriptor.field(index).load() for index, name in enumerate(members)}
    return fields | {name: take(Field(source, name), i32) for name in names if name not in fields}


def _query(image: ImageType, handle: Expr) -> dict[str, Expr]:
    b = handle.builder
    sizes = b.image_size(handle)
    order = b.op("ImageQueryOrder", i32, handle) + FIRST_ORDER_CODE
    format = order << 16 | b.op("ImageQueryFormat", i32, handle) + FIRST_TYPE_CODE
    return {**dict(zip(image.extents, sizes, strict=True)), "format": format}
