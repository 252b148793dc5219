"""The counterpart of `pyopencl.Kernel`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl

from spirkit.engine import reflection
from spirkit.errors import ArgumentError
from spirkit.ir.signature import Signature
from spirkit.runtime.device.failures import USERS_FAULTS, Status, coded
from spirkit.runtime.launching.geometry import checked_size
from spirkit.runtime.launching.reflection import group_info
from spirkit.runtime.pyopencl.checking import Checking
from spirkit.runtime.pyopencl.help import CommentAboveTheKernel, SignatureOfTheKernel
from spirkit.runtime.pyopencl.launcher import Launcher

_Expander = Callable[[Any], Sequence[Any]]
"""Turns an argument of a call into the kernel's."""


class Kernel:
    """`kernel(queue, global_size, local_size, *args)` launches it, and returns a `cl.Event`.

    As in PyOpenCL, each `program.NAME` is a new one, with arguments of its own. Builds are shared.
    """

    _expanders: Sequence[_Expander] | None = None

    def __init__(
        self, launcher: Launcher, program: Any = None, checking: Checking | None = None
    ) -> None:
        self.launcher, self.program, self.checking = launcher, program, checking
        self._arguments: dict[int, Any] = {}

    def __call__(
        self,
        queue: cl.CommandQueue,
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
        *args: Any,
        global_offset: Sequence[int] | None = None,
        wait_for: Sequence[cl.Event] | None = None,
        g_times_l: bool = False,
        allow_empty_ndrange: bool = True,
    ) -> cl.Event:
        """An empty launch does nothing, whatever `allow_empty_ndrange` says."""
        if self._expanders:
            args, wait_for = self._expanded(args), [*(wait_for or ()), *_events_of(args)]
        if g_times_l and local_size is not None:
            global_size, local_size, global_offset = _in_work_items(
                global_size, local_size, global_offset
            )
        try:
            launcher, checking = self.launcher, self.checking
            if checking and checking.is_on:
                sizes = global_size, local_size
                return checking.launch(launcher, queue, *sizes, args, global_offset, wait_for)
            return launcher.launch(queue, global_size, local_size, args, global_offset, wait_for)
        except USERS_FAULTS as error:
            error.__traceback__ = None
            raise

    __signature__ = SignatureOfTheKernel()
    __doc__ = CommentAboveTheKernel(__doc__)

    def enqueue(
        self,
        queue: cl.CommandQueue,
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
        global_offset: Sequence[int] | None = None,
        wait_for: Sequence[cl.Event] | None = None,
        g_times_l: bool = False,
        allow_empty_ndrange: bool = True,
    ) -> cl.Event:
        """Launches with the arguments that were set, as `cl.enqueue_nd_range_kernel` does."""
        for index, argument in enumerate(self.signature):
            if index not in self._arguments:
                message = f"argument {index} ({argument.name!r}) is not set"
                raise self._error(Status.INVALID_KERNEL_ARGS, message)
        args = [self._arguments[index] for index in range(self.num_args)]
        keywords: Any = {"global_offset": global_offset, "wait_for": wait_for}
        plain = Kernel(self.launcher, None, self.checking)
        return plain(queue, global_size, local_size, *args, g_times_l=g_times_l, **keywords)

    def set_arg(self, index: int, value: Any) -> None:
        self._check_index(index)
        self.launcher.convert(index, value)
        # The driver would copy a number now.
        is_mutable = isinstance(value, np.ndarray | np.void | list | bytearray)
        self._arguments[index] = value.copy() if is_mutable else value

    def set_args(self, *args: Any) -> None:
        args = self._expanded(args) if self._expanders else args
        self._check_count(len(args), self.num_args)
        for index, value in enumerate(args):
            self.set_arg(index, value)

    def set_scalar_arg_dtypes(self, dtypes: Sequence[Any]) -> None:
        """The signature already says how to pass a real number, so only other entries matter."""
        expanders = [_expander(each) for each in dtypes]
        count = len(expanders) + sum(getattr(each, "with_offset", False) for each in dtypes)
        self._check_count(count, self.num_args)
        self._expanders = None if all(each is _as_it_is for each in expanders) else expanders

    set_arg_types = set_scalar_arg_dtypes

    @property
    def signature(self) -> Signature:
        return self.launcher.signature

    @property
    def function_name(self) -> str:
        return self.signature.name

    @property
    def num_args(self) -> int:
        return len(self.signature)

    @property
    def context(self) -> cl.Context:
        return self.launcher.executable.context

    @property
    def attributes(self) -> str:
        return reflection.attributes(self.launcher.executable.build, self.signature)

    def get_info(self, param: int) -> Any:
        names = ("function_name", "num_args", "context", "program", "attributes")
        known = {getattr(cl.kernel_info, name.upper()): name for name in names}
        return getattr(self, self._entry(known, param))

    def get_arg_info(self, index: int, param: int) -> Any:
        self._check_index(index)
        build = self.launcher.executable.build
        return self._entry(reflection.argument_info(build, self.signature, index), param)

    def get_work_group_info(self, param: int, device: cl.Device) -> Any:
        executable, given = self.launcher.executable, self._arguments.values()
        return self._entry(group_info(executable, self.signature, device, given), param)

    def clone(self) -> Kernel:
        twin = Kernel(self.launcher, self.program, self.checking)
        twin._arguments, twin._expanders = dict(self._arguments), self._expanders
        return twin

    def _expanded(self, args: Sequence[Any]) -> tuple[Any, ...]:
        expanders = self._expanders or ()
        self._check_count(len(args), len(expanders))
        pairs = zip(expanders, args, strict=True)
        return tuple(part for expand, given in pairs for part in expand(given))

    def _check_count(self, count: int, expected: int) -> None:
        if count != expected:
            message = f"takes {expected} arguments, but got {count}: {self.signature}"
            raise self._error(Status.INVALID_KERNEL_ARGS, message)

    def _check_index(self, index: int) -> None:
        if index not in range(self.num_args):
            raise self._error(Status.INVALID_ARG_INDEX, f"it has no argument {index!r}")

    def _entry(self, answers: Mapping[int, Any], param: int) -> Any:
        if param not in answers:
            raise self._error(Status.INVALID_VALUE, f"there is no answer to the query {param!r}")
        return answers[param]

    def _error(self, status: int, message: str) -> ArgumentError:
        return coded(ArgumentError, status)(f"kernel {self.function_name!r}: {message}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and other.launcher is self.launcher

    def __hash__(self) -> int:
        return hash(self.launcher)

    def __repr__(self) -> str:
        return f"<spirkit kernel {self.signature}>"


def _as_it_is(given: Any) -> Sequence[Any]:
    return (given,)


def _as_complex(dtype: np.dtype[Any], given: Any) -> Sequence[Any]:
    return (dtype.type(given),)


def _expander(entry: Any) -> _Expander:
    if hasattr(entry, "with_offset"):  # The `VectorArg` of PyOpenCL's own kernels.
        return lambda array: (array.base_data, array.offset)[: 1 + entry.with_offset]
    if entry is not None and np.dtype(entry).kind == "c":
        return partial(_as_complex, np.dtype(entry))
    return _as_it_is


def _events_of(args: Sequence[Any]) -> list[cl.Event]:
    return [event for each in args for event in getattr(each, "events", ())]


def _in_work_items(groups: Any, local_size: Any, offset: Any) -> tuple[Any, Any, Any]:
    """From a number of groups. Of the two sizes, the one with fewer axes is padded with ones."""
    counts, local = checked_size("global_size", groups), checked_size("local_size", local_size)
    axes = max(len(counts), len(local))
    counts, local = ((*each, 1, 1)[:axes] for each in (counts, local))

    def scaled(sizes: Sequence[int]) -> tuple[int, ...]:
        return tuple(size * extent for size, extent in zip(sizes, local, strict=True))

    if offset is not None:
        offset = scaled(checked_size("global_offset", offset, axes))
    return scaled(counts), local, offset
