"""Uses what a launch knows of its buffers: that nothing else reaches them."""

from __future__ import annotations

from collections.abc import Iterator

from spirkit.analysis.dominance import Dominators
from spirkit.analysis.effects import is_volatile, read_through, written_through
from spirkit.analysis.loops import Loop, exits, loops
from spirkit.analysis.pointers import origins
from spirkit.analysis.ranges import may_trap
from spirkit.grammar import traits
from spirkit.ir.builder import Builder
from spirkit.ir.unit import Unit
from spirkit.ir.values import Block, Function, Instruction, Value
from spirkit.passes.cleanup import cleanup_function
from spirkit.passes.promote import promote_variables
from spirkit.passes.widen.request import Request

_ORDERING = traits.BARRIERS | traits.ATOMICS
"""Through these, another work-item may come to see a store."""


def with_uses_of_buffers(function: Function, request: Request) -> Request:
    """Adds the buffers that are only read, and those that are only written."""
    read, written = set[Value](), set[Value]()
    for each in function.instructions():
        read.update(*map(origins, read_through(each)))
        written.update(*map(origins, written_through(each)))
    return request._replace(
        unwritten=[*request.unwritten, *(each for each in request.apart if each not in written)],
        unread=[*request.unread, *(each for each in request.apart if each not in read)],
    )


def orders_memory(function: Function) -> bool:
    return any(each.op in _ORDERING for each in function.instructions())


def keep_sums_in_registers(unit: Unit, function: Function, request: Request) -> None:
    """A loop that updates one place in a buffer loads it before, and stores it when it ends."""
    while found := next(_sums(function, request), None):
        _keep(unit, function, *found)
        cleanup_function(unit, function)


def _sums(function: Function, request: Request) -> Iterator[tuple[Loop, list[Instruction]]]:
    """Each is a loop, with all its accesses to one buffer."""
    tree, is_ordered = Dominators(function), orders_memory(function)
    for loop in loops(function):
        body = [each for block in loop for each in block.body]
        if any(each.op in _ORDERING for each in body) or len(_entries(loop)) != 1:
            continue
        for buffer in (each for each in request.apart if each not in request.unwritten):
            accesses = [each for each in body if _may_reach(each, buffer)]
            if not _update_one_place(accesses, loop) or len(origins(accesses[0].operands[0])) > 1:
                continue
            # The last store may only be one that the work-item would have made.
            place = accesses[0].operands[0]
            stores = (each for each in _users(place) if each.op == "Store")
            homes = [e.block for e in stores if e.block and (e.block in loop or not is_ordered)]
            if all(any(tree.dominates(h, last) for h in homes) for last, _ in exits(loop)):
                yield loop, accesses


def _users(place: Value) -> list[Instruction]:
    return [each for each in getattr(place, "uses", ()) if each.operands[0] is place]


def _may_reach(instruction: Instruction, buffer: Value) -> bool:
    pointers = *read_through(instruction), *written_through(instruction)
    return any(buffer in origins(each) for each in pointers)


def _update_one_place(accesses: list[Instruction], loop: Loop) -> bool:
    ops = {each.op for each in accesses}
    if "Store" not in ops or ops - {"Load", "Store"} or any(map(is_volatile, accesses)):
        return False
    place, *others = {each.operands[0] for each in accesses}
    return not others and bool(place.type.pointee.bits) and _is_invariant(place, loop)


def _is_invariant(value: object, loop: Loop) -> bool:
    if not isinstance(value, Instruction) or value.block not in loop:
        return True
    if value.op == "Phi" or value.op not in traits.PURE:
        return False
    is_risky = value.op in traits.INTEGER_DIVISIONS and may_trap(value)
    return not is_risky and all(_is_invariant(each, loop) for each in value.operands)


def _entries(loop: Loop) -> list[Block]:
    return [each for each in loop[0].predecessors if each not in loop]


def _keep(unit: Unit, function: Function, loop: Loop, accesses: list[Instruction]) -> None:
    store = next(each for each in accesses if each.op == "Store")
    (place, _, *alignment), edges = store.operands, exits(loop)
    b = _on_the_edge(unit, function, _entries(loop)[0], loop[0])
    _hoist(place, loop, b.block)
    kept = b.variable(place.type.pointee, b.op("Load", place.type.pointee, place, *alignment))
    b.jump(loop[0])
    for each in accesses:
        each.set_operands([kept.value, *each.operands[1 : 1 + (each.op == "Store")]])
    for source, target in edges:
        b = _on_the_edge(unit, function, source, target)
        b.do("Store", place, b(kept.value).load(), *alignment)
        b.jump(target)
    promote_variables(function, function.variables[-1:])


def _hoist(value: object, loop: Loop, home: Block) -> None:
    if isinstance(value, Instruction) and value.block and value.block in loop:
        for each in value.operands:
            _hoist(each, loop, home)
        value.block.body.remove(value)
        home.append(value)


def _on_the_edge(unit: Unit, function: Function, source: Block, target: Block) -> Builder:
    """A builder in a new block, which the caller ends with a jump to the target."""
    b, branch = Builder(unit, function), source.body[-1]
    branch.set_operands([b.block if each is target else each for each in branch.operands])
    target.rename_predecessor(source, b.block)
    return b
