"""Builds, checks and times the entrants of a trial. It runs in the worker's process."""

from __future__ import annotations

import sys
import time
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from spirkit.engine.code import Code
from spirkit.engine.device import Device
from spirkit.engine.trials.effects import Effects, agree
from spirkit.engine.trials.sample import Given, Local, Memory, Sample
from spirkit.engine.trials.standing import Default, Entrant
from spirkit.engine.trials.worker import Built, Failed
from spirkit.plan.schedule import Widening
from spirkit.runtime.device import adapter
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.device.discovery import devices
from spirkit.runtime.images.image import Image
from spirkit.runtime.launching.choice import drivers_variant
from spirkit.runtime.launching.executable import Executable
from spirkit.runtime.launching.geometry import Geometry
from spirkit.runtime.launching.variant import Binder, Variant

_Bytes = NDArray[np.uint8]
_FEWEST_ROUNDS, _MOST_ROUNDS, _ENOUGH_SECONDS = 3, 25, 0.1
_CLEAR_RATIO = 1.6
"""One round is enough for long launches that differ by so much."""
_processor_time = time.perf_counter if sys.platform == "win32" else time.process_time
"""Windows counts the processor's time in steps of 16 ms."""
_LAUNCH_SECONDS = 2e-6
"""What a face takes to launch a lowered kernel, beyond the driver's own time."""


@cache
def _queue_on(name: str, vendor: str) -> tuple[cl.Context, cl.CommandQueue]:
    """Two drivers may give one processor the same name."""
    for each in devices():
        target = describe_device(each).target
        if (target.name, target.vendor) == (name, vendor):
            context = cl.Context([each])
            return context, cl.CommandQueue(context)
    raise Failed(f"spirkit's own Python does not find the device {name}")


class _Place:
    """A buffer or an image of the sample's."""

    def __init__(self, queue: cl.CommandQueue, memory: Memory) -> None:
        self.queue, self.before = queue, np.frombuffer(memory.contents, np.uint8)
        self.held: Any
        if memory.image:
            type, format, sizes = memory.image
            shape = (*sizes[::-1], format.elements)
            self.held = Image(queue, shape, format.type.dtype, type.name, format)
        else:
            self.held = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, len(self.before))
        self.restore()

    def restore(self) -> None:
        if isinstance(self.held, Image):
            self.held.set(self.before.view(self.held.dtype).reshape(self.held.shape))
        else:
            cl.enqueue_copy(self.queue, self.held, self.before)

    def read(self) -> _Bytes:
        if isinstance(self.held, Image):
            return self.held.get().reshape(-1).view(np.uint8)
        contents = np.empty_like(self.before)
        cl.enqueue_copy(self.queue, contents, self.held)
        return contents


class _Runnable(NamedTuple):
    variant: Variant
    binder: Binder
    values: list[Any]
    places: list[_Place]


