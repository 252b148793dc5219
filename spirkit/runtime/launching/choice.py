"""Chooses the strategy for a launch, from its images and samplers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyopencl as cl

from opaque_types import Format, Sampler
from spirkit.base.variables import SKIP, skipped_kernels
from spirkit.engine.trials.standing import Default, Entrant
from spirkit.errors import UnsupportedError
from spirkit.ir.signature import Argument, Signature
from spirkit.ir.types import image_type, sampler
from spirkit.plan.key import VariantKey
from spirkit.plan.schedule import Scale, Widening
from spirkit.plan.tuning import Tuning, size_class
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.device.targets import device_target, has_mipmaps
from spirkit.runtime.images.image import Image
from spirkit.runtime.images.storage import check_driver_has
from spirkit.runtime.launching.aliasing import Aliasing
from spirkit.runtime.launching.arguments import format_of
from spirkit.runtime.launching.executable import Executable
from spirkit.runtime.launching.geometry import Geometry, has_small_ids, scale_of, whole_group
from spirkit.runtime.launching.variant import Binder, Variant
from spirkit.strategies import registry
from spirkit.strategies.applying import driver_images
from spirkit.strategies.applying.mistakes import check_atomics
from spirkit.strategies.hooks.images import BufferImages
from spirkit.strategies.layouts import transfers
from spirkit.strategies.layouts.arithmetic import SMALL_IMAGE
from spirkit.strategies.strategy import Strategy

_MOST_BINDERS = 1024


class Choice(NamedTuple):
    variant: Variant
    key: VariantKey
    reason: str
    refusals: list[UnsupportedError]
    """Why each strategy that was tried before this one refused."""


class Binders:
    """A kernel's binders, by all that a launch's device, images and samplers decide."""

    def __init__(self, signature: Signature) -> None:
        types = [argument.ir_type for argument in signature]
        self.images = [index for index, type in enumerate(types) if image_type(type)]
        self.samplers = [index for index, type in enumerate(types) if type is sampler]
        self.aliasing = Aliasing(signature)
        self._known: dict[Any, Binder] = {}

    def class_of(
        self, device: cl.Device, values: Sequence[Any], sizes: Geometry
    ) -> tuple[Any, ...]:
        """What tells launches apart, but for their placement."""
        kinds = [
            m.description_key if isinstance(m, Image) else (format_of(m), _is_mipmap(m, device))
            for m in map(values.__getitem__, self.images)
        ]
        tuning = Tuning.of(device_target(device))
        return (
            device,
            whole_group(sizes, tuning),
            scale_of(sizes, tuning),
            has_small_ids(sizes),
            size_class(sizes.global_size),
            *kinds,
            *map(values.__getitem__, self.samplers),
        )

    def find(self, key: object, choose: Callable[[], Choice], values: Sequence[Any]) -> Binder:
        binder = self._known.get(key)
        if binder is None:
            if len(self._known) > _MOST_BINDERS:
                self._known.clear()  # They are only shortcuts: the executable keeps the variants.
            binder = self._known[key] = Binder(choose().variant, values)
        return binder


def choose(
    executable: Executable,
    signature: Signature,
    device: cl.Device,
    values: Sequence[Any],
    sizes: Geometry,
    winner: Entrant | None = None,
) -> Choice:
    """The first strategy that does not refuse these arguments, with the kernel built under it."""
    images = {i: values[i] for i, each in enumerate(signature) if image_type(each.ir_type)}
    known, refusals = formats_and_samplers(signature, values), []
    facts = facts_of(signature, device, values, sizes)
    candidates = _candidates(executable, device, list(images.values()))
    if signature.name in skipped_kernels():
        candidates.insert(0, (registry.find("native"), f"the kernel is named in {SKIP}"))
    elif winner is Default.DRIVERS and images:
        candidates.insert(0, (registry.find("native"), "a trial found it fastest"))
    for strategy, reason in candidates:
        small = True
        try:
            for index, image in images.items():
                small &= _admit(executable.context, device, strategy, signature, index, image)
            own = executable.build.key_for(signature, describe_device(device), strategy, known)
            widening = winner if isinstance(winner, Widening) else None
            key = replace(
                facts, bound=own.bound, signs=own.signs, small_images=small, widening=widening
            )
            variant = executable.variant(signature.name, device, strategy, key)
        except UnsupportedError as refusal:
            refusals.append(refusal)
            continue
        with executable.build.module.explaining(signature.name):
            check_atomics(variant.plan.accesses, signature.arguments, known)
        return Choice(variant, key, reason, refusals)
    # Where the driver's images cannot serve, what the user can act on is why spirkit's cannot.
    pairs = zip(candidates, refusals, strict=True)
    raise next((refusal for (strategy, _), refusal in pairs if strategy.images), refusals[0])


def facts_of(
    signature: Signature, device: cl.Device, values: Sequence[Any], sizes: Geometry
) -> VariantKey:
    """Those that are the same under every strategy."""
    images = {i: values[i] for i, each in enumerate(signature) if image_type(each.ir_type)}
    apart, has_small_buffers = Aliasing(signature).placement(values)
    tuning = Tuning.of(device_target(device))
    return VariantKey(
        mipmaps=tuple(index for index, image in images.items() if _is_mipmap(image, device)),
        apart=apart,
        is_small=has_small_buffers and has_small_ids(sizes),
        group=whole_group(sizes, tuning),
        scale=scale_of(sizes, tuning) if images else Scale.PLAIN,
    )


def drivers_variant(
    executable: Executable, kernel: str, device: cl.Device, key: VariantKey
) -> Variant:
    """The kernel on the driver's own images, for a launch that has this key under `buffer`."""
    build, native = executable.build, registry.find("native")
    known = {index: each for index, each in key.bound if isinstance(index, int)}
    own = build.key_for(build.signature(kernel), describe_device(device), native, known)
    return executable.variant(kernel, device, native, replace(own, mipmaps=()))


