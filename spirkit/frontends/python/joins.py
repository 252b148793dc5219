"""Where paths meet, their values meet too: in phis of the type that they have in common."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from spirkit.errors import BuildError
from spirkit.frontends.python.kinds import Kind
from spirkit.frontends.python.numbers import bounds, common, convert, typed
from spirkit.frontends.python.values import is_pointer
from spirkit.ir import Builder
from spirkit.ir.types import is_int
from spirkit.ir.values import Block, Instruction


@dataclass(frozen=True)
class Conflict:
    """In place of a value that paths cannot agree on. It is an error only if it is used."""

    reason: str


Shape = Kind | Conflict | list["Shape"]
"""A list is the shape of a tuple."""


def common_shape(b: Builder, values: Sequence[Any]) -> Shape:
    first = values[0]
    if conflicts := [value for value in values if isinstance(value, Conflict)]:
        return conflicts[0]
    if all(isinstance(value, tuple) and len(value) == len(first) for value in values):
        parts = [common_shape(b, each) for each in zip(*values, strict=True)]
        return next((part for part in parts if isinstance(part, Conflict)), parts)
    try:
        kind = common(b, *values)
        integers = [v for v in values if isinstance(v, int)] if is_int(kind.type) else []
        return common(b, *values, *(typed(b, n) for n in integers if int(n) not in bounds(kind)))
    except BuildError as error:
        return Conflict(f"differs between the paths that lead here: {error}")


def leads_into(value: Any, arrays: set[Instruction]) -> bool:
    """Whether it is or holds a pointer that may be to one of these."""
    if isinstance(value, tuple):
        return any(leads_into(part, arrays) for part in value)
    pending, seen = [value.value] if is_pointer(value) else [], set()
    while pending:
        if isinstance(source := pending.pop(), Instruction) and source not in seen:
            seen.add(source)
            pending += source.operands if source.op == "Phi" else source.operands[:1]
    return not seen.isdisjoint(arrays)


def new_phis(b: Builder, shape: Shape, name: str) -> Any:
    if isinstance(shape, list):
        return tuple(new_phis(b, part, name) for part in shape)
    if isinstance(shape, Conflict):
        return shape
    return shape.tag(b(b.block.append(Instruction("Phi", shape.type, (), name))))


def add_incoming(b: Builder, phis: Any, value: Any, source: Block) -> None:
    if isinstance(phis, tuple):
        for phi, part in zip(phis, value, strict=True):
            add_incoming(b, phi, part, source)
    elif not isinstance(phis, Conflict):
        with before_leaving(b, source):
            converted = convert(b, value, Kind.of(phis))
        phis.value.set_incoming([*phis.value.incoming, (converted.value, source)])


@contextmanager
def before_leaving(b: Builder, block: Block) -> Iterator[None]:
    current, branch = b.block, block.body.pop()
    b.block = block
    yield
    block.body.append(branch)
    b.block = current
