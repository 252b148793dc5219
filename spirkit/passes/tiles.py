"""Shrinks local arrays of vectors of which one lane matters, and the arithmetic around them.

Kernels keep tiles of `float4` colours, also for images with one channel.
"""

from __future__ import annotations

from typing import Any

from spirkit.analysis.effects import is_volatile
from spirkit.analysis.lanes import keeps_lanes, needed_lanes
from spirkit.analysis.pointers import root
from spirkit.analysis.ranges import low_zeros
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, Pointer, Type, Vector, i8
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Instruction, Value
from spirkit.passes.cleanup import cleanup
from spirkit.passes.rewrite import rewrite


def shrink_tiles(unit: Unit) -> None:
    local = (each for each in unit.global_variables() if storage_of(each.type) == "Workgroup")
    tiles = {each: pointers for each in local if (pointers := _pointers_into(each))}
    needed = needed_lanes(unit, tiles) if tiles else {}
    lanes = {value: min(wanted) for value, wanted in needed.items() if len(wanted) == 1}
    if not (shrunk := tiles.keys() & lanes):
        return
    # Every step of an address shrinks by the same factor, so only those in bytes change.
    shifts = {each: _shift(tile) for tile in shrunk for each in filter(_is_byte_step, tiles[tile])}
    for pointer in (each for tile in shrunk for each in tiles[tile]):
        pointer.type = _of_scalars(pointer.type)
        pointer.undecorate("Alignment")

    def narrowed(b: Builder, old: Instruction) -> Expr | None:
        if old in shifts:
            start, offset = old.operands
            return b(b.place(old.copy([start, (b(offset) >> shifts[old]).value])))
        tile = root(old.operands[0]) if old.op in ("Load", "Store") else None
        if tile in shrunk and old.op == "Store":
            return b.do("Store", old.operands[0], _lane(b, old.operands[1], lanes[tile]))
        if tile in shrunk:
            return b.splat(b.op("Load", old.type.scalar, old.operands[0]), old.type.lanes)
        if old not in lanes or not keeps_lanes(old):
            return None
        operands = [_lane(b, each, lanes[old]) for each in old.operands]
        return b.splat(b(b.place(old.copy(operands, old.type.scalar))), old.type.lanes)

    rewrite(unit, narrowed)
    for function in unit.functions:
        for block in function.blocks:
            for phi in filter(lanes.__contains__, list(block.phis)):
                _narrow_phi(Builder(unit, function, block), phi, lanes[phi])
    cleanup(unit)


def _shift(tile: Value) -> int:
    element = _element(tile.type)
    assert element
    return (layout(element).size // layout(element.scalar).size).bit_length() - 1


def _lane(b: Builder, operand: Any, lane: int) -> Any:
    return (
        b(operand)[lane].value if isinstance(operand, Value) and operand.type.lanes > 1 else operand
    )


def _narrow_phi(b: Builder, phi: Instruction, lane: int) -> None:
    block, incoming = b.block, []
    for value, source in phi.incoming:
        branch = source.body.pop()
        incoming.append((_lane(Builder(b.unit, b.function, source), value, lane), source))
        source.append(branch)
    body, block.body = block.body, []
    phi.replace_uses(b.splat(b.phi(incoming), phi.type.lanes).value)
    block.body += body
    block.phis.remove(phi)
    phi.detach()


def _pointers_into(variable: Instruction) -> list[Instruction]:
    """With the variable itself. None at all, unless it is only accessed by whole vectors."""
    element, pointers = _element(variable.type), [variable]
    if not isinstance(element, Vector) or len(variable.operands) > 1:
        return []
    for pointer in pointers:
        for use in pointer.uses:
            if _keeps_to(use, element):
                pointers.append(use)
            elif not _accesses(use, pointer, element):
                return []
    return pointers


def _keeps_to(use: Instruction, element: Vector) -> bool:
    """Whether it gives a pointer to the start of one of those vectors."""
    if _is_byte_step(use):
        return 1 << low_zeros(use.operands[1]) >= layout(element).size
    if use.op == "Bitcast":
        return _element(use.type) is element or _is_to_bytes(use)
    return use.op in traits.ACCESS_CHAINS and _element(use.type) is element


def _is_to_bytes(pointer: Value) -> bool:
    return isinstance(pointer.type, Pointer) and pointer.type.pointee is i8


def _is_byte_step(use: Instruction) -> bool:
    """LLVM writes most steps so."""
    return (
        use.op.endswith("PtrAccessChain")
        and len(use.operands) == 2
        and _is_to_bytes(use.operands[0])
    )


def _accesses(use: Instruction, pointer: Instruction, element: Type) -> bool:
    is_access = use.op in ("Load", "Store") and use.operands[0] is pointer
    return is_access and pointer.type.children == (element,) and not is_volatile(use)


def _element(type: Type) -> Type | None:
    """Of the arrays that a pointer points to."""
    part = type.pointee if isinstance(type, Pointer) else None
    while isinstance(part, Array) and not part.stride:
        (part,) = part.children
    return part


def _of_scalars(type: Type) -> Type:
    if isinstance(type, Vector):
        return type.scalar
    return type.with_children(tuple(map(_of_scalars, type.children)))
