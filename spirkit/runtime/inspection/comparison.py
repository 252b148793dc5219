"""One launch under every strategy on every device."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.lib.recfunctions import structured_to_unstructured

from opaque_types import Sampler, reference
from opaque_types.reference import Array
from spirkit.errors import ArgumentError, Error
from spirkit.runtime.device import discovery
from spirkit.runtime.images.image import Image, as_plane
from spirkit.runtime.inspection.copies import Copies
from spirkit.runtime.inspection.subject import built, rebuilt
from spirkit.runtime.launching.geometry import Geometry
from spirkit.runtime.launching.variant import Variant
from spirkit.runtime.pyopencl.checking import Checking
from spirkit.runtime.pyopencl.launcher import Launcher
from spirkit.strategies import registry
from spirkit.strategies.strategy import Strategy

ROUNDS = 5
_PICTURE_SIDE = 128
HEADINGS = ("Device", "Strategy", "Time", "Largest difference")
_context_on = cache(discovery.create_context)


@dataclass
class Run:
    device: cl.Device
    strategy: str
    seconds: float | None = None
    difference: float | None = None
    """The largest difference from the launch as given, in any argument that the kernel writes."""
    error: str | None = None
    """Why the launch did not run."""
    where: Array | None = field(default=None, repr=False, compare=False)
    """A small picture of the differences, from 0 to 1, if an image has any."""

    def cells(self) -> list[str]:
        """The run's row under `HEADINGS`."""
        names = [f"{self.device.name.strip()} ({self.device.platform.name})", self.strategy]
        if self.seconds is None:
            return [*names, "", f"did not run: {self.error}"]
        return [*names, f"{self.seconds * 1000:.2f} ms", f"{self.difference:.3g}"]


def compare(
    kernel: Any,
    queue: cl.CommandQueue,
    global_size: Sequence[int],
    local_size: Sequence[int] | None,
    *args: Any,
    global_offset: Sequence[int] | None = None,
    strategies: Sequence[str | Strategy] | None = None,
    devices: Sequence[cl.Device] | None = None,
) -> Comparison:
    """Time this launch under each strategy on each device, and hold its results against each other.

    Differences are from the launch as given. It runs on copies, so the arguments stay as they are.
    That launch is checked first, and its mistakes are raised.
    """
    given = built(kernel, queue)
    _, sizes, values, _ = given.checked(queue, global_size, local_size, args, global_offset)
    chosen = _listed("strategies", strategies, str | Strategy, registry.working_names)
    named = [(each, getattr(registry.find_or_auto(each), "name", "auto")) for each in chosen]
    trial = _Trial(given, queue, sizes, Copies(queue, given.signature, args, values))
    runs = Comparison()
    for device in _listed("devices", devices, cl.Device, discovery.devices):
        for strategy, name in named:
            runs.append(Run(device, name))
            try:
                trial.measure(runs[-1], strategy)
            except (Error, cl.Error) as error:
                runs[-1].error = str(error)
    return runs


def _listed(name: str, given: Any, kind: Any, every: Callable[[], Any]) -> list[Any]:
    if given is None:
        return list(every())
    items = [given] if isinstance(given, kind) else given
    if not isinstance(items, Sequence) or not all(isinstance(each, kind) for each in items):
        raise ArgumentError(f"`{name}` takes a list of them, not {given!r}")
    return list(items)


