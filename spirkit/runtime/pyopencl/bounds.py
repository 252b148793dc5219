"""Launches the form of a Python kernel that checks its indices, and reads its report."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from spirkit.errors import ArgumentError
from spirkit.frontends.python.bounds import REPORT_WORDS
from spirkit.ir.types import Pointer
from spirkit.runtime.launching.arguments import size_in_bytes
from spirkit.runtime.pyopencl.kernel import Kernel
from spirkit.strategies.strategy import Strategy


class OutOfBounds(ArgumentError, IndexError):
    pass


class CheckedTwin(NamedTuple):
    call: Callable[..., cl.Event]
    places: list[str]

    def launch(
        self,
        original: Kernel,
        strategy: str | Strategy,
        queue: cl.CommandQueue,
        sizes: tuple[Any, Any],
        args: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> cl.Event:
        original.launcher.checked(queue, *sizes, args)  # Its errors leave out what is added here.
        pairs = zip(original.signature, args, strict=True)
        rooms = [size_in_bytes(given) for a, given in pairs if isinstance(a.ir_type, Pointer)]
        words = np.zeros(REPORT_WORDS, np.int64)
        report = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=words)
        event = self.call(queue, *sizes, *args, *rooms, report, strategy=strategy, **keywords)
        cl.enqueue_copy(queue, words, report, wait_for=[event])
        place, index, length = words[:3].tolist()
        if place:
            limit = (
                f"a length of {length}" if length >= 0 else "every buffer that it may point into"
            )
            raise OutOfBounds(
                f"kernel {original.function_name!r}: the index {index} is outside {limit}\n"
                f"{self.places[place - 1]}"
            )
        return event