class Bench:
    """`Worker.call` names its public methods."""

    def load(self, sample: Sample, effects: Effects) -> None:
        """Runs the first choice, whose results the others have to give."""
        build, self.sample, self.effects = sample.build, sample, effects
        self.device: Device = build.devices[sample.device]
        context, self.queue = _queue_on(self.device.target.name, self.device.target.vendor)
        self.executable = Executable(context, build.module, build.strategy, build.settings)
        self.sizes = Geometry(*sample.sizes)
        self._built: dict[Entrant, _Runnable] = {}
        self._have_run: set[Variant] = set()
        self._places: dict[tuple[int, bool], _Place] = {}
        """By position, and by whether they are images of the driver's."""
        first = Default.DRIVERS if sample.is_the_drivers else Default.FIRST
        self.build(first)
        self._launch(self._built[first])
        after = ((n, place, place.read()) for n, place in enumerate(self._built[first].places))
        self.expected = {n: got for n, place, got in after if not np.array_equal(got, place.before)}
        """The contents of each memory that the launch changes."""

    def unload(self) -> None:
        vars(self).clear()

    def build(self, entrant: Entrant) -> Built:
        others = {name: each.variant.code for name, each in self._built.items() if name != entrant}
        if entrant not in self._built:
            variant = self._variant(entrant)
            places = [self._place(*each, variant) for each in enumerate(self.sample.memories)]
            values = [_value(each, places) for each in self.sample.arguments]
            self._built[entrant] = _Runnable(variant, Binder(variant, values), values, places)
        variant = self._built[entrant].variant
        launch, wants_lanes = (
            variant.plan.launch,
            isinstance(entrant, Widening) and entrant.lanes > 1,
        )
        why_narrow = launch.why_narrow.reason if launch.why_narrow and wants_lanes else ""
        twin = next((name for name, code in others.items() if code == variant.code), None)
        return Built(twin, why_narrow, launch.is_scattered)

    def agrees(self, entrant: Entrant) -> bool:
        runnable = self._built[entrant]
        self._restore(runnable)
        self._launch(runnable)
        results = [
            agree(self.expected.get(n, place.before), place.read(), self._types_in(n))
            for n, place in enumerate(runnable.places)
        ]
        for place in () if all(results) else runnable.places:
            place.restore()
        return all(results)

    def gains(self, entrant: Entrant, other: Entrant) -> tuple[float, float]:
        """The other's time over this one's, by the clock and in the processor's time."""
        times: list[list[tuple[float, float]]] = []
        pair, began = (self._built[other], self._built[entrant]), time.perf_counter()
        for each in (
            each for each in pair if each.variant not in self._have_run
        ):  # PoCL builds at a launch.
            self._restore(each)
            self._launch(each)
        while len(times) < _MOST_ROUNDS:
            times.append([self._timed(each) for each in pair])
            theirs, ours = np.min(times, axis=0)
            by_clock, by_processor = gains = theirs / ours
            is_clear = min(gains) > _CLEAR_RATIO or max(gains) < 1 / _CLEAR_RATIO
            has_enough = is_clear or len(times) >= _FEWEST_ROUNDS
            if has_enough and time.perf_counter() - began > _ENOUGH_SECONDS:
                break
        return float(by_clock), float(by_processor)

    def binary(self, entrant: Entrant) -> tuple[Code, bytes]:
        self.build(entrant)
        code, device = self._built[entrant].variant.code, self.queue.device
        return code, adapter.binary_of(self.executable.program_of(code, device), device)

    def _variant(self, entrant: Entrant) -> Variant:
        sample, executable, device = self.sample, self.executable, self.queue.device
        if entrant is Default.DRIVERS and sample.drivers_code:
            return executable.as_the_driver_has_it(sample.drivers_code, device)
        if entrant is Default.DRIVERS:
            return drivers_variant(executable, sample.kernel, device, sample.key)
        key = replace(sample.key, widening=entrant if isinstance(entrant, Widening) else None)
        return executable.variant(
            sample.kernel, device, sample.build.first_choice(self.device), key
        )

    def _place(self, position: int, memory: Memory, variant: Variant) -> _Place:
        key = position, bool(memory.image) and variant.layout is None
        if key not in self._places:
            self._places[key] = _Place(self.queue, memory)
        return self._places[key]

    def _types_in(self, position: int) -> set[str]:
        """Those whose numbers may differ by rounding."""
        if self.effects.is_exact:
            return set()
        if image := self.sample.memories[position].image:
            return {image[1].type.dtype.str}
        pairs = zip(self.sample.arguments, self.effects.stored, strict=False)
        return {each for given, types in pairs if given == position for each in types}

    def _restore(self, runnable: _Runnable) -> None:
        for position in self.expected:
            runnable.places[position].restore()

    def _launch(self, runnable: _Runnable) -> None:
        runnable.binder.enqueue(
            self.queue, self.sizes, runnable.values, runnable.values, None
        ).wait()
        self._have_run.add(runnable.variant)

    def _timed(self, runnable: _Runnable) -> tuple[float, float]:
        """The kernel still has its arguments, so Python's time to set them does not count."""
        self._restore(runnable)
        variant = runnable.variant
        size, local, offset = variant.launch_for(self.sizes)
        added = 0 if variant.is_as_written else _LAUNCH_SECONDS
        clock, processor = time.perf_counter(), _processor_time()
        cl.enqueue_nd_range_kernel(self.queue, variant.kernel, size, local, offset).wait()
        return time.perf_counter() - clock + added, _processor_time() - processor + added


def _value(given: Given, places: list[_Place]) -> Any:
    if isinstance(given, Local):
        return cl.LocalMemory(given.size)
    return places[given].held if isinstance(given, int) else given
