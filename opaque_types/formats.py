"""Image formats: the channel orders and channel types of OpenCL 3.0."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from opaque_types.errors import Error

# The API's constants are SPIR-V's enumerants plus these.
FIRST_ORDER_CODE = 0x10B0
FIRST_TYPE_CODE = 0x10D0


@dataclass(frozen=True)
class ChannelOrder:
    name: str
    code: int
    stored: str
    """What each stored channel holds: r, g, b, a, or x for padding."""
    read_as: str
    """Where a read takes each of r, g, b and a from: a stored channel, or the constant 0 or 1."""
    border_alpha: int

    @property
    def srgb(self) -> bool:
        return self.name.startswith("s")


@dataclass(frozen=True)
class ChannelType:
    name: str
    code: int
    kind: str
    """One of unorm, snorm, float, signed and unsigned."""
    dtype: np.dtype[Any]
    fields: tuple[tuple[int, int], ...] = ()
    """For a packed type, the lowest bit and the width of each channel."""

    @property
    def integer(self) -> bool:
        """Whether kernels see integers rather than floats."""
        return self.kind in ("signed", "unsigned")


CHANNEL_ORDERS = {
    name: ChannelOrder(name, FIRST_ORDER_CODE + number, stored, read_as, border_alpha)
    for name, number, stored, read_as, border_alpha in (
        ("R", 0, "r", "r001", 1),
        ("A", 1, "a", "000a", 0),
        ("RG", 2, "rg", "rg01", 1),
        ("RA", 3, "ra", "r00a", 0),
        ("RGB", 4, "rgb", "rgb1", 1),
        ("RGBA", 5, "rgba", "rgba", 0),
        ("BGRA", 6, "bgra", "rgba", 0),
        ("ARGB", 7, "argb", "rgba", 0),
        ("INTENSITY", 8, "r", "rrrr", 0),
        ("LUMINANCE", 9, "r", "rrr1", 1),
        ("Rx", 10, "rx", "r001", 0),
        ("RGx", 11, "rgx", "rg01", 0),
        ("RGBx", 12, "rgbx", "rgb1", 0),
        ("DEPTH", 13, "r", "r001", 1),
        ("sRGB", 15, "rgb", "rgb1", 1),
        ("sRGBx", 16, "rgbx", "rgb1", 0),
        ("sRGBA", 17, "rgba", "rgba", 0),
        ("sBGRA", 18, "bgra", "rgba", 0),
        ("ABGR", 19, "abgr", "rgba", 0),
    )
}

CHANNEL_TYPES = {
    name: ChannelType(name, FIRST_TYPE_CODE + number, kind, np.dtype(dtype), fields)
    for name, number, kind, dtype, fields in (
        ("SNORM_INT8", 0, "snorm", "int8", ()),
        ("SNORM_INT16", 1, "snorm", "int16", ()),
        ("UNORM_INT8", 2, "unorm", "uint8", ()),
        ("UNORM_INT16", 3, "unorm", "uint16", ()),
        ("UNORM_SHORT_565", 4, "unorm", "uint16", ((11, 5), (5, 6), (0, 5))),
        ("UNORM_SHORT_555", 5, "unorm", "uint16", ((10, 5), (5, 5), (0, 5))),
        ("UNORM_INT_101010", 6, "unorm", "uint32", ((20, 10), (10, 10), (0, 10))),
        ("SIGNED_INT8", 7, "signed", "int8", ()),
        ("SIGNED_INT16", 8, "signed", "int16", ()),
        ("SIGNED_INT32", 9, "signed", "int32", ()),
        ("UNSIGNED_INT8", 10, "unsigned", "uint8", ()),
        ("UNSIGNED_INT16", 11, "unsigned", "uint16", ()),
        ("UNSIGNED_INT32", 12, "unsigned", "uint32", ()),
        ("HALF_FLOAT", 13, "float", "float16", ()),
        ("FLOAT", 14, "float", "float32", ()),
        ("UNORM_INT_101010_2", 16, "unorm", "uint32", ((22, 10), (12, 10), (2, 10), (0, 2))),
    )
}

_UNPACKED = tuple(name for name, type in CHANNEL_TYPES.items() if not type.fields)
_FRACTIONAL = tuple(name for name in _UNPACKED if not CHANNEL_TYPES[name].integer)
_PACKED_RGB = ("UNORM_SHORT_565", "UNORM_SHORT_555", "UNORM_INT_101010")
_TYPES_OF_ORDER = {
    **{
        name: ("UNORM_INT8",) if order.srgb else _UNPACKED for name, order in CHANNEL_ORDERS.items()
    },
    "RGB": _UNPACKED + _PACKED_RGB,
    "RGBx": _UNPACKED + _PACKED_RGB,
    "RGBA": (*_UNPACKED, "UNORM_INT_101010_2"),
    "INTENSITY": _FRACTIONAL,
    "LUMINANCE": _FRACTIONAL,
    "DEPTH": ("UNORM_INT16", "FLOAT"),
}
_DEFAULT_ORDERS = {1: "R", 2: "RG", 3: "RGB", 4: "RGBA"}
_DEFAULT_TYPES = {
    CHANNEL_TYPES[name].dtype: name for name in (*_FRACTIONAL, "SIGNED_INT32", "UNSIGNED_INT32")
}


@dataclass(frozen=True)
class Format:
    """A channel order and a channel type, by their OpenCL names without `CL_`."""

    channel_order: str
    channel_type: str

    def __post_init__(self) -> None:
        if self.channel_order not in CHANNEL_ORDERS:
            known = ", ".join(CHANNEL_ORDERS)
            raise Error(f"{self.channel_order!r} is not a channel order; these are: {known}")
        if self.channel_type not in (allowed := _TYPES_OF_ORDER[self.channel_order]):
            raise Error(
                f"channel order {self.channel_order} does not go with channel type "
                f"{self.channel_type!r}; it takes {', '.join(allowed)}"
            )

    @classmethod
    def parse(cls, text: str) -> Format:
        """Read what `str` writes: `RGBA,UNORM_INT8`. Letter case does not matter."""
        order, _, type = (part.strip() for part in text.partition(","))
        spellings = {name.upper(): name for name in CHANNEL_ORDERS}
        return cls(spellings.get(order.upper(), order), type.upper())

    @classmethod
    def from_codes(cls, order: int, type: int) -> Format:
        """The format with these `cl_channel_order` and `cl_channel_type` constants."""
        orders = {known.code: name for name, known in CHANNEL_ORDERS.items()}
        types = {known.code: name for name, known in CHANNEL_TYPES.items()}
        return cls(orders.get(order, hex(order)), types.get(type, hex(type)))

    @classmethod
    def default(cls, dtype: np.dtype[Any], channels: int, depth: bool = False) -> Format:
        """The format that an array gets when none is named."""
        if dtype not in _DEFAULT_TYPES:
            advice = {"f": "float32", "b": "uint8"}.get(dtype.kind, "int32")
            raise Error(
                f"no image format holds {dtype}: convert with .astype(numpy.{advice}), "
                f"or to another of {', '.join(map(str, _DEFAULT_TYPES))}"
            )
        if channels not in _DEFAULT_ORDERS:
            raise Error(f"an image has 1 to 4 channels, on its last axis, not {channels}")
        return cls("DEPTH" if depth else _DEFAULT_ORDERS[channels], _DEFAULT_TYPES[dtype])

    @property
    def order(self) -> ChannelOrder:
        return CHANNEL_ORDERS[self.channel_order]

    @property
    def type(self) -> ChannelType:
        return CHANNEL_TYPES[self.channel_type]

    @property
    def elements(self) -> int:
        """How many values of the type's dtype make a texel."""
        return 1 if self.type.fields else len(self.order.stored)

    @property
    def texel_size(self) -> int:
        return self.elements * self.type.dtype.itemsize

    @property
    def packed(self) -> int:
        """Both constants in one integer, the order in the upper half."""
        return self.order.code << 16 | self.type.code

    def __str__(self) -> str:
        return f"{self.channel_order},{self.channel_type}"


FORMATS = tuple(Format(order, type) for order, types in _TYPES_OF_ORDER.items() for type in types)
