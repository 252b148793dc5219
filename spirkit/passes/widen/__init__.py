"""Makes one work-item compute several neighbours in x at once, as the lanes of vectors.

The wide code speculates: that all lanes take each branch alike, and that no clamp touches them.
So it has no masks and no border handling, and neighbouring texels are one load. Where a guard
finds otherwise, the work-item starts again and runs the original code for each of its lanes.
That is sound because the kernel writes only to memory that it does not read.
"""

from __future__ import annotations

from collections.abc import Collection

from spirkit.ir.builder import Builder
from spirkit.ir.types import Array, Struct, vector
from spirkit.ir.unit import EntryPoint, Unit
from spirkit.ir.values import Function, Parameter, Value
from spirkit.passes.cleanup import cleanup, cleanup_function
from spirkit.passes.inline import inline, inline_call, inlined_size
from spirkit.passes.promote import promote
from spirkit.passes.widen.analysis import builtin_read, can_widen, observes_work_groups
from spirkit.passes.widen.emit import emit_wide
from spirkit.passes.widen.flatten import flatten_erratic_branches
from spirkit.passes.widen.pairs import split_pairs

_LARGEST_KERNEL = 6000
"""In instructions. Beyond it, the driver's time to build outweighs the gain."""


def widen(
    unit: Unit, entry: EntryPoint, lanes: int, inputs: Collection[Value], outputs: Collection[Value]
) -> bool:
    """Returns whether the kernel was widened. `inputs` and `outputs` are its images' pointers.

    It then takes two more arguments, the global size and offset that the user asked for, each as
    four `size_t`s. It needs one work-item for every `lanes` in x, and ignores any beyond the size.
    """
    if entry.modes.keys() - {"ContractionOff", "VecTypeHint", "LocalSizeHint"}:
        return False
    if observes_work_groups(unit) or inlined_size(unit, lambda _: True) > _LARGEST_KERNEL:
        return False
    inline(unit, lambda _: True)
    split_pairs(unit, entry.function)
    promote(unit, lambda type: not isinstance(type, Array | Struct))
    cleanup(unit)
    original = entry.function
    flat = _copy(unit, original)
    flatten_erratic_branches(unit, flat, inputs)
    if not can_widen(flat, outputs):
        return False
    entry.function = _assemble(unit, original, flat, lanes)
    unit.functions.append(entry.function)
    # A vector hint tells a driver not to vectorise across work-items on top of this.
    entry.modes["VecTypeHint"] = (lanes << 16 | 5,)
    entry.modes.pop("LocalSizeHint", None)
    return True


def _copy(unit: Unit, function: Function) -> Function:
    twin = Function(function.type, function.parameters, function.name)
    b = Builder(unit, twin)
    inline_call(b, function, function.parameters, copy_arguments=False)
    b.return_()
    cleanup_function(unit, twin)
    return twin


def _assemble(unit: Unit, original: Function, flat: Function, lanes: int) -> Function:
    geometry = [Parameter(vector(unit.size_type, 4), name) for name in ("size", "offset")]
    kernel = Function(original.type, [*original.parameters, *geometry], original.name)
    b = Builder(unit, kernel)
    size, offset = (b.vector(*list(b(each))[:3]).unsigned for each in geometry)
    x, y, z = b.builtin("GlobalInvocationId").unsigned
    first = x * lanes
    with b.if_((first >= size[0]) | (y >= size[1])):
        b.return_()
    ids = list(b.vector(first, y, z) + offset)
    known = {"GlobalSize": size, "GlobalOffset": offset}
    count = b.min(size[0] - first, lanes)

    wide, slow = b.new_block("wide"), b.new_block("one_by_one")
    b.do("BranchConditional", count == lanes, wide, slow)
    emit_wide(Builder(unit, kernel, wide), flat, lanes, ids, known, slow)

    b.block, start = slow, len(kernel.blocks)
    with b.for_range(0, count) as lane:
        known["GlobalInvocationId"] = b.vector(ids[0] + lane, *ids[1:])
        inline_call(b, original, original.parameters, copy_arguments=False)
    b.return_()
    for block in kernel.blocks[start:]:
        for instruction in block.body:
            if (name := builtin_read(instruction)) in known:
                instruction.replace_uses(known[name].value)
    for unused in (*original.instructions(), *flat.instructions()):
        unused.detach()
    unit.functions.remove(original)
    return kernel
