"""Keeps writes and unsampled reads inside their images, and to the kind of number that those hold."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import reduce
from operator import and_
from typing import NamedTuple

from opaque_types import Sampler
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import boolean, i32, image_kind, is_float, is_int
from spirkit.ir.values import Constant, Function, Instruction, Value, defined_by
from spirkit.passes.checks.findings import Findings

_WAYS = {"ImageRead": "read", "ImageSampleExplicitLod": "read", "ImageWrite": "write"}


class ImageFacts(NamedTuple):
    """What a launch tells of its arguments, which go by position."""

    of_integers: Collection[int]
    samplers: Mapping[int, Sampler]
    are_the_drivers: bool
    """If so, a sampler without an addressing mode may lead out of an image's memory."""


class ImageChecks:
    def __init__(self, kernel: Function, facts: ImageFacts, findings: Findings) -> None:
        self.findings, self.facts = findings, facts
        self.positions: dict[Value, int] = {each: i for i, each in enumerate(kernel.parameters)}
        reads = [each for each in kernel.instructions() if _WAYS.get(each.op) == "read"]
        kinds = {(each.block, _image(each), is_int(each.type)) for each in reads}
        self.both_ways = {e for e in reads if (e.block, _image(e), not is_int(e.type)) in kinds}
        """A kernel that reads an image as floats and as integers goes on to choose one value."""

    def checked(self, b: Builder, old: Instruction) -> Expr | None:
        if old.op not in _WAYS or _image(old) not in self.positions:
            return None
        way, image = _WAYS[old.op], _image(old)
        name = self.findings.name_of(image)

        def noting(wording: str, *values: Expr) -> Callable[[], None]:
            place = self.findings.place(old.origin, wording)
            return lambda: self.findings.note(b, place, name, *values)

        as_integers = is_int((old.operands[2] if way == "write" else old).type)
        holds_integers = self.positions[image] in self.facts.of_integers
        if as_integers != holds_integers and old not in self.both_ways:
            used, held = ("integers", "floats") if as_integers else ("floats", "integers")
            note = noting(f"a {way} of {used} does not suit {{0:name}}, which holds {held}")
            return self.findings.guarded(b, old, b.constant(boolean, False), note)
        position, sizes = self._position_and_sizes(b, old)
        if not position:
            return None
        inside = (each.unsigned < size for each, size in zip(position, sizes, strict=True))
        note = noting(_outside(way, len(position)), *position, *sizes)
        return self.findings.guarded(b, old, reduce(and_, inside), note)

    def _position_and_sizes(self, b: Builder, access: Instruction) -> tuple[list[Expr], list[Expr]]:
        """Both are empty where any position will do. A read clamps its layer."""
        image, is_write = b(_image(access)), access.op == "ImageWrite"
        pair, kind = defined_by(access.operands[0], "SampledImage"), image_kind(image.type)
        sampler = self._sampler(pair.operands[1]) if pair else None
        if pair and not (sampler and sampler.addressing == "none" and self.facts.are_the_drivers):
            return [], []
        options = access.operands[2 + is_write :]
        level = b(options[1]) if options and "Lod" in options[0] and not pair else 0
        count = kind.axes if is_write else kind.dimensions
        position, sizes = [*b(access.operands[1])][:count], [*b.image_size(image, level)][:count]
        if sampler and is_float(position[0].type):
            pairs = zip(position, sizes, strict=True)
            position = [_texel(x, size.to(x.type), sampler.normalized) for x, size in pairs]
        return [each.to(i32) for each in position], sizes

    def _sampler(self, state: Value) -> Sampler | None:
        if isinstance(state, Constant) and isinstance(state.data, Sampler):
            return state.data
        return self.facts.samplers.get(self.positions.get(state, -1))


def _texel(coordinate: Expr, size: Expr, is_normalized: bool) -> Expr:
    """The far edge still belongs to the last one."""
    b, x = coordinate.builder, coordinate * size if is_normalized else coordinate
    return b.select(x == size, size - 1, b.clamp(b.math("floor", x), -(2.0**30), 2.0**30))


def _image(access: Instruction) -> Value:
    image: Value = (defined_by(access.operands[0], "SampledImage") or access).operands[0]
    return image


def _outside(way: str, axes: int) -> str:
    position = ", ".join(f"{{{1 + axis}}}" for axis in range(axes))
    sizes = "×".join(f"{{{1 + axes + axis}}}" for axis in range(axes))
    return f"a {way} at ({position}) is outside {{0:name}}, which has {sizes} pixels"
