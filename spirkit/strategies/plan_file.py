"""The binding plan as JSON, for hosts in other languages. docs/ahead-of-time.md describes it.

Users store these files, so a plan that a reader of version 1 would misread has another version:
2 for a widened kernel, and 3 for mipmaps and for what only a plugin has.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from opaque_types import SAMPLERS, Format, Sampler
from spirkit.errors import Error
from spirkit.ir import i32
from spirkit.ir.signature import Argument
from spirkit.plan.plan import Descriptor, DeviceArgument, Launch, Plan, Texels, Variable
from spirkit.strategies.faults import naming_plugins_lines
from spirkit.strategies.hooks.images import BufferImages
from spirkit.strategies.hooks.samplers import as_bytes, as_constant
from spirkit.strategies.layouts.layout import Extent, Sizes
from spirkit.strategies.strategy import Strategy


class Vendor(NamedTuple):
    """What a plugin's code needs of the device and its driver."""

    build_options: Sequence[str] = ()
    hardware_calls: Sequence[Mapping[str, Any]] = ()
    opaque_types: Sequence[str] = ()
    passes: Sequence[Mapping[str, str]] = ()


@naming_plugins_lines()
def plans_to_json(
    plans: Mapping[str, Plan],
    strategy: Strategy,
    address_bits: int,
    symbols: Mapping[str, str],
    vendor: Vendor | None = None,
) -> str:
    vendor = vendor or Vendor()
    version = _version(plans.values(), strategy, vendor)
    document: dict[str, Any] = {
        "format": "spirkit-plan",
        "version": version,
        "strategy": {"name": strategy.name, "version": strategy.version},
        "address_bits": address_bits,
    }
    if isinstance(strategy.images, BufferImages):
        document["layout"] = (_storage if version == 3 else _layout)(strategy.images)
    if strategy.images and version == 3:
        document["sampler_bytes"] = {str(s): as_bytes(strategy.samplers, s).hex() for s in SAMPLERS}
    elif strategy.images:
        document["sampler_bits"] = {
            str(s): as_constant(strategy.samplers, s).data for s in SAMPLERS
        }
    document |= {key: listed for key, listed in vendor._asdict().items() if listed}
    document["kernels"] = {
        name: _kernel(plan, symbols.get(name, name)) for name, plan in plans.items()
    }
    return json.dumps(document, indent=2) + "\n"


def _version(plans: Collection[Plan], strategy: Strategy, vendor: Vendor) -> int:
    """The lowest that can say it all."""
    images = strategy.images
    needs_3 = (
        any(plan.has_levels for plan in plans)
        or vendor.build_options
        or (images and strategy.samplers.type is not i32)
        or (isinstance(images, BufferImages) and not _fits_version_1(images))
    )
    return 3 if needs_3 else 2 if any(plan.made_from(None) for plan in plans) else 1


def _fits_version_1(images: BufferImages) -> bool:
    is_by_slices = images.is_interleaved and not images.overrides("locate", "capacity")
    return is_by_slices and "texel_size" not in str(_layout(images))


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
    if plan.launch.sub_group:
        described["sub_group_size"] = plan.launch.sub_group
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
        case Texels(_, buffer) if buffer:
            return {"buffer": buffer}
        case Variable(variable):
            addresses = [address._asdict() for address in variable.addresses]
            contents = {"size": variable.size, "initial": variable.initial.hex()}
            return {"id": variable.origin, **contents, "addresses": addresses}
    return {}


def _layout(images: BufferImages) -> dict[str, Any]:
    """The layout's formulas, found by running them on text."""
    extent = Extent(
        _Formula("width"), _Formula("height"), images.tile_width, _Formula("texel_size")
    )
    return {
        "linear": images.is_linear,
        "offset": str(images.offset(extent, _Formula("x"), _Formula("y"))),
        "slice_size": str(images.slice_size(extent)),
    }


def _storage(images: BufferImages) -> dict[str, Any]:
    """For one, two and three axes."""
    x, y, z, *names = map(_Formula, ("x", "y", "z", "width", "height", "depth"))
    planes = [Sizes(names[:axes], _Formula("texel_size"), 1) for axes in (1, 2, 3)]
    levels = [Sizes(each, _Formula("element_size"), _Formula("elements")) for each in planes]
    return {
        "linear": images.is_linear,
        "has_own_upload": images.overrides("upload", "download"),
        "planes": [each._asdict() for each in images.planes],
        "plane_alignment": images.plane_unit,
        "locate": [str(images.locate(each, (x, y, z)[: len(each)])) for each in planes],
        "capacity": [str(images.capacity(each)) for each in planes],
        "room": [[*map(str, images.room(each))] for each in levels],
    }


class _Formula:
    """An expression over unsigned integers, as C writes it."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> NoReturn:
        raise Error("a layout cannot branch on a value: use operators alone")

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
    "eq": "==",
    "ne": "!=",
}
for _operator in _SYMBOLS.items():
    _add_operator(*_operator)
