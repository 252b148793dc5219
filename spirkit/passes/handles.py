"""Takes images and samplers out of calls and memory, so that each operation can name its own."""

from __future__ import annotations

from collections.abc import Sequence

from spirkit.analysis.pointers import indices_from_root, root
from spirkit.errors import UnsupportedError, VerifyError
from spirkit.grammar import spelling, traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import (
    Array,
    Pointer,
    Type,
    image_type,
    is_sampled_image,
    reachable_types,
    sampler,
)
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Constant, Function, Instruction, Undef, Value, defined_by
from spirkit.passes.inline import inline
from spirkit.passes.promote import promote
from spirkit.passes.rewrite import rewrite

_SEE_THE_BYTES = ("Bitcast", "CopyMemorySized", *traits.ADDRESS_CONVERSIONS)
_PUT_IN_MEMORY = ("Store", "CompositeConstruct", "CompositeInsert")


def is_handle(type: Type) -> bool:
    return type is sampler or image_type(type) is not None


def holds_handle(type: Type) -> bool:
    return any(is_handle(each) or is_sampled_image(each) for each in reachable_types(type))


def inline_handles(unit: Unit) -> None:
    kernels = {entry.function for entry in unit.entry_points}

    def must_inline(function: Function) -> bool:
        # Inlining a lone call costs nothing, and removes the wrappers that producers add.
        return function in kernels or len(function.uses) == 1 or holds_handle(function.signature)

    inline(unit, must_inline)


def promote_handles(unit: Unit) -> None:
    """Numbers too, since a sampler may be chosen by one."""
    promote(unit, lambda type: holds_handle(type) or not type.scalar.children)


def read_constant_samplers(unit: Unit) -> None:
    """A load from a variable or a table in constant memory becomes the literal that it holds."""

    def rule(b: Builder, load: Instruction) -> Expr | None:
        if load.op != "Load" or not holds_handle(load.type):
            return None
        contents = _constant_contents(root(load.operands[0]))
        indices = indices_from_root(load.operands[0])
        return None if contents is None or indices is None else _part(b(contents), indices)

    if any(holds_handle(variable.type) for variable in unit.global_variables()):
        rewrite(unit, rule)


def _constant_contents(pointer: Value) -> Constant | None:
    variable = defined_by(pointer, "Variable")
    if variable is None or not isinstance(variable.operands[-1], Constant):
        return None
    is_constant = storage_of(variable.type) == "UniformConstant"
    return variable.operands[-1] if is_constant or ("Constant",) in variable.decorations else None


def _part(whole: Expr, indices: Sequence[Value]) -> Expr:
    if not indices:
        return whole
    b, (first, *deeper) = whole.builder, indices
    if not isinstance(whole.type, Array):
        return _part(whole[b(first).known], deeper)
    return b.pick([_part(whole[index], deeper) for index in range(whole.type.count or 0)], b(first))


def check_handles(unit: Unit) -> None:
    """Their size and bits are the strategy's secret, so neither the host nor a cast may see them."""
    for entry in unit.entry_points:
        for parameter in entry.function.parameters:
            if _points_to_handle(parameter.type):
                message = f"the argument {parameter.name!r} is {parameter.type}"
                raise UnsupportedError(
                    f"{message}, and the host cannot put an image or a sampler in memory",
                    parameter.origin,
                )
    for use in unit.instructions():
        if any(isinstance(operand, Undef) and is_handle(operand.type) for operand in use.operands):
            raise VerifyError(
                f"{spelling(use.op)} uses an image or a sampler that is undefined", use.origin
            )
        if use.op in _SEE_THE_BYTES and any(map(_points_to_handle, _types(use))):
            raise UnsupportedError(
                f"{spelling(use.op)} treats an image or a sampler in memory as bytes", use.origin
            )


def check_driver_handles(unit: Unit, owner: str) -> None:
    """Drivers take their own images and samplers only as arguments and literals."""
    for use in unit.instructions():
        if use.op in ("ImageGather", "ImageTexelPointer"):
            message = f"{owner} has no {spelling(use.op)}, since OpenCL has none: use 'buffer'"
            raise UnsupportedError(message, use.origin)
        if is_handle(use.type) or (use.op in _PUT_IN_MEMORY and any(map(is_handle, _types(use)))):
            type = next(filter(is_handle, _types(use)))
            raise UnsupportedError(
                f"{owner} cannot keep the driver's {type} in memory, as {spelling(use.op)} would",
                use.origin,
            )


def _points_to_handle(type: Type) -> bool:
    return isinstance(type, Pointer) and holds_handle(type)


def _types(instruction: Instruction) -> list[Type]:
    return [each.type for each in (instruction, *instruction.operands) if isinstance(each, Value)]
