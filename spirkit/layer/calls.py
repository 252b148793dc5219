"""What every handler needs: its registration, the caller's memory, and the way to a status code."""

from __future__ import annotations

import ctypes
import os
import struct
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

import pyopencl as cl

from spirkit.base.text import printable
from spirkit.errors import Error
from spirkit.layer.shim import ALWAYS, NOT_FROM_PYTHON, Handler
from spirkit.runtime.device.failures import Status, code_of

SUCCESS = 0
EVERY_CALL = ALWAYS | NOT_FROM_PYTHON
"""The gate for all that the host calls. The runtime's own calls go on to the driver."""
HANDLERS: dict[str, tuple[Handler, int]] = {}
"""By the name of a function, with its gate."""
_Function = TypeVar("_Function", bound=Handler)
_said: set[str] = set()


class Refused(Exception):
    """The call is wrong in a way that its status code explains."""

    def __init__(self, status: int) -> None:
        self.status = int(status)


def require(condition: object, status: int) -> None:
    if not condition:
        raise Refused(status)


def check(status: int) -> None:
    require(status == SUCCESS, status)


def if_ours(*positions: int) -> int:
    """The gate for calls in which one of these arguments is an object of the layer's."""
    return sum(1 << position for position in positions)


def handles(*names: str, gate: int = if_ours(0)) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        HANDLERS.update(dict.fromkeys(names, (guarded(function), gate)))
        return function

    return register


def guarded(function: Handler) -> Handler:
    def handler(*arguments: int) -> int | None:
        try:
            return function(*arguments)
        except Exception as error:
            return _status_of(error)

    return handler


def _status_of(error: Exception) -> int:
    if isinstance(error, Refused):
        return error.status
    if isinstance(error, Error):
        say(str(error))
    elif not isinstance(error, cl.Error):
        say("".join(["an internal error:\n", *traceback.format_exception(error)]))
    default = Status.INVALID_OPERATION if isinstance(error, Error) else Status.OUT_OF_HOST_MEMORY
    return code_of(error, default) if isinstance(error, cl.Error) else int(default)


def say(message: str) -> None:
    """Once, on standard error: a status code cannot name a cause."""
    if message not in _said:
        _said.add(message)
        write_error(f"spirkit: {printable(message.rstrip())}\n")


def write_error(text: str) -> None:
    with suppress(OSError):
        os.write(2, text.encode())


# The caller's memory. Codes are those of `struct`.


def read(address: int, count: int, code: str = "Q") -> tuple[int, ...]:
    form = f"={count}{code}"
    return struct.unpack(form, ctypes.string_at(address, struct.calcsize(form)))


read_bytes = ctypes.string_at


def read_text(address: int) -> str:
    return os.fsdecode(ctypes.string_at(address)) if address else ""


def read_properties(address: int) -> list[int]:
    """Names and values in turn, and the zero that ends them. A null pointer has nothing."""
    words: list[int] = []
    while address and (len(words) % 2 == 0 or words[-1]):
        words += read(address + 8 * len(words), 1)
    return words


def write(address: int, data: bytes) -> None:
    if address:
        ctypes.memmove(address, data, len(data))


def uint(*values: int) -> bytes:
    """Also for signed ones."""
    return struct.pack(f"={len(values)}I", *(value & 0xFFFFFFFF for value in values))


def word(*values: int) -> bytes:
    """For pointers, sizes, bit fields and `cl_ulong`s."""
    return struct.pack(f"={len(values)}Q", *values)


def text(value: str) -> bytes:
    return os.fsencode(value) + b"\0"


def answer(data: bytes, size: int, value: int, size_ret: int) -> int:
    """The last three are those of every query."""
    require(not value or size >= len(data), Status.INVALID_VALUE)
    write(value, data)
    write(size_ret, word(len(data)))
    return SUCCESS


def answer_from(answers: Mapping[int, bytes], name: int, out: Sequence[int]) -> int:
    require(name in answers, Status.INVALID_VALUE)
    return answer(answers[name], *out)


def asked(query: Callable[..., int], *arguments: int) -> bytes:
    """The answer to a query of the driver, whose last three arguments are added here."""
    size = ctypes.c_size_t()
    check(query(*arguments, 0, None, ctypes.byref(size)))
    data = ctypes.create_string_buffer(size.value)
    if size.value:
        check(query(*arguments, size.value, data, None))
    return data.raw


def asked_number(query: Callable[..., int], *arguments: int) -> int:
    """For an answer of up to 64 bits."""
    number = ctypes.c_uint64()
    check(query(*arguments, 8, ctypes.byref(number), None))
    return number.value


def made(create: Callable[..., int], *arguments: object) -> int:
    """What a function of the driver returns, whose last argument is added here."""
    result, status = made_with_status(create, *arguments)
    check(status)
    return result


def made_with_status(create: Callable[..., int], *arguments: object) -> tuple[int, int]:
    status = ctypes.c_int32()
    return create(*arguments, ctypes.byref(status)), status.value
