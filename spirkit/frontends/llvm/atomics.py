"""Gives each call of an atomic function of OpenCL C 2.0 its memory orders and scope as constants.

LLVM's SPIR-V back end takes no others, and its own defaults are relaxed and the work-group, far
weaker than OpenCL C's. The strongest order and the widest scope are right in place of any.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from spirkit.frontends.llvm.lines import declared_once, listed
from spirkit.ir.work_items import ALL_DEVICES, DEVICE, ORDER_NUMBERS, SCOPE_NUMBERS, SEQUENTIAL

_SHAPES = {
    r"load|flag_test_and_set|flag_clear|work_item_fence": (1, 1),
    r"store|exchange|fetch_(?:add|sub|or|xor|and|min|max)": (2, 1),
    r"compare_exchange_(?:strong|weak)": (3, 2),
}
"""By name, how many arguments come before the orders, and how many orders there are."""
_LINE = re.compile(
    rf"^(?P<head>(?:  |declare )[^@\n]*)@_Z\d+atomic_(?P<name>{'|'.join(_SHAPES)})(?:_explicit)?"
    r"(?P<codes>[Pj]\w+)\((?P<rest>.*)",
    re.M,
)
_ENUMERATION = r"(?:[ij]|12memory_order|12memory_scope|S\d*_)"
"""SPIR may mangle an order or a scope as an integer."""


def with_explicit_atomics(text: str, kept_orders: Collection[int] = ORDER_NUMBERS.keys()) -> str:
    """Orders other than `kept_orders` become the strongest. The user's own functions stay."""
    defined = re.findall(r"^define .*?(@_Z\d+atomic_\w+\()", text, re.M)

    def explicit(line: re.Match[str]) -> str:
        return line[0] if any(each in line[0] for each in defined) else _explicit(line, kept_orders)

    return declared_once(_LINE.sub(explicit, text))


def _explicit(line: re.Match[str], kept_orders: Collection[int]) -> str:
    name, rest = line["name"], line["rest"]
    plain, count = next(shape for names, shape in _SHAPES.items() if re.fullmatch(names, name))
    items = listed(rest, 0)
    given = [rest[each].rpartition(" ")[2] for each in items[plain:]]
    kept = {str(ORDER_NUMBERS[order]) for order in kept_orders}
    asked = given[:count] or ["default"] * count
    orders = [order if order in kept else ORDER_NUMBERS[SEQUENTIAL] for order in asked]
    scope = given[count] if given[count:] else str(SCOPE_NUMBERS[DEVICE])
    numbers = [*orders, scope if scope.isdigit() else SCOPE_NUMBERS[ALL_DEVICES]]
    arguments = [rest[each] for each in items[:plain]]
    arguments += ["i32" if line["head"].startswith("declare") else f"i32 {n}" for n in numbers]
    function = f"atomic_{name}" if "fence" in name else f"atomic_{name}_explicit"
    codes = re.sub(rf"{_ENUMERATION}{{{len(given)}}}$", "", line["codes"], count=1)
    symbol = f"@_Z{len(function)}{function}{codes}{'12memory_order' * count}12memory_scope"
    return f"{line['head']}{symbol}({', '.join(arguments)}{rest[items[-1].stop :]}"
