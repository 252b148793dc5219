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

_DTYPES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8"}
_DTYPES |= {f"u{name}": code.replace("i", "u") for name, code in _DTYPES.items()}
_DTYPES |= {"half": "f2", "float": "f4", "double": "f8"}
_POINTER = re.compile(rf"({'|'.join(_DTYPES)})(?:[2348]|16| __attribute__\(\(ext_vector_type.*)?\*")


def dtype_check(argument: Argument) -> Callable[[np.dtype[Any]], None]:
    if declared := _POINTER.fullmatch(argument._base):
        return partial(_check, argument, np.dtype(_DTYPES[declared[1]]))
    return lambda _: None


def _check(argument: Argument, expected: np.dtype[Any], given: np.dtype[Any]) -> None:
    if given != expected and _layouts(given) != _layouts(expected):
        modules = [
            str(frame.f_globals.get("__name__"))
            for frame, _ in traceback.walk_stack(sys._getframe())
        ]
        warnings.warn(
            f"the argument {argument.name!r} is {argument.type}, but got an array of {given}, whose "
            f"bytes are taken as they are: pass .astype(np.{expected}), or a .view of that type",
            stacklevel=1 + len(list(takewhile(lambda name: name.startswith("spirkit."), modules))),
        )


def _layouts(dtype: np.dtype[Any]) -> set[tuple[bool, int, bool]]:
    """Whether each of its numbers is a float, its size and its byte order. A sign changes no bit."""
    if dtype.names:
        return set().union(*(_layouts(dtype[name].base) for name in dtype.names))
    return {(dtype.kind in "fc", dtype.itemsize // (1 + (dtype.kind == "c")), dtype.isnative)}
