"""Refuses an array whose elements are not those that the kernel declares.

An error's message continues a sentence about the argument.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from spirkit.errors import ArgumentError
from spirkit.ir.signature import Argument

_DTYPES = {"short": "i2", "int": "i4", "long": "i8"}
_DTYPES |= {f"u{name}": code.replace("i", "u") for name, code in _DTYPES.items()}
_DTYPES |= {"half": "f2", "float": "f4", "double": "f8"}
"""`char` and `uchar` are left out, since any memory can be taken as bytes."""
_VECTOR = r"[2348]|16| __attribute__\(\(ext_vector_type.*"
_POINTER = re.compile(rf"({'|'.join(_DTYPES)})(?:{_VECTOR})?(?:\[\d+\])*\*")


def dtype_check(argument: Argument) -> Callable[[np.dtype[Any]], None]:
    if declared := _POINTER.fullmatch(argument.base_type):
        return partial(_check, argument, np.dtype(_DTYPES[declared[1]]))
    return lambda _: None


def _check(argument: Argument, expected: np.dtype[Any], given: np.dtype[Any]) -> None:
    if given != expected and not _layouts(given) <= _layouts(expected):
        raise ArgumentError(
            f"is {argument.type}, but got an array of {given}: convert it with "
            f".astype(np.{expected}), or pass .view(np.{expected}) to keep its bytes"
        )


def _layouts(dtype: np.dtype[Any]) -> set[tuple[bool, int, bool]]:
    """For each of its numbers: whether it is a float, its size and its byte order.

    A sign changes no bit, and plain bytes have no layout.
    """
    if dtype.names:
        return set().union(*(_layouts(dtype[name].base) for name in dtype.names))
    if dtype.itemsize == 1 or dtype.kind in "SV":
        return set()
    size = dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize
    return {(dtype.kind in "fc", size, dtype.isnative)}
