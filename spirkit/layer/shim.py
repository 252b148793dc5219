"""The side of shim.c that is in Python: handlers go up to it, and calls go down through it."""

from __future__ import annotations

import atexit
import ctypes
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int32, c_ssize_t, c_void_p, py_object
from typing import Any

ALWAYS, VALUE_IS_OURS, NOT_FROM_PYTHON = 1 << 16, 1 << 17, 1 << 18
"""The bits of a gate, beside those of arguments."""
_SLOTS = 150
_GIVE_POINTERS = ("clCreate", "clLink", "clEnqueueMap", "clGetExtension")

Handler = Callable[..., int | None]
"""Takes the arguments as integers. It gives a status or a pointer, or None to send the call on."""


class _Entry(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("format", c_char_p),
        ("next", c_void_p),
        ("handler", py_object),
        ("gate", c_ssize_t),
    )


class _Below:
    """The functions of the next layer or the driver. Each argument is passed as one word."""

    def __getattr__(self, name: str) -> Callable[..., int]:
        entry = _entries[name][1]
        gives_pointer = name.startswith(_GIVE_POINTERS) and name != "clCreateKernelsInProgram"
        function = foreign(entry.next, len(entry.format), c_ssize_t if gives_pointer else c_int32)
        setattr(self, name, function)
        return function


below = _Below()
_entries: dict[str, tuple[int, _Entry]] = {}
_library: Any = None
_kept: list[object] = []
"""What the shim has the address of."""


def foreign(address: int, count: int, result: Any = c_int32) -> Callable[..., int]:
    return CFUNCTYPE(result, *[c_void_p] * count)(address)


def connect(path: str) -> None:
    global _library
    library = ctypes.CDLL(path)
    library.spirkit_claim.argtypes = (c_void_p, c_int)
    library.spirkit_notify.argtypes = (c_void_p,) * 3
    library.spirkit_at_exit.argtypes = (py_object,)
    library.spirkit_hook.restype = c_void_p
    table = (_Entry * _SLOTS).in_dll(library, "spirkit_entries")
    _entries.update({e.name.decode(): (slot, e) for slot, e in enumerate(table) if e.name})
    _library = library


def is_connected() -> bool:
    return _library is not None


def hook(name: str, handler: Handler, gate: int) -> None:
    _kept.append(handler)
    entry = _entries[name][1]
    entry.handler, entry.gate = handler, gate


def address_of(name: str) -> int:
    """Of a function that does what the loader's does."""
    return int(_library.spirkit_hook(_entries[name][0]))


def claim(handle: int, is_claimed: bool) -> None:
    _library.spirkit_claim(handle, is_claimed)


def notify(callback: int, program: int, data: int) -> None:
    """Calls the host back. What it calls in turn counts as its own, and not as Python's."""
    if callback:
        _library.spirkit_notify(callback, program, data)


def at_exit(function: Callable[[], None]) -> None:
    _kept.append(function)
    if not _library.spirkit_at_exit(function):
        atexit.register(function)
