"""Where an image has one level, every level is that one. It then needs no mipmaps of a device."""

from __future__ import annotations

from collections.abc import Collection

from spirkit.conversion.features import is_mipmapped
from spirkit.errors import UnsupportedError
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import f32, void
from spirkit.ir.unit import Unit
from spirkit.ir.values import Function, Instruction, Parameter, Value, constant, defined_by
from spirkit.passes.rewrite import rewrite_function

FOR_ONE_LEVEL = ("UserSemantic", "spirkit.for_one_level")
"""Marks a shader's read whose offset or least level was spelled out for the first level alone."""


def read_at_levels(kernel: Function) -> set[Value]:
    """The images whose other levels it reads or writes. One from memory may be any of them."""
    uses = (e for e in kernel.instructions() if is_mipmapped(e) and e.op != "ImageQueryLevels")
    found = set(map(_image, uses))
    return found if found.issubset(kernel.parameters) else set(kernel.parameters)


def keep_first_level(unit: Unit, kernel: Function, mipmaps: Collection[Value] = ()) -> None:
    """Of all images but the `mipmaps`."""

    def rule(b: Builder, old: Instruction) -> Expr | None:
        if not is_mipmapped(old):
            return None
        image = _image(old)
        if not mipmaps or (isinstance(image, Parameter) and image not in mipmaps):
            return _on_first_level(b, old)
        if FOR_ONE_LEVEL in old.decorations:
            raise UnsupportedError("spirkit cannot sample a mipmap with an offset or a least level")
        return None

    if any(map(is_mipmapped, kernel.instructions())):
        rewrite_function(unit, kernel, rule)


def _image(operation: Instruction) -> Value:
    paired = defined_by(operation.operands[0], "SampledImage")
    image: Value = (paired or operation).operands[0]
    return image


def _on_first_level(b: Builder, old: Instruction) -> Expr:
    if old.op == "ImageQueryLevels":
        return b.constant(old.type, 1)
    if old.op == "ImageQuerySizeLod":
        return b.op(old.op, old.type, old.operands[0], constant(old.operands[1].type, 0))
    position = 3 if old.op == "ImageWrite" else 2
    operands, (flags, level, *_) = old.operands[:position], old.operands[position:]
    flags -= {"Lod", "Grad"}
    if old.op == "ImageSampleExplicitLod":
        return b.op(old.op, old.type, *operands, flags | {"Lod"}, constant(f32, 0))
    operands += (flags,) * bool(flags)
    if old.op == "ImageRead":
        return b.op(old.op, old.type, *operands)
    with b.if_(b(level) == 0):
        b.do(old.op, *operands)
    return b.undef(void)
