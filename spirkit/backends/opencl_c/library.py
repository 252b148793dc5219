"""Rules for OpenCL.std, whose instructions are OpenCL C's built-in functions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from spirkit.analysis.pointers import offset_from_root, root
from spirkit.backends.builtins import SIGNED_OPERANDS, SIGNED_RESULTS, function_name
from spirkit.backends.opencl_c.names import string_literal
from spirkit.backends.opencl_c.scope import Operand, Rule, Scope
from spirkit.errors import UnsupportedError
from spirkit.grammar import EXTENDED, traits
from spirkit.ir.mangling import demangle
from spirkit.ir.types import Array, Pointer, i8, i32
from spirkit.ir.values import Constant, Instruction, Value, defined_by


def _call(scope: Scope, call: Instruction, *operands: Any) -> str:
    file, signed = scope.file, SIGNED_OPERANDS.get(call.op, ())
    arguments = []
    for index, operand in enumerate(each for each in operands if isinstance(each, Operand)):
        if not isinstance(operand.type, Pointer):
            arguments.append(operand.signed if index in signed else str(operand))
        elif call.op in traits.HALF_ACCESSES:
            arguments.append(operand.pointing_to("half"))
        elif index in signed:
            arguments.append(operand.pointing_to(file.signed(call.type.with_scalar(i32))))
        else:
            data = operands[0].type if call.op in traits.VECTOR_STORES else call.type
            arguments.append(
                operand.pointing_to(
                    file.type(data.scalar if call.op in traits.VECTOR_ACCESSES else data)
                )
            )
    expression = f"{function_name(call)}({', '.join(arguments)})"
    return scope.from_signed(expression, call.type) if call.op in SIGNED_RESULTS else expression


def call_import(scope: Scope, call: Instruction, *operands: Operand) -> str:
    (symbol, _), file = call.operands[0].decoration("LinkageAttributes"), scope.file
    builtin = demangle(symbol)
    if builtin is None:
        return _call_the_vendors(scope, call, symbol, operands)
    arguments = []
    for operand, signed in zip(operands, (*builtin.signed, *[False] * len(operands)), strict=False):
        pointee = operand.type.pointee if isinstance(operand.type, Pointer) else None
        if pointee is None:
            arguments.append(operand.signed if signed else str(operand))
        else:
            held = call.type if builtin.name.startswith("atom") else pointee
            arguments.append(operand.pointing_to(file.signed(held) if signed else file.type(held)))
    return scope.from_signed(f"{builtin.name}({', '.join(arguments)})", call.type)


def _call_the_vendors(
    scope: Scope, call: Instruction, symbol: str, operands: Sequence[Operand]
) -> str:
    """Lowering leaves no other import that is not one of OpenCL C's functions."""
    file = scope.file
    result, *parameters = map(file.type, [call.type, *(each.type for each in operands)])
    file.declarations["import", symbol] = f"{result} {symbol}({', '.join(parameters) or 'void'});"
    return f"{symbol}({', '.join(map(str, operands))})"


def _string(pointer: Value) -> bytes | None:
    """The text at a pointer into a constant array of characters."""
    variable, offset = defined_by(root(pointer), "Variable"), offset_from_root(pointer, 64)
    contents = variable.operands[-1] if variable else None
    if (
        offset is None
        or not isinstance(contents, Constant)
        or not isinstance(contents.type, Array)
        or contents.type.element is not i8
    ):
        return None
    return bytes(each.data for each in contents.data or ())[offset:].partition(b"\0")[0]


def _printf(scope: Scope, call: Instruction, format: Operand, *operands: Operand) -> str:
    text = _string(format.value)
    if text is None:
        raise UnsupportedError("OpenCL C's printf needs a format that is a string literal")
    kinds = re.findall(rb"%(?!%)[^a-zA-Z]*(?:v\d+)?[hlzt]*(.)", text.replace(b"%%", b""))
    arguments = [string_literal(text)]
    for operand, kind in zip(operands, kinds + [b""] * len(operands), strict=False):
        string = _string(operand.value) if kind == b"s" else None
        if string is not None:
            arguments.append(string_literal(string))
        else:
            arguments.append(operand.signed if kind in (b"d", b"i") else str(operand))
    return f"printf({', '.join(arguments)})"


RULES: dict[str, Rule] = {f"cl.{name}": _call for name in EXTENDED["OpenCL.std"].by_name}
RULES["cl.printf"] = _printf
