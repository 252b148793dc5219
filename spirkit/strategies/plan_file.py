"""The binding plan as JSON, for hosts in other languages. docs/ahead-of-time.md describes it.

Users store these files, so a change that an old reader would misread needs a new VERSION.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

from opaque_types import SAMPLERS, Format, Sampler
from spirkit.strategies.images import BufferImages, Extent
from spirkit.strategies.plan import ArgumentPlan, Part, Plan
from spirkit.strategies.strategy import Strategy

VERSION = 1


def plans_to_json(
    plans: Mapping[str, Plan], strategy: Strategy, address_bits: int, symbols: Mapping[str, str]
) -> str:
    document: dict[str, Any] = {
        "format": "spirkit-plan",
        "version": VERSION,
        "strategy": {"name": strategy.name, "version": strategy.version},
        "address_bits": address_bits,
    }
    if isinstance(strategy.images, BufferImages):
        document["layout"] = _layout(strategy.images)
    if strategy.images:
        document["sampler_bits"] = {str(s): strategy.samplers.pack(s) for s in SAMPLERS}
    document["kernels"] = {
        name: _kernel(plan, symbols.get(name, name)) for name, plan in plans.items()
    }
    return json.dumps(document, indent=2) + "\n"


def _kernel(plan: Plan, symbol: str) -> dict[str, Any]:
    indices = count()
    arguments = [_argument(argument, indices) for argument in plan.arguments]
    for position in plan.sized:
        arguments[position]["device_arguments"].append(_part("size", next(indices)))
    described = {
        "symbol": symbol,
        "local_size": plan.local_size,
        "pad_values_to": 4 if plan.padded else 1,
    }
    return described | {"arguments": arguments}


def _argument(plan: ArgumentPlan, indices: Iterator[int]) -> dict[str, Any]:
    argument, bound = plan.argument, plan.bound
    described: dict[str, Any] = {
        "name": argument.name,
        "type": argument.type,
        "access": argument.access,
    }
    if isinstance(bound, Format):
        described["format"] = {
            "name": str(bound),
            "code": bound.packed,
            "texel_size": bound.texel_size,
        }
    elif isinstance(bound, Sampler):
        described["sampler"] = str(bound)
    return described | {"device_arguments": [_part(part, next(indices)) for part in plan.parts]}


def _part(part: Part, index: int) -> dict[str, Any]:
    if isinstance(part, str):
        return {"index": index, "holds": part}
    return {"index": index, "holds": "descriptor", "fields": part}


def _layout(images: BufferImages) -> dict[str, Any]:
    """The layout's formulas, found by running them on text."""
    extent = Extent(_Formula("width"), _Formula("height"), images.tile_width)
    return {
        "linear": images.is_linear,
        "offset": str(images.offset(extent, _Formula("x"), _Formula("y"))),
        "slice_size": str(images.slice_size(extent)),
    }


class _Formula:
    """An expression over unsigned integers, as C writes it."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text

    def __invert__(self) -> _Formula:
        return _Formula(f"~{self}")


def _add_operator(name: str, symbol: str) -> None:
    setattr(_Formula, f"__{name}__", lambda self, other: _Formula(f"({self} {symbol} {other})"))
    setattr(_Formula, f"__r{name}__", lambda self, other: _Formula(f"({other} {symbol} {self})"))


_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "floordiv": "/", "mod": "%", "and": "&", "or": "|"}
_SYMBOLS |= {
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
}
for _operator in _SYMBOLS.items():
    _add_operator(*_operator)
