"""Numbers and strings as assembly text has them."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

import numpy as np

from spirkit.codec.listing import Number

_MANTISSA_BITS = {16: 10, 32: 23, 64: 52}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,32}|[0-9]{1,40})")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_HEXADECIMAL = re.compile(r"([-+]?)0[xX]([0-9a-fA-F]+)\.?([0-9a-fA-F]*)[pP]([-+]?[0-9]{1,5})")


class NumberType(NamedTuple):
    width: int
    is_float: bool = False
    is_signed: bool = False

    @property
    def words(self) -> int:
        return max(1, (self.width + 31) // 32)


WORD, FLOAT_WORD = NumberType(32), NumberType(32, is_float=True)


def quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def unquote(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.S)


def format_number(bits: int, type: NumberType) -> str:
    if not type.is_float or type.width not in _MANTISSA_BITS:
        size = 32 * type.words
        return str(bits - (bits >> size - 1 << size) if type.is_signed else bits)
    places = _MANTISSA_BITS[type.width]
    bias, bits = (1 << type.width - places - 2) - 1, bits % (1 << type.width)
    value = np.array(bits, f"u{type.width // 8}").view(f"f{type.width // 8}")[()]
    if not np.isfinite(value):  # The exponent one above the largest stands for these.
        digits = -(-places // 4)
        fraction = f"{bits % (1 << places) << 4 * digits - places:0{digits}x}".rstrip("0")
        return f"{'-' * (bits >> type.width - 1)}0x1{'.' * bool(fraction)}{fraction}p+{bias + 1}"
    if value and (type.width == 16 or abs(value) < 2.0 ** (1 - bias)):
        return re.sub(r"\.?0*p", "p", float(value).hex())
    return str(value).removesuffix(".0")


def parse_number(text: str, type: NumberType) -> Number:
    """Raises ValueError, whose message follows the text in a sentence."""
    if type.width > 64 or not type.width or (type.is_float and type.width not in _MANTISSA_BITS):
        raise ValueError(f"is of a type of {type.width} bits, which has no literals")
    return Number((_float_bits if type.is_float else _integer_bits)(text, type), type.words)


def _integer_bits(text: str, type: NumberType) -> int:
    if not _INTEGER.fullmatch(text):
        raise ValueError("is not an integer")
    is_hexadecimal = "x" in text.lower()
    is_octal = re.fullmatch("[-+]?0[0-7]+", text)
    number, sign = int(text, 16 if is_hexadecimal else 8 if is_octal else 10), 1 << type.width - 1
    if not -sign <= number < (sign if type.is_signed and not is_hexadecimal else 2 * sign):
        raise ValueError(f"does not fit in {type.width} bits")
    number %= 2 * sign
    return ((number ^ sign) - sign if type.is_signed else number) % (1 << 32 * type.words)


def _float_bits(text: str, type: NumberType) -> int:
    places, size = _MANTISSA_BITS[type.width], type.width // 8
    bias = (1 << type.width - places - 2) - 1
    if match := _HEXADECIMAL.fullmatch(text):
        sign, whole, fraction, exponent = match.groups()
        if whole == "1" and int(exponent) == bias + 1:
            payload = int(fraction or "0", 16) << places >> 4 * len(fraction)
            return (sign == "-") << type.width - 1 | 2 * bias + 1 << places | payload
        value = (
            float.fromhex(text) if int(exponent) + int(whole, 16).bit_length() <= 1024 else math.inf
        )
    elif _DECIMAL.fullmatch(text):
        value = float(text)
    else:
        raise ValueError("is not a number; infinity is written 0x1p+128, and NaN 0x1.8p+128")
    with np.errstate(over="ignore"):
        rounded = np.array(value, f"f{size}")
    if not np.isfinite(rounded):
        raise ValueError(f"is too large for a float of {type.width} bits")
    # spirv-as rounds a half toward zero.
    return int(rounded.view(f"u{size}")) - bool(
        type.width == 16 and abs(float(rounded)) > abs(np.float32(value))
    )
