"""Rewrites against the faults of Mesa's rusticl on llvmpipe."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from spirkit.analysis.dominance import always_run
from spirkit.analysis.pointers import root
from spirkit.errors import UnsupportedError
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import member_offset
from spirkit.ir.types import Float, Int, Pointer, f16, f32
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Constant, Instruction, Value, constituents, defined_by, null
from spirkit.passes.rewrite import rewrite


def _addresses_read(instruction: Instruction) -> list[Value]:
    """Those in global or constant memory."""
    reads = instruction.op == "Load" or instruction.op in traits.VECTOR_LOADS
    return [
        each
        for each in instruction.operands
        if reads
        and isinstance(each, Value)
        and storage_of(each.type) in ("CrossWorkgroup", "UniformConstant")
        and not defined_by(each, "Variable")
    ]


def guarded_loads(unit: Unit) -> set[Instruction]:
    """Those that a work-item may pass over."""
    certain = {block for entry in unit.entry_points for block in always_run(entry.function)}
    return {e for e in unit.instructions() if e.block not in certain and _addresses_read(e)}


def disguise_guarded_loads(unit: Unit) -> None:
    """The driver loads under a mask where the address seems to depend on the work-item."""
    guarded = guarded_loads(unit)

    def rule(b: Builder, old: Instruction) -> None:
        if old in guarded:
            (address,) = _addresses_read(old)
            zero = b.global_id(0).unsigned >> unit.size_type.width - 1
            moved = b(address).at(zero).value
            old.set_operands([moved if each is address else each for each in old.operands])

    rewrite(unit, rule)


def unaligned_loads(unit: Unit) -> list[Instruction]:
    """Those of numbers that state no alignment."""
    loads = (each for each in unit.instructions() if each.op == "Load" and _addresses_read(each))
    return [
        each
        for each in loads
        if isinstance(each.type.scalar, Int | Float) and "Aligned" not in _access(each)[0]
    ]


def _access(load: Instruction) -> list[Any]:
    return [*load.operands[1:]] or [frozenset()]


def state_alignments(unit: Unit) -> None:
    for load in unaligned_loads(unit):
        flags, *more = _access(load)
        alignment = load.type.scalar.bits // 8
        load.set_operands([load.operands[0], flags | {"Aligned"}, alignment, *more])


def tables_of_addresses(unit: Unit) -> list[Instruction]:
    return [
        each
        for each in unit.global_variables()
        if storage_of(each.type) == "UniformConstant"
        and any(isinstance(value, Instruction) for value in each.operands[1:])
    ]


def choose_addresses_when_loaded(unit: Unit) -> None:
    """The tables get nulls, and each load that may read one of those tests its place."""
    bits, tables = unit.size_type.width, tables_of_addresses(unit)
    held = [(table, *each) for table in tables for each in _addresses(table.operands[1], 0, bits)]

    def rule(b: Builder, old: Instruction) -> Expr | None:
        if old.op != "Load" and old.op not in traits.COPIES:
            return None
        source = old.operands[old.op in traits.COPIES]
        if storage_of(source.type) != "UniformConstant":
            return None
        origin = defined_by(root(source), "Variable")
        if origin and origin not in tables:
            return None
        if not (isinstance(old.type, Pointer) or old.type is unit.size_type):
            if old.op == "Load" and isinstance(old.type.scalar, Int | Float):
                return None
            message = "the driver has no addresses in constant memory, so read them one by one"
            raise UnsupportedError(message, old.origin)
        place, value = _number(b(source)), _number(b.op("Load", old.type, *old.operands))
        for table, offset, address in held:
            value = b.select(
                place == _number(b(table)) + offset, _number(_in_code(b, address)), value
            )
        return b.op("ConvertUToPtr", old.type, value) if storage_of(old.type) else value

    rewrite(unit, rule)
    for table in tables:
        table.set_operands([table.operands[0], _with_nulls(table.operands[1])])


def _addresses(value: Value, at: int, bits: int) -> Iterator[tuple[int, Instruction]]:
    """In a constant, each after its offset."""
    if isinstance(value, Instruction) and value.op != "CompositeConstruct":
        yield at, value
    elif isinstance(value, Instruction):
        for index, part in enumerate(value.operands):
            yield from _addresses(part, at + member_offset(value.type, index, bits), bits)


def _with_nulls(value: Value) -> Value:
    if defined_by(value, "CompositeConstruct"):
        return Constant(value.type, tuple(map(_with_nulls, constituents(value))))
    return null(value.type) if isinstance(value, Instruction) else value


def _in_code(b: Builder, value: Any) -> Any:
    if not isinstance(value, Instruction) or value.op == "Variable":
        return b(value) if isinstance(value, Value) else value
    return b.op(value.op, value.type, *(_in_code(b, each) for each in value.operands))


def _number(value: Expr) -> Expr:
    b = value.builder
    return b.op("ConvertPtrToU", b.unit.size_type, value) if storage_of(value.type) else value


def has_a_colour_of_halves(each: Instruction) -> bool:
    if each.op == "ImageWrite":
        return bool(each.operands[2].type.scalar is f16)
    return each.op in traits.IMAGE_READS and each.type.scalar is f16


def in_floats(b: Builder, old: Instruction) -> Expr:
    if old.op != "ImageWrite":
        return b.op(old.op, old.type.with_scalar(f32), *old.operands).to(old.type)
    image, coordinate, colour, *options = old.operands
    return b.do(old.op, image, coordinate, b(colour).to(colour.type.with_scalar(f32)), *options)
