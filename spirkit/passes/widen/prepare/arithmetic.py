"""Rewrites what a kernel computes from its data, so that lanes and rows gain more.

The steps need its loops unrolled, which costs time to build. So they work on a copy, which is kept
only if one of them has found something.
"""

from __future__ import annotations

from typing import NamedTuple

from spirkit.analysis.data import on_data, own_loads
from spirkit.analysis.loops import loops
from spirkit.analysis.pointers import offset_from_root, root
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.types import Array, is_float, is_int
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Constant, Function, Instruction, defined_by
from spirkit.passes.choices import select_for_branches
from spirkit.passes.narrow import is_small, narrow
from spirkit.passes.narrow.channels import put_together, take_apart
from spirkit.passes.numbering import number_values
from spirkit.passes.registers import keep_arrays_in_registers
from spirkit.passes.rewrite import by_opcode, rewrite_function
from spirkit.passes.unroll import unroll_loops_with
from spirkit.passes.widen.request import Request
from spirkit.passes.windows import IN_ANY_ORDER, share_windows

_SMALLEST_WINDOW = 4


class Gains(NamedTuple):
    is_narrowed: bool = False
    has_packed_channels: bool = False
    has_arrays_in_registers: bool = False
    has_shared_windows: bool = False


def may_gain(function: Function, request: Request) -> bool:
    """A quick look, which spares most kernels the copy."""
    loads = own_loads(function)
    if function.variables or any(map(is_small, loads)):
        return True
    repeated = set().union(*loops(function))
    if len(loads) < _SMALLEST_WINDOW and not any(each.block in repeated for each in loads):
        return False
    data = on_data(function)
    sums = {"IAdd", "FAdd", "cl.fma", "cl.mad"} if request.is_relaxed else {"IAdd"}
    return request.rows > 1 and any(each.op in IN_ANY_ORDER | sums for each in data)


def improve_arithmetic(unit: Unit, function: Function, request: Request) -> Gains:
    """For a unit that holds only this function."""
    unroll_loops_with("Load", unit, function, request.largest_rewritten)
    rewrite_function(unit, function, by_opcode({"Load": _from_a_table}))
    number_values(unit, function, request.is_fixed)
    gains = Gains(
        has_arrays_in_registers=keep_arrays_in_registers(unit, function, on_data(function))
    )
    select_for_branches(unit, function, on_data(function))
    if has_small_data := any(map(is_small, own_loads(function))):
        take_apart(unit, function, lambda _: True)
    take_coordinates_apart(unit, function, request)
    if has_small_data and narrow(unit, function, request.normalized):
        gains = gains._replace(is_narrowed=True, has_packed_channels=put_together(unit, function))
    elif not has_small_data and request.rows > 1:
        shares = share_windows(unit, function, on_data(function), request.is_relaxed)
        gains = gains._replace(has_shared_windows=shares)
    floats = sum(each.type.lanes for each in on_data(function) if is_float(each.type))
    is_affordable = request.is_for_a_trial or floats <= request.largest_unrolled
    return gains if is_affordable else Gains()


def take_coordinates_apart(unit: Unit, function: Function, request: Request) -> None:
    """Then x and y can be told from each other."""
    data = on_data(function)
    take_apart(unit, function, lambda each: is_int(each.type) and each not in data)
    number_values(unit, function, request.is_fixed)


def _from_a_table(b: Builder, load: Instruction) -> Expr | None:
    """An element of a constant array, such as a filter's weight."""
    table, bits = defined_by(root(load.operands[0]), "Variable"), b.unit.size_type.width
    if not table or storage_of(table.type) != "UniformConstant":
        return None
    part, offset = table.operands[-1], offset_from_root(load.operands[0], bits)
    while isinstance(part, Constant) and isinstance(part.type, Array) and offset is not None:
        index, offset = divmod(offset, layout(part.type.element, bits).size)
        part = part.part(index) if 0 <= index < (part.type.count or 0) else None
    is_whole = isinstance(part, Constant) and part.type is load.type and offset == 0
    return b(part) if is_whole else None
