"""The rules that walk a type, or that hang on a literal operand."""

from __future__ import annotations

from collections.abc import Iterable

from spirkit.grammar import traits
from spirkit.ir import types as t
from spirkit.ir.rules.needs import RESULT, Check, Use, exactly, pointee
from spirkit.ir.simplify import UNDEFINED_LANE
from spirkit.ir.values import Constant


def _part(use: Use, whole: t.Type, indices: Iterable[int], *shown: int) -> t.Type:
    for index in indices:
        part = whole.member(index)
        if part is None:
            use.fail(f"indices that stay inside the composite; {whole} has no part {index}", *shown)
        whole = part
    return whole


def _extract(use: Use) -> None:
    if not use.operands[1:]:
        use.fail("at least one index")
    use.require(RESULT, exactly(_part(use, use.type_at(0), use.operands[1:], 0)))


def _insert(use: Use) -> None:
    if not use.operands[2:]:
        use.fail("at least one index")
    use.require(RESULT, exactly(use.type_at(1)))
    use.require(0, exactly(_part(use, use.type, use.operands[2:], 1)))


def _construct(use: Use) -> None:
    type, parts = use.type, use.operands
    if isinstance(type, t.Vector):
        if (
            len(parts) < 2
            or sum(p.lanes for p in parts) != type.count
            or any(p.scalar is not type.element for p in parts)
        ):
            use.fail(
                f"two or more constituents that add up to {type}; it has {', '.join(map(str, parts))}"
            )
        return
    if not isinstance(type, t.Struct | t.Array | t.Matrix) or type.member(len(parts)):
        use.fail(f"a constituent for each part of a composite; it has {len(parts)}", RESULT)
    for index in range(len(parts)):
        use.require(index, exactly(_part(use, type, [index], RESULT)))


def _shuffle(use: Use) -> None:
    left, right, *picks = use.operands
    if len(picks) != use.type.lanes:
        use.fail(f"a component for each of its result's; it has {len(picks)}", RESULT)
    if outside := [
        p for p in picks if p != UNDEFINED_LANE and not 0 <= p < left.lanes + right.lanes
    ]:
        use.fail(f"components that its vectors have; it has {outside[0]}", 0, 1)


def _chain(use: Use) -> None:
    base = use.type_at(0)
    part = pointee(base)
    for place in range(1 + (use.op in traits.STEPPING_CHAINS), len(use.operands)):
        index = use.operands[place]
        if isinstance(part, t.Struct) and not isinstance(index, Constant):
            use.fail(f"{use.name(place)} to be a constant, since it chooses a member of {part}")
        part = _part(use, part, [index.data if isinstance(part, t.Struct) else 0], 0)
    assert isinstance(base, t.Pointer)
    use.require(RESULT, exactly(t.Pointer(base.storage, part)))


def _matches_logically(one: t.Type, other: t.Type) -> bool:
    if one is other or type(one) is not type(other) or not isinstance(one, t.Array | t.Struct):
        return one is other
    alike = getattr(one, "count", 0) == getattr(other, "count", 0) and len(one.children) == len(
        other.children
    )
    return alike and all(
        _matches_logically(*pair) for pair in set(zip(one.children, other.children, strict=True))
    )


def _copy_logical(use: Use) -> None:
    if not _matches_logically(use.type, use.type_at(0)):
        use.fail("types of the same structure", RESULT, 0)


def _bitcast(use: Use) -> None:
    one, other = use.type, use.type_at(0)
    pointers = [type for type in (one, other) if isinstance(type, t.Pointer)]
    sizes = [type.bits * type.lanes for type in (one, other) if type not in pointers]
    if len(pointers) == 2:
        if pointers[0].storage != pointers[1].storage:
            use.fail("pointers into one address space", RESULT, 0)
    elif pointers:
        if sizes[0] not in (32, 64) or not (t.is_int(one) or t.is_int(other)):
            use.fail("integers as wide as the pointer", RESULT, 0)
    elif sizes[0] != sizes[1] or not sizes[0]:
        use.fail("numbers with the same total of bits", RESULT, 0)


def _call(use: Use) -> None:
    callee, *arguments = use.operands
    if not isinstance(callee, t.FunctionType):
        use.fail("a function to call", 0)
    if len(arguments) != len(callee.parameters):
        use.fail(f"{len(callee.parameters)} arguments; it has {len(arguments)}", 0)
    for place, type in ((RESULT, callee.result), *enumerate(callee.parameters, 1)):
        use.require(place, exactly(type))


def _phi(use: Use) -> None:
    for place in range(0, len(use.operands), 2):
        use.require(place, exactly(use.type))


def _variable(use: Use) -> None:
    if getattr(use.type, "storage", None) != use.operands[0] or use.operands[0] == "Generic":
        use.fail(
            f"its result to point into its own Storage Class, {use.operands[0]}, which cannot be Generic",
            RESULT,
        )
    if isinstance(pointee(use.type), t.Void | t.FunctionType):
        use.fail("a type that holds data", RESULT)


def _access(use: Use) -> None:
    for place, flags in enumerate(use.operands):
        if (
            isinstance(flags, frozenset)
            and "Aligned" in flags
            and use.operands[place + 1].bit_count() != 1
        ):
            use.fail(f"an alignment that is a power of two; it has {use.operands[place + 1]}")
    if use.op != "CopyMemorySized" and isinstance(pointee(use.type_at(0)), t.Void | t.FunctionType):
        use.fail("a pointer to data", 0)


def _vector_load(use: Use) -> None:
    if use.operands[-1] != use.type.lanes:
        use.fail(f"`n` to count its result's components; it is {use.operands[-1]}", RESULT)


def _branch(use: Use) -> None:
    if len(use.operands) not in (3, 5):
        use.fail("no branch weights, or two")


def _switch(use: Use) -> None:
    numbers = [number % (1 << use.type_at(0).bits) for number in use.operands[2::2]]
    if len(set(numbers)) < len(numbers):
        use.fail("a different literal for each case")


def _array_length(use: Use) -> None:
    member = pointee(use.type_at(0)).member(use.operands[1])
    if (
        not isinstance(pointee(use.type_at(0)), t.Struct)
        or not isinstance(member, t.Array)
        or member.count
    ):
        use.fail("a pointer to a struct, and a member of it that is a run-time array", 0)


CHECKS: dict[str, Check] = {
    "CompositeExtract": _extract,
    "CompositeInsert": _insert,
    "CompositeConstruct": _construct,
    "VectorShuffle": _shuffle,
    "AccessChain InBoundsAccessChain PtrAccessChain InBoundsPtrAccessChain": _chain,
    "CopyLogical": _copy_logical,
    "Bitcast": _bitcast,
    "FunctionCall": _call,
    "Phi": _phi,
    "Variable": _variable,
    "Load Store CopyMemory CopyMemorySized": _access,
    "cl.vloadn cl.vload_halfn cl.vloada_halfn": _vector_load,
    "BranchConditional": _branch,
    "Switch": _switch,
    "ArrayLength": _array_length,
}