def formats_and_samplers(
    arguments: Iterable[Argument], values: Sequence[Any]
) -> dict[Any, Format | Sampler]:
    """The format of each image and the state of each sampler, by the argument's position."""
    found: dict[Any, Format | Sampler] = {}
    for index, (argument, value) in enumerate(zip(arguments, values, strict=True)):
        if image_type(argument.ir_type):
            found[index] = _format(value)
        elif argument.ir_type is sampler:
            found[index] = value
    return found


def _format(image: Any) -> Format:
    return image.format if isinstance(image, Image) else format_of(image)


def _is_mipmap(image: Any, device: cl.Device) -> bool:
    if isinstance(image, Image):
        return image.levels > 1
    return has_mipmaps(device) and bool(image.num_mip_levels > 1)


def _candidates(
    executable: Executable, device: cl.Device, images: list[Any]
) -> list[tuple[Strategy, str]]:
    if executable.build.strategy:
        return [(executable.build.strategy, "it was asked for")]
    if not all(isinstance(image, Image) for image in images):
        return [(registry.find("native"), "an argument is a cl.Image, which only the driver reads")]
    return registry.preferences(device_target(device))


def _admit(
    context: cl.Context,
    device: cl.Device,
    strategy: Strategy,
    signature: Signature,
    index: int,
    image: Any,
) -> bool:
    """Refuse an image that the strategy cannot store. Returns whether 32 bits can index it."""
    try:
        if not isinstance(strategy.images, BufferImages):
            driver_images.check_format(_format(image), device_target(device))
            if isinstance(image, Image):
                if image.levels > 1:
                    raise UnsupportedError("spirkit keeps a mipmap only in buffers: use 'buffer'")
                access = signature[index].access or "read_only"
                check_driver_has(context, device, image.description, access)
            return True
        if not isinstance(image, Image):
            raise UnsupportedError("it is a cl.Image; pass a spirkit.Image, or use 'native'")
    except UnsupportedError as error:
        raise UnsupportedError(
            f"kernel {signature.name!r}: strategy {strategy.name!r} cannot take argument "
            f"{index} ({signature[index].name!r}): {error}"
        ) from None
    _, format, sizes = image.description
    return (
        max(transfers.rooms(strategy.images, sizes, format))
        < SMALL_IMAGE * format.type.dtype.itemsize
    )
