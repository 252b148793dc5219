"""Python kernels beside their OpenCL C versions, both through spirkit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyopencl as cl

from spirkit.bench import python_kernels
from spirkit.bench.contenders import Arena, Contender
from spirkit.bench.measure import Figure, interleave
from spirkit.bench.workloads import SOURCE, WORKLOADS
from spirkit.errors import Error
from spirkit.runtime.kernel import Kernel
from spirkit.runtime.program import Program

_ROUNDS_FACTOR = 5
"""The two times are close, and short."""


def _image_workload(name: str, arena: Arena, kernel: Kernel, size: int) -> Contender:
    launch, output = arena.launcher(WORKLOADS[name](size), kernel, arena.spirkit_image)
    return Contender(lambda: launch().wait(), output.get)


def _reduction(arena: Arena, kernel: Kernel, size: int) -> Contender:
    sums = np.zeros(-(-size * size // python_kernels.GROUP), np.float32)
    values = np.random.default_rng(0).random(len(sums) * python_kernels.GROUP, np.float32)
    source, target = arena.buffer(values), arena.buffer(sums)

    def result() -> np.ndarray:
        cl.enqueue_copy(arena.queue, sums, target)
        return sums

    return Contender(lambda: kernel(arena.queue, values.shape, None, source, target).wait(), result)


TWINS: dict[str, tuple[str, Callable[[Arena, Kernel, int], Contender]]] = {
    **{
        f"{workload}-{pixel}": (kernel, partial(_image_workload, f"{workload}-{pixel}"))
        for workload, kernel in (("blur3", "blur3"), ("rotate", "rotation"))
        for pixel in ("rgba32f", "rgba8")
    },
    "reduction": ("reduction", _reduction),
}


def twins(arena: Arena, workload: str, size: int) -> dict[str, Contender]:
    """Both versions, after a first launch that shows that they agree in every bit."""
    name, contender = TWINS[workload]
    python = Program(arena.context, getattr(python_kernels, name), arena.strategy, arena.route)
    programs = {"python": python.build(), "c": arena.program(SOURCE)}
    found = {key: contender(arena, program[name], size) for key, program in programs.items()}
    for each in found.values():
        each.run()
    ours, theirs = (each.result() for each in found.values() if each.result)
    if not np.array_equal(ours, theirs) or not ours.any():
        raise Error(f"{workload} in Python differs from its OpenCL C")
    return found


def python_against_c(arena: Arena, size: int, rounds: int) -> Iterator[Figure]:
    for workload in TWINS:
        runs = {key: each.run for key, each in twins(arena, workload, size).items()}
        ratio = interleave(runs, _ROUNDS_FACTOR * rounds).ratio("python", "c")
        yield f"{workload}: in Python / in OpenCL C", ratio
