"""Warns of an array whose elements are not those that the kernel declares.

It is no error, since a program may reinterpret memory on purpose.
"""

from __future__ import annotations

import re
import sys
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from spirkit.ir.signature import Argument
from spirkit.ir.types import Pointer, is_float

_DTYPES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8"}
_DTYPES |= {f"u{name}": code.replace("i", "u") for name, code in _DTYPES.items()}
_DTYPES |= {"half": "f2", "float": "f4", "double": "f8"}
_POINTER = re.compile(r"\w+ (\w+?)\d*\*")


def dtype_check(argument: Argument) -> Callable[[np.dtype[Any]], None]:
    name = match[1] if (match := _POINTER.fullmatch(argument.type)) else None
    type = argument.ir_type
    if name not in _DTYPES and isinstance(type, Pointer) and is_float(type.pointee):
        name = str(type.pointee.scalar)  # Behind a typedef.
    if argument._known != "declared" or name not in _DTYPES:
        return lambda _: None
    return partial(_check, argument, np.dtype(_DTYPES[name]))


def _check(argument: Argument, expected: np.dtype[Any], given: np.dtype[Any]) -> None:
    if given != expected and _layouts(given) != _layouts(expected):
        modules = [
            str(frame.f_globals.get("__name__"))
            for frame, _ in traceback.walk_stack(sys._getframe())
        ]
        warnings.warn(
            f"the argument {argument.name!r} is {argument.type}, but got an array of {given}, whose "
            f"bytes are taken as they are: pass .astype(np.{expected}), or .data if that is meant",
            stacklevel=1 + len(list(takewhile(lambda name: name.startswith("spirkit."), modules))),
        )


def _layouts(dtype: np.dtype[Any]) -> set[tuple[bool, int]]:
    """Whether each of its numbers is a float, and its size. A sign changes no bit."""
    if dtype.names:
        return set().union(*(_layouts(dtype[name].base) for name in dtype.names))
    return {(dtype.kind in "fc", dtype.itemsize // (1 + (dtype.kind == "c")))}