class _Trial:
    def __init__(
        self, kernel: Launcher, queue: cl.CommandQueue, sizes: Geometry, copies: Copies
    ) -> None:
        self.kernel, self.queue, self.sizes, self.copies = kernel, queue, sizes, copies
        # A build of its own, as the given one keeps its program-scope variables.
        own = rebuilt(kernel, queue.context, kernel.executable.build.strategy or "auto")
        self.check(own, queue)
        arguments = copies.upload(queue)
        self.launch(own, queue, arguments)
        self.reads_anywhere = any(map(self._lacks_addressing, own.executable.variants))
        """Whether a driver's image could be read outside its memory, which spirkit's never are."""
        self.baseline = copies.results(queue, arguments)

    def check(self, kernel: Launcher, queue: cl.CommandQueue) -> None:
        (size, local, offset), arguments = self.sizes, self.copies.upload(queue)
        Checking(kernel.executable, True).launch(
            kernel, queue, size, local, arguments, offset, None
        )

    def _lacks_addressing(self, variant: Variant) -> bool:
        samplers = [*self.copies.originals, *(each.sampler for each in variant.plan.accesses)]
        return any(isinstance(each, Sampler) and each.addressing == "none" for each in samplers)

    def launch(self, kernel: Launcher, queue: cl.CommandQueue, arguments: list[Any]) -> float:
        """Launches the kernel, and returns the seconds that it took."""
        size, local, offset = self.sizes
        start = time.perf_counter()
        kernel.launch(queue, size, local, arguments, offset, None).wait()
        return time.perf_counter() - start

    def measure(self, run: Run, strategy: str | Strategy) -> None:
        is_own = run.device == self.queue.device
        queue = self.queue if is_own else cl.CommandQueue(_context_on(run.device))
        kernel, arguments = rebuilt(self.kernel, queue.context, strategy), self.copies.upload(queue)
        if self.reads_anywhere and not getattr(kernel.executable.build.strategy, "images", None):
            self.check(kernel, queue)
        self.launch(kernel, queue, arguments)
        results, times = self.copies.results(queue, arguments), []
        for _ in range(ROUNDS):
            self.copies.restore(queue, arguments)
            times.append(self.launch(kernel, queue, arguments))
        differences = list(self.differences(results))
        run.seconds = statistics.median(times)
        run.difference = max((float(each.max()) for each, _ in differences), default=0.0)
        planes = [as_plane(each, image) for each, image in differences if isinstance(image, Image)]
        if planes and (worst := max(planes, key=np.max)).any():
            run.where = _difference_picture(worst)

    def differences(self, results: dict[str, Array]) -> Iterator[tuple[Array, Any]]:
        """For each written argument, the distances from the baseline and the argument itself."""
        for name, index in self.copies.written.items():
            original, pair = self.copies.originals[index], [results[name], self.baseline[name]]
            if isinstance(original, Image):
                format = original.format
                pair = [
                    reference.decode(each.reshape(-1, format.elements), format) for each in pair
                ]
                yield _distance(*pair).max(axis=-1), original
            else:
                yield _distance(*map(_as_numbers, pair)), original


def _as_numbers(array: Array) -> Array:
    if array.dtype.names:
        return structured_to_unstructured(array)
    return array if array.dtype.kind in "biufc" else array.view(np.uint8)


def _distance(one: Array, other: Array) -> Array:
    """The distance of each pair of elements. Two NaNs agree, and one alone is infinitely far."""
    with np.errstate(all="ignore"):
        if one.dtype.kind in "iu":  # As floats, neighbouring large integers would be equal.
            return (np.maximum(one, other) - np.minimum(one, other)).astype(f"u{one.itemsize}")
        gap = np.nan_to_num(np.abs(one * 1.0 - other), nan=np.inf, posinf=np.inf)
        return np.where((one == other) | (np.isnan(one) & np.isnan(other)), 0, gap)


def _difference_picture(plane: Array) -> Array:
    """Each pixel shows the worst of those that it covers, so that a single wrong one is seen."""
    step = -(-max(plane.shape[:2]) // _PICTURE_SIDE)
    for axis in range(2):
        plane = np.maximum.reduceat(plane, range(0, plane.shape[axis], step), axis)
    return np.asarray(plane / (plane[np.isfinite(plane)].max(initial=0) or 1))


class Comparison(list[Run]):
    def __repr__(self) -> str:
        rows = [HEADINGS, *(run.cells() for run in self)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        from spirkit.display import results  # Only a notebook waits for Pygments.

        runs = [(run.cells(), run.where) for run in self]
        return results.comparison_html(HEADINGS, runs, ROUNDS)
