"""The binding plan as JSON, for hosts in other languages. docs/ahead-of-time.md describes it.

Users store these files, so a plan that a reader of version 1 would misread has another version.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from opaque_types import SAMPLERS, Format, Sampler
from spirkit.ir.signature import Argument
from spirkit.strategies.images import BufferImages, Extent
from spirkit.strategies.plan import Descriptor, DeviceArgument, Launch, Plan, Variable
from spirkit.strategies.strategy import Strategy


def plans_to_json(
    plans: Mapping[str, Plan], strategy: Strategy, address_bits: int, symbols: Mapping[str, str]
) -> str:
    is_extended = any(plan.made_from(None) for plan in plans.values())
    document: dict[str, Any] = {
        "format": "spirkit-plan",
        "version": 2 if is_extended else 1,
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
    described: dict[str, Any] = {
        "symbol": symbol,
        "local_size": plan.launch.local_size,
        "pad_values_to": 4 if plan.padded else 1,
        "arguments": [
            _argument(argument, bound) | {"device_arguments": _made_from(plan, source)}
            for source, (argument, bound) in enumerate(plan.arguments)
        ],
    }
    if added := _made_from(plan, None):
        described["added_arguments"] = added
    if plan.launch.lanes > 1:
        described["launch"] = _launch(plan.launch)
    elif plan.launch.why_narrow:
        described["not_widened"] = plan.launch.why_narrow.reason
    return described


def _launch(launch: Launch) -> dict[str, Any]:
    lanes, rows, group = launch.schedule
    return {
        "block": launch.whole_group or (lanes, rows, 1),
        "local_size": (1, 1, 1) if launch.whole_group else (*group, 1),
        "is_whole_group": launch.whole_group is not None,
    }


def _argument(argument: Argument, bound: Format | Sampler | None) -> dict[str, Any]:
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
    return described


def _made_from(plan: Plan, source: int | None) -> list[dict[str, Any]]:
    return [
        {"index": index, "holds": each.holds} | _details(each)
        for index, each in plan.made_from(source)
    ]


def _details(argument: DeviceArgument) -> dict[str, Any]:
    match argument:
        case Descriptor(_, fields):
            return {"fields": fields}
        case Variable(variable):
            addresses = [address._asdict() for address in variable.addresses]
            contents = {"size": variable.size, "initial": variable.initial.hex()}
            return {"id": variable.origin, **contents, "addresses": addresses}
    return {}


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
