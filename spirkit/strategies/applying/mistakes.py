"""The accesses whose results OpenCL leaves undefined, given the formats and samplers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from opaque_types import Format, Sampler
from opaque_types.sampler import UnnormalizedRepeat
from spirkit.errors import ArgumentError, Error, VerifyError
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.signature import Argument
from spirkit.ir.types import sampler
from spirkit.ir.unit import Unit
from spirkit.ir.values import Constant, Function, Instruction, null
from spirkit.passes.rewrite import erase, rewrite_function
from spirkit.plan.plan import Access, Plan
from spirkit.strategies.applying.uses import accesses_by_instruction

Bound = Mapping[int, Format | Sampler]
_COUNTERPARTS = [
    (f"{normalized}_INT{bits}", f"{plain}_INT{bits}")
    for normalized, plain in (("UNORM", "UNSIGNED"), ("SNORM", "SIGNED"))
    for bits in (8, 16)
]
"""Channel types that read the same memory."""


def may_be_mistaken(plan: Plan, bound: Bound) -> bool:
    """Whether the kernel has an access that is undefined for these formats and samplers."""
    arguments = [each.argument for each in plan.arguments]
    return any(mistake_of(access, arguments, bound) for access in plan.accesses)


def mistake_of(
    access: Access, arguments: Sequence[Argument], bound: Bound, origin: int | None = None
) -> Error | None:
    """What to tell a user whose launch is certain to make this access."""
    image, format = _named(access.image, arguments), bound.get(access.image)
    state = sampler_of(access, bound)
    if isinstance(format, Format) and access.integer != format.type.integer:
        kind = "integers" if access.integer else "floats"
        return ArgumentError(
            f"{image} is {'written' if access.writes else 'read'} as {kind}, but its format is "
            f"{format}: give the image a format of {kind}, such as {_counterpart(format)}"
        )
    if isinstance(state, UnnormalizedRepeat):
        message = f"{image} is read with a sampler that repeats, which needs normalized coordinates"
    elif access.integer and state and state.filter == "linear":
        message = (
            f"{image} holds integers, which cannot be read with linear filtering: use the "
            "nearest texel, or a normalized or float format"
        )
    else:
        return None
    is_literal = isinstance(access.sampler, Sampler)
    return VerifyError(message, origin) if is_literal else ArgumentError(message)


def check_atomics(accesses: Sequence[Access], arguments: Sequence[Argument], bound: Bound) -> None:
    """An atomic has no harmless form, since it takes a texel's address."""
    for access in (each for each in accesses if each.is_atomic):
        format, wanted = bound.get(access.image), ("R", 4, access.integer)
        if not isinstance(format, Format):
            continue
        if (format.channel_order, format.texel_size, format.type.integer) != wanted:
            kind = "SIGNED_INT32 or UNSIGNED_INT32" if access.integer else "FLOAT"
            raise ArgumentError(
                f"{_named(access.image, arguments)} has atomics, so its format is R with {kind}, "
                f"not {format}"
            )


def make_harmless(unit: Unit, kernel: Function, bound: Bound) -> None:
    """Where integers meet floats, a read gives zeros and a write does nothing. Integers are not
    filtered. So no strategy meets these cases where they are known."""
    accesses = accesses_by_instruction(kernel)

    def rule(b: Builder, old: Instruction) -> Expr | None:
        if (access := accesses.get(old)) is None or access.is_atomic:
            return None
        format, state = bound.get(access.image), sampler_of(access, bound)
        if isinstance(format, Format) and access.integer != format.type.integer:
            return erase(b, old) if access.writes else b(null(old.type))
        if access.integer and state and state.filter == "linear":
            pair, nearest = old.operands[0], Constant(sampler, replace(state, filter="nearest"))
            pair.set_operands([pair.operands[0], nearest])
        return None

    rewrite_function(unit, kernel, rule)


def _named(index: int, arguments: Sequence[Argument]) -> str:
    return f"argument {index} ({arguments[index].name!r})"


def sampler_of(access: Access, bound: Bound) -> Sampler | None:
    state = bound.get(access.sampler) if isinstance(access.sampler, int) else access.sampler
    return state if isinstance(state, Sampler) else None


def _counterpart(format: Format) -> str:
    """Advice on the format that has floats where this has integers, or the reverse."""
    for pair in _COUNTERPARTS:
        if format.channel_type in pair:
            return _as_keyword(format, pair[pair[0] == format.channel_type])
    dtype, other = ("float32", "FLOAT") if format.type.integer else ("int32", "SIGNED_INT32")
    return f"that of .astype(np.{dtype}), which is {_as_keyword(format, other)}"


def _as_keyword(format: Format, channel_type: str) -> str:
    order = format.channel_order
    goes_with_it = order in ("R", "RG", "RGB") or (order == "BGRA" and channel_type.endswith("8"))
    if not goes_with_it:
        order = "R" if format.elements == 1 else "RGBA"
    return f"format=cl.ImageFormat(cl.channel_order.{order}, cl.channel_type.{channel_type})"
