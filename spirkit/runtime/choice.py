"""Chooses the strategy for a launch, from its images and samplers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from opaque_types import Format, Sampler
from spirkit.errors import UnsupportedError
from spirkit.ir.signature import Signature
from spirkit.ir.types import image_type, sampler
from spirkit.runtime.arguments import format_of
from spirkit.runtime.compiler import Compiler
from spirkit.runtime.image import Image
from spirkit.runtime.storage import check_driver_has
from spirkit.runtime.targets import device_target
from spirkit.runtime.variant import Variant
from spirkit.strategies import registry
from spirkit.strategies.images import BufferImages
from spirkit.strategies.plan import Bindings
from spirkit.strategies.strategy import Strategy
from spirkit.strategies.uses import check_accesses

_SMALL = 2**31


class Choice(NamedTuple):
    variant: Variant
    bindings: Bindings
    reason: str
    refusals: list[UnsupportedError]
    """Of the strategies that were tried first."""


def choose(
    compiler: Compiler, signature: Signature, device: cl.Device, values: Sequence[Any]
) -> Choice:
    """The first strategy that does not refuse these arguments, with the kernel built under it."""
    images = {i: values[i] for i, each in enumerate(signature) if image_type(each.ir_type)}
    samplers = {i: values[i] for i, each in enumerate(signature) if each.ir_type is sampler}
    formats = {i: m.format if isinstance(m, Image) else format_of(m) for i, m in images.items()}
    known: dict[Any, Format | Sampler] = {**formats, **samplers}
    signs = {i: f.type.kind == "signed" for i, f in formats.items() if f.type.integer}
    may_widen, refusals = not is_in_place(signature, values), []
    for strategy, reason in _candidates(compiler, device, list(images.values())):
        bound = known if compiler.settings.specialize and strategy.images else {}
        small = True
        try:
            for index, image in images.items():
                small &= _admit(compiler.context, device, strategy, signature, index, image)
            bindings = Bindings(bound, signs, small, True, may_widen)
            variant = compiler.variant(signature.name, device, strategy, bindings)
        except UnsupportedError as refusal:
            refusals.append(refusal)
            continue
        with compiler.module._explaining(signature.name):
            check_accesses(variant.plan, known)
        return Choice(variant, bindings, reason, refusals)
    raise refusals[0]


def is_in_place(signature: Signature, values: Sequence[Any]) -> bool:
    """Whether an image that the kernel writes is also another of its arguments."""
    images = [(id(v), a) for v, a in zip(values, signature, strict=True) if image_type(a.ir_type)]
    ids = [identity for identity, _ in images]
    return any(a.access != "read_only" and ids.count(identity) > 1 for identity, a in images)


def _candidates(
    compiler: Compiler, device: cl.Device, images: list[Any]
) -> list[tuple[Strategy, str]]:
    if compiler.strategy:
        return [(compiler.strategy, "it was asked for")]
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
            if isinstance(image, Image):
                access = signature[index].access or "read_only"
                check_driver_has(context, device, image._description, access)
            return True
        if not isinstance(image, Image):
            raise UnsupportedError("it is a cl.Image; pass a spirkit.Image, or use 'native'")
    except UnsupportedError as error:
        raise UnsupportedError(
            f"kernel {signature.name!r}: strategy {strategy.name!r} cannot take argument "
            f"{index} ({signature[index].name!r}): {error}"
        ) from None
    _, format, sizes = image._description
    return strategy.images.capacity(sizes) * format.elements < _SMALL
