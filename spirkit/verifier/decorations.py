"""What each decoration may be applied to."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from spirkit.errors import VerifyError
from spirkit.grammar import traits
from spirkit.ir.survey import Survey
from spirkit.ir.types import Pointer, is_float, is_int
from spirkit.ir.unit import Unit, is_global
from spirkit.ir.values import Function, Instruction, Node, Parameter

Place = tuple[str, Callable[[Any], object]]


def _op(node: Node) -> str:
    return node.op if isinstance(node, Instruction) else ""


_MEMORY: Place = (
    "a variable or a pointer parameter",
    lambda n: _op(n) == "Variable" or (isinstance(n, Parameter) and isinstance(n.type, Pointer)),
)
_GLOBAL: Place = ("a global variable", lambda node: _op(node) == "Variable" and is_global(node))
_POINTER: Place = ("a pointer", lambda node: isinstance(node.type, Pointer))
_WRAPS = ("IAdd", "ISub", "IMul", "ShiftLeftLogical", "SNegate")
_PLACES: dict[str, Place] = {
    **dict.fromkeys(("BuiltIn", "Binding", "DescriptorSet", "Location"), _GLOBAL),
    **dict.fromkeys(
        ("Restrict", "Aliased", "Volatile", "Coherent", "NonWritable", "NonReadable"), _MEMORY
    ),
    **dict.fromkeys(("Alignment", "MaxByteOffset"), _POINTER),
    **dict.fromkeys(
        ("NoSignedWrap", "NoUnsignedWrap"),
        ("integer arithmetic", lambda n: _op(n) in _WRAPS or _op(n) in traits.EXTENDED),
    ),
    **dict.fromkeys(
        (
            "CPacked",
            "Block",
            "BufferBlock",
            "Offset",
            "ArrayStride",
            "MatrixStride",
            "RowMajor",
            "ColMajor",
            "GLSLShared",
            "GLSLPacked",
        ),
        ("a type", lambda _: False),
    ),
    "SpecId": ("a specialization constant", lambda _: False),
    "Constant": ("a variable", lambda node: _op(node) == "Variable"),
    "LinkageAttributes": (
        "a function or a global variable",
        lambda n: isinstance(n, Function) or _GLOBAL[1](n),
    ),
    "FuncParamAttr": (
        "a function or a parameter",
        lambda node: isinstance(node, Function | Parameter),
    ),
    "SaturatedConversion": (
        "a conversion to integers",
        lambda n: _op(n) in traits.CONVERSIONS and is_int(n.type),
    ),
    "FPRoundingMode": (
        "a conversion or float arithmetic",
        lambda n: _op(n) in traits.CONVERSIONS or (_op(n) and is_float(n.type)),
    ),
}
_REPEATABLE = {"FuncParamAttr", "CacheControlLoadINTEL", "CacheControlStoreINTEL"}


def check_decorations(unit: Unit, contents: Survey) -> None:
    nodes: list[Node] = [*contents.global_values, *contents.kinds]
    for function in unit.functions:
        nodes += [function, *function.parameters]
    for node in nodes:
        if node.decorations and (fault := _fault(node)):
            raise VerifyError(fault, node.origin)


def _fault(node: Node) -> str | None:
    seen = set()
    for name, *operands in node.decorations:
        if name in _PLACES and not _PLACES[name][1](node):
            return f"the decoration {name} applies to {_PLACES[name][0]}, which this is not"
        if name in seen and name not in _REPEATABLE:
            return f"the decoration {name} is given twice, with different operands"
        if name == "Alignment" and operands[0].bit_count() != 1:
            return f"the decoration Alignment needs a power of two, not {operands[0]}"
        if operands in (["ByVal"], ["Sret"]) and getattr(node.type, "storage", None) not in (
            "Function",
            "Generic",
        ):
            return f"{operands[0]} applies to a pointer to private memory, not to {node.type}"
        seen.add(name)
    return None
