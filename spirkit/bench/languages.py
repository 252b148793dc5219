"""Python kernels beside their OpenCL C versions, both through spirkit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from spirkit.bench import python_kernels
from spirkit.bench.contenders import Arena
from spirkit.bench.measure import Figure, interleave
from spirkit.bench.workloads import SOURCE, WORKLOADS
from spirkit.errors import Error
from spirkit.runtime.pyopencl.kernel import Kernel
from spirkit.runtime.pyopencl.program import Program

_ROUNDS_FACTOR = 5
"""The two times are close, and short."""


class _Launch(NamedTuple):
    arguments: tuple[Any, ...]
    result: Callable[[], np.ndarray]


def _image_workload(name: str, arena: Arena, size: int) -> _Launch:
    arguments, output = arena.arguments(WORKLOADS[name]((size, size)), arena.spirkit_image)
    return _Launch(arguments, output.get)


def _reduction(arena: Arena, size: int) -> _Launch:
    sums = np.zeros(-(-size * size // python_kernels.GROUP), np.float32)
    values = np.random.default_rng(0).random(len(sums) * python_kernels.GROUP, np.float32)
    source, target = arena.buffer(values), arena.buffer(sums)

    def result() -> np.ndarray:
        cl.enqueue_copy(arena.queue, sums, target)
        return sums

    return _Launch((arena.queue, values.shape, None, source, target), result)


TWINS: dict[str, tuple[str, Callable[[Arena, int], _Launch]]] = {
    **{
        f"{workload}-{pixel}": (kernel, partial(_image_workload, f"{workload}-{pixel}"))
        for workload, kernel in (("blur3", "blur3"), ("rotate", "rotation"))
        for pixel in ("rgba32f", "rgba8")
    },
    "reduction": ("reduction", _reduction),
}


def _run(kernel: Kernel, launch: _Launch) -> None:
    kernel(*launch.arguments).wait()


def twins(arena: Arena, workload: str, size: int) -> dict[str, Callable[[], None]]:
    """Both versions, after a first launch that shows that they agree in every bit."""
    name, prepare = TWINS[workload]
    python = Program(arena.context, getattr(python_kernels, name), arena.strategy, arena.route)
    kernels = {"python": python.build()[name], "c": arena.program(SOURCE)[name]}
    ours, theirs = launches = [prepare(arena, size) for _ in kernels]
    for kernel, launch in zip(kernels.values(), launches, strict=True):
        _run(kernel, launch)
    if not np.array_equal(ours.result(), theirs.result()) or not ours.result().any():
        raise Error(f"{workload} in Python differs from its OpenCL C")
    # Both are timed on the same memory, since where that lies changes a time by a tenth.
    return {key: partial(_run, kernel, ours) for key, kernel in kernels.items()}


def python_against_c(arena: Arena, size: int, rounds: int) -> Iterator[Figure]:
    for workload in TWINS:
        timings = interleave(twins(arena, workload, size), _ROUNDS_FACTOR * rounds)
        yield f"{workload}: in Python / in OpenCL C", timings.ratio("python", "c")
