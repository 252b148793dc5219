"""What lowering may count on: facts about a launch, and the abilities of whoever launches it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, fields, replace

from opaque_types import Format, Sampler
from spirkit.errors import ArgumentError
from spirkit.ir.signature import Signature
from spirkit.ir.types import image_type, sampler
from spirkit.plan.schedule import Scale, Widening

ArgumentName = int | str
"""A position, or the name that the kernel gives the argument."""


@dataclass(frozen=True, kw_only=True)
class VariantKey:
    """The facts about a launch that select a variant of its kernel. By default, none is known."""

    bound: tuple[tuple[ArgumentName, Format | Sampler], ...] = ()
    """The formats and samplers to specialise on."""
    signs: tuple[tuple[int, bool], ...] = ()
    """For each image of integers, whether they are signed. SPIR-V's reads do not say."""
    mipmaps: tuple[ArgumentName, ...] | None = None
    """The images with more than one level. None takes those that the kernel accesses at a level."""
    padded: tuple[int, ...] = ()
    """The images with gaps between rows or slices. Each has two or three axes, and one level."""
    small_images: bool = False
    """Whether every image spans fewer than 2**31 elements, gaps included, so that 32 bits index it."""
    apart: tuple[int, ...] = ()
    """The images and pointers that share no memory with an argument, if either is written."""
    is_small: bool = False
    """Whether no id reaches `MOST_IDS`, and no buffer has more than `SMALL_BUFFER` bytes."""
    group: tuple[int, ...] | None = None
    """The local size on three axes, if it divides the global size."""
    scale: Scale = Scale.MANY_ROWS
    widening: Widening | None = None
    """What a trial asks for or has found best. None takes the first choice, which is quick to build."""

    def bound_to(self, signature: Signature, index: int) -> Format | Sampler | None:
        argument, known = signature[index], dict(self.bound)
        bound = known.get(index, known.get(argument.name))
        if isinstance(bound, Format) and image_type(argument.ir_type):
            return bound
        if bound is None or (isinstance(bound, Sampler) and argument.ir_type is sampler):
            return bound
        kind = type(bound).__name__.lower()
        raise ArgumentError(f"argument {argument.name!r} is {argument.type}, which has no {kind}")

    def only(self, facts: Collection[str]) -> VariantKey:
        """With every other fact at its default."""
        return replace(VariantKey(), **{name: getattr(self, name) for name in facts})


FACTS = tuple(each.name for each in fields(VariantKey))


@dataclass(frozen=True, kw_only=True)
class Launcher:
    """What the code that follows a plan can do. By default, it is a host that reads version 1."""

    is_spirkits: bool = False
    """If so, it passes program-scope variables as arguments, and its driver is the target's."""
    follows_schedules: bool = False
    """Whether it can launch a widened kernel."""


RUNTIME = Launcher(is_spirkits=True, follows_schedules=True)
