"""How clang spells the opaque types in LLVM IR."""

from opaque_types import PipeType
from spirkit.grammar import ENUMS
from spirkit.ir.types import Opaque, image_type

ACCESS_SUFFIXES = {"read_only": "_ro", "write_only": "_wo", "read_write": "_rw"}
"""They end an image's mangled name."""


def target_type(type: Opaque) -> str:
    operands = ["void"] * (type.op == "TypeImage")
    if image := image_type(type):
        dim, depth, arrayed, multisampled, *_, access = image.spirv[1:]
        numbers = [ENUMS["Dim"].to_number(dim), depth, arrayed, multisampled, 0, 0]
        operands += map(str, [*numbers, ENUMS["AccessQualifier"].to_number(access)])
    elif isinstance(type.meaning, PipeType):
        operands.append(str(ENUMS["AccessQualifier"].to_number(type.operands[0])))
    name = f'"spirv.{type.op.removeprefix("Type")}"'
    return f"target({', '.join([name, *operands])})"
