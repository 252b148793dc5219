"""Errors of a build or a launch are spirkit's and PyOpenCL's at once, with OpenCL's status code."""

from __future__ import annotations

from functools import cache
from typing import Any, TypeVar, cast

import pyopencl as cl

from spirkit.errors import ArgumentError, BuildError, CheckError, Error, ModuleError

Status: Any = cl.status_code
USERS_FAULTS = (ArgumentError, BuildError, CheckError, ModuleError)
"""Errors whose message says all, so a launch takes spirkit's frames out of their traceback."""
_Kind = TypeVar("_Kind", bound=Error)


def coded(kind: type[_Kind], status: int) -> type[_Kind]:
    """The code belongs to the class, so `type(error)(message)` keeps it."""
    return cast("type[_Kind]", _coded(cast(Any, kind), int(status)))


@cache
def _coded(kind: type[Error], status: int) -> type:
    # PyOpenCL sorts its errors so.
    family = cl.LogicError if status <= Status.INVALID_VALUE else cl.RuntimeError
    is_build = status in (Status.BUILD_PROGRAM_FAILURE, Status.INVALID_BINARY)
    members = {
        "code": status,
        "routine": "clBuildProgram" if is_build else "clEnqueueNDRangeKernel",
        "__module__": kind.__module__,
        "__str__": Exception.__str__,
        "__reduce__": lambda self: (_restored, (kind, status, *self.args)),
    }
    return type(kind.__name__, (kind, family), members)


def _restored(kind: type[Error], status: int, *args: object) -> Error:
    return coded(kind, status)(*args)


def with_code(error: Error, status: int) -> Error:
    """The error with this status as its code, unless it has a code already."""
    if isinstance(error, cl.Error):
        return error
    return coded(type(error), status)(*error.args).with_traceback(error.__traceback__)
