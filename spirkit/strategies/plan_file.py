"""The binding plan as JSON, for hosts in other languages. docs/ahead-of-time.md describes it.

Users store these files, so a plan that an older reader would misread has a later version.
`_VERSION_OF` says which fields do that. A reader may ignore any other field that it does not know.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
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

_VERSION_OF = {
    "added_arguments": 2,
    "launch": 2,
    "build_options": 3,
    "sampler_bytes": 3,
    "planes": 3,
    "levels": 3,
    "level_filter": 3,
}
"""The version that brought each key, or each thing that a device argument holds."""
_UNASSUMED_FACTS = ("signs", "padded", "apart", "is_small", "widening")
"""The facts of a `VariantKey` that only spirkit's own launches know."""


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
    parts = {key: listed for key, listed in (vendor or Vendor())._asdict().items() if listed}
    kernels = {name: _kernel(plan, symbols.get(name, name)) for name, plan in plans.items()}
    in_use = _fields_in_use(_opaque_types(strategy, version=1) | parts, kernels)
    version = max((_VERSION_OF.get(field, 1) for field in in_use), default=1)
    document = {
        "format": "spirkit-plan",
        "version": version,
        "strategy": {"name": strategy.name, "version": strategy.version},
        "address_bits": address_bits,
        **_opaque_types(strategy, version),
        **parts,
        "kernels": kernels,
    }
    return json.dumps(document, indent=2) + "\n"


def _fields_in_use(header: Mapping[str, Any], kernels: Mapping[str, Any]) -> Iterator[str]:
    yield from header
    yield from header.get("layout", ())
    for kernel in kernels.values():
        yield from kernel
        for argument in kernel["arguments"]:
            for passed in argument["device_arguments"]:
                yield passed["holds"]
                yield from passed.get("fields", ())


def _opaque_types(strategy: Strategy, version: int) -> dict[str, Any]:
    """The layout and the samplers, in this version's form or else in the oldest that can say it."""
    images, samplers = strategy.images, strategy.samplers
    described: dict[str, Any] = {}
    if isinstance(images, BufferImages):
        by_slices = _layout_by_slices(images) if version < _VERSION_OF["planes"] else None
        described["layout"] = by_slices or _layout_by_planes(images)
    if images and samplers.type is i32 and version < _VERSION_OF["sampler_bytes"]:
        described["sampler_bits"] = {str(s): as_constant(samplers, s).data for s in SAMPLERS}
    elif images:
        described["sampler_bytes"] = {str(s): as_bytes(samplers, s).hex() for s in SAMPLERS}
    return described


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
    if plan.launch.lanes > 1 or plan.launch.why_narrow:
        described["selected_by"] = [f for f in plan.selected_by if f not in _UNASSUMED_FACTS]
    return described


def _launch(launch: Launch) -> dict[str, Any]:
    shapes = launch.schedule.shapes
    # A host that reads only `local_size` gets the shape for a launch of middling size.
    middling = next(shape for shape in shapes if not shape.least_height)
    return {
        "block": launch.schedule.block,
        "local_size": middling.local_size,
        "is_whole_group": launch.is_whole_group,
        "local_sizes": [shape._asdict() for shape in shapes],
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


def _layout_by_slices(images: BufferImages) -> dict[str, Any] | None:
    """The formulas of version 1, found by running the layout on text. None if they cannot say it."""
    if not images.is_interleaved or images.overrides("locate", "capacity"):
        return None
    x, y, width, height, texel_size = map(_Formula, ("x", "y", "width", "height", "texel_size"))
    extent = Extent(width, height, images.tile_width, texel_size)
    offset, slice_size = images.offset(extent, x, y), images.slice_size(extent)
    if texel_size.is_in(offset) or texel_size.is_in(slice_size):
        return None
    return {"linear": images.is_linear, "offset": str(offset), "slice_size": str(slice_size)}


def _layout_by_planes(images: BufferImages) -> dict[str, Any]:
    """The formulas of version 3, each for one, two and three axes."""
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

    def __init__(self, text: str, *operands: object) -> None:
        self.text, self.operands = text, operands

    def is_in(self, formula: object) -> bool:
        """Whether the formula, which may be a plain number, is computed from this one."""
        if not isinstance(formula, _Formula):
            return False
        return formula is self or any(map(self.is_in, formula.operands))

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> NoReturn:
        raise Error("a layout cannot branch on a value: use operators alone")

    def __invert__(self) -> _Formula:
        return _Formula(f"~{self}", self)


def _add_operator(name: str, symbol: str) -> None:
    def apply(left: object, right: object) -> _Formula:
        return _Formula(f"({left} {symbol} {right})", left, right)

    setattr(_Formula, f"__{name}__", apply)
    setattr(_Formula, f"__r{name}__", lambda self, other: apply(other, self))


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
