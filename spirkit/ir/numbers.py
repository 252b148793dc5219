"""Which of a user's numbers a declared type takes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from spirkit.errors import ArgumentError
from spirkit.ir.types import Float, Int, Type, boolean
from spirkit.ir.values import Constant, constant

_LARGEST = {16: 65520.0, 32: 2.0**128 - 2.0**103, 64: math.inf}
"""The magnitude from which a float rounds to infinity."""


def to_number(type: Type, given: Any, name: str = "") -> int | float:
    """A float, or an integer's bits.

    The error's message continues a sentence about the value, and calls the type by `name`.
    """
    if isinstance(given, np.ndarray) and given.ndim == 0:
        given = given[()]
    is_integer = isinstance(given, int | np.integer | np.bool_)
    if isinstance(type, Int) and is_integer:
        low, high = -(1 << type.width - 1), (1 << type.width) - 1
        if low <= int(given) <= high:
            return int(given) & high
        raise ArgumentError(f"takes {name or type}, from {low} to {high}, but got {given}")
    if isinstance(type, Float) and (is_integer or isinstance(given, float | np.floating)):
        number = int(given) if is_integer else float(given)
        if min(_LARGEST[type.width], 2**1024) <= abs(number) < math.inf:
            raise ArgumentError(f"takes {name or type}, but got {given}, which is too large for it")
        return float(number)
    if type is boolean and is_integer and given in (0, 1):
        return int(given)
    raise ArgumentError(f"takes {name or type}, but got {describe(given)}")


def to_constant(type: Type, given: Any) -> Constant:
    return constant(type, to_number(type, given))


def describe(given: Any) -> str:
    """What a user passed, briefly."""
    kind = type(given)
    package = kind.__module__.partition(".")[0].replace("opaque_types", "spirkit")
    name = kind.__name__ if package == "builtins" else f"{package}.{kind.__name__}"
    if isinstance(given, np.ndarray):
        return f"a NumPy array of {given.dtype} shaped {given.shape}"
    if isinstance(given, int | float | np.number):
        return f"the {name} {given}"
    return "None" if given is None else f"a {name}"
