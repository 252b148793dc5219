"""What a kernel does to memory and beyond, and when two builds of it agree."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spirkit import lowering
from spirkit.analysis.effects import written_through
from spirkit.analysis.groups import builtin_read
from spirkit.analysis.loops import leaving_branches, loops
from spirkit.analysis.pointers import origins
from spirkit.analysis.uniformity import with_dependents
from spirkit.engine.trials.sample import Sample
from spirkit.grammar import traits
from spirkit.ir.types import Int, Opaque, Type, f32, image_type, is_float, reachable_types, sampler
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Function, Instruction, Value
from spirkit.passes.cleanup import cleanup
from spirkit.passes.inline import inline
from spirkit.passes.maths import is_elementary
from spirkit.passes.promote import promote
from spirkit.passes.widen import is_too_long

_MOVES = (
    traits.COMPOSITES | traits.CHOICES | {"Load", "Store", "Bitcast", "cl.vloadn", "cl.vstoren"}
)
_PRODUCTS = {"FMul", "Dot", "cl.fma", "cl.mad", "cl.mix"}
_TOLERANCES = {2: 4e-3, 4: 1e-4, 8: 1e-11}
"""By a float's bytes. Builds differ in fused products and in their functions, and sums add that up."""


class Effects(NamedTuple):
    obstacle: str = ""
    """Why the kernel gets no trial."""
    is_exact: bool = False
    """Whether it computes only in integers."""
    stored: tuple[frozenset[str], ...] = ()
    """For each argument, the NumPy types of what may be stored through it."""
    counting: tuple[int, ...] = ()
    """The integer arguments that decide when a loop ends, such as a radius."""
    has_maths: bool = False
    """Whether it calls a function that spirkit has its own code for."""
    weighing: tuple[int, ...] = ()
    """The float arguments that texels or loaded numbers are multiplied by."""


def effects_of(sample: Sample) -> Effects:
    build = sample.build
    unit = lowering.as_kernels(
        build.source, [sample.kernel], build.target(build.devices[sample.device])
    )
    if obstacle := _obstacle(unit):
        return Effects(obstacle)
    cleanup(unit)
    inline(unit, lambda _: True)
    cleanup(unit)
    promote(unit, lambda type: bool(storage_of(type)))
    parameters = unit.kernel.function.parameters
    stored: dict[Value, set[str]] = {each: set() for each in parameters}
    for each in unit.instructions():
        for pointer in (p for p in written_through(each) if storage_of(p.type) != "Function"):
            for origin in origins(pointer) & stored.keys():
                stored[origin].update(_stored_by(each, pointer.type.children[0]))
    is_exact = not any(map(_computes_floats, unit.instructions()))
    has_maths = any(map(is_elementary, unit.instructions()))
    types = tuple(map(frozenset, stored.values()))
    promote(unit, lambda type: bool(type.bits))
    function = unit.kernel.function
    return Effects("", is_exact, types, _counting(function), has_maths, _weighing(function))


def _weighing(function: Function) -> tuple[int, ...]:
    reads = (e for e in function.instructions() if e.op in traits.READS_MEMORY)
    data = with_dependents((each for each in reads if not builtin_read(each)), set())
    products = {each for each in data if each.op in _PRODUCTS}
    return tuple(
        index
        for index, each in enumerate(function.parameters)
        if each.type is f32 and not products.isdisjoint(with_dependents(each.uses, set()))
    )


def _counting(function: Function) -> tuple[int, ...]:
    ends = {each for loop in loops(function) for each in leaving_branches(loop)}
    return tuple(
        index
        for index, each in enumerate(function.parameters)
        if isinstance(each.type, Int) and not ends.isdisjoint(with_dependents(each.uses, set()))
    )


def _obstacle(unit: Unit) -> str:
    types = [each.type for each in unit.kernel.function.parameters]
    others = [t for t in types if isinstance(t, Opaque) and not image_type(t) and t is not sampler]
    obstacles = {
        "it prints": any(each.op == "cl.printf" for each in unit.instructions()),
        "it takes a pipe or a queue": others,
        "it has variables of program scope": any(
            storage_of(each.type) == "CrossWorkgroup" for each in unit.global_variables()
        ),
        "it is too long to widen": is_too_long(unit),
    }
    return next((reason for reason, holds in obstacles.items() if holds), "")


def _stored_by(instruction: Instruction, pointee: Type) -> list[str]:
    """An optimiser may store a float as the integer with its bits."""
    types = {each.scalar for each in reachable_types(pointee, through_pointers=False) if each.bits}
    values = (each for each in instruction.operands if isinstance(each, Instruction))
    types |= {each.operands[0].type.scalar for each in values if each.op == "Bitcast"}
    kinds = ((kind, each.bits) for each in types for kind in ("f" if is_float(each) else "iu"))
    return [f"{kind}{bits // 8}" for kind, bits in kinds if bits]


def _computes_floats(instruction: Instruction) -> bool:
    values = (each for each in (instruction, *instruction.operands) if isinstance(each, Value))
    return instruction.op not in _MOVES and any(is_float(each.type) for each in values)


def agree(expected: NDArray[np.uint8], got: NDArray[np.uint8], types: Collection[str]) -> bool:
    """Whether all bytes that differ lie in numbers of these types that rounding can explain."""
    differs = expected != got
    for dtype in map(np.dtype, types if differs.any() else ()):
        size = len(expected) // dtype.itemsize * dtype.itemsize
        are_close = _are_close(expected[:size].view(dtype), got[:size].view(dtype))
        differs[:size] &= ~np.repeat(are_close, dtype.itemsize)
    return not differs.any()


def _are_close(expected: NDArray[Any], got: NDArray[Any]) -> NDArray[np.bool_]:
    """A float may be off in proportion to its neighbours too, as a sum of them that cancels is."""
    if expected.dtype.kind != "f":
        return np.asarray(np.maximum(expected, got) - np.minimum(expected, got) == 1)
    tolerance = _TOLERANCES[expected.itemsize]
    with np.errstate(all="ignore"):
        sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
        usual = float(np.median(sizes)) if sizes.size else 0
        return np.asarray(np.isclose(got, expected, tolerance, tolerance * usual, equal_nan=True))
