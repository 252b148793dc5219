"""Runs one case and compares it with the reference."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from opaque_types import IMAGE_TYPES, reference
from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from opaque_types.reference import Array
from spirkit.errors import UnsupportedError
from spirkit.runtime.image import Image
from spirkit.runtime.program import Program
from spirkit.runtime.storage import buffer_of
from spirkit.strategies.strategy import Strategy
from spirkit.testing import data, kernels
from spirkit.testing.cases import Case
from spirkit.testing.report import Failure, Refusal

TOLERANCE = 1e-5
HARDWARE_TOLERANCE = 2.0**-6
"""For a GPU's own linear filter: the specification sets no bound, and 8-bit weights are usual."""

_SIZES = (19, 10, 3)
"""Unequal, not powers of two, and more than two tiles wide."""
_SMALLER_SIZES = ((1, 1, 1), (2, 1, 1), (2, 2, 2), (3, 2, 2), (5, 4, 3), (9, 9, 3))
_WIDE_SIZES = (53, 10)


class _Comparison(NamedTuple):
    operation: str
    coordinates: Array
    expected: Array
    actual: Array
    tolerance: float = 0


class Checker:
    def __init__(self, context: cl.Context, strategy: Strategy, route: str) -> None:
        self.queue = cl.CommandQueue(context)
        self.strategy, self.route = strategy, route
        self.program = cache(self._program)

    def _program(self, type: str, integer: bool, specialize: bool) -> Program:
        module = kernels.probes(type, integer)
        return Program(
            self.queue.context, module, self.strategy, self.route, specialize=specialize
        ).build()

    def check(self, case: Case) -> Failure | Refusal | None:
        """A failure is given on the smallest image that shows it."""
        axes = IMAGE_TYPES[case.type].axes
        try:
            if failure := self._first_failure(case, _SIZES[:axes]):
                smaller = (self._first_failure(case, sizes[:axes]) for sizes in _SMALLER_SIZES)
                return next(filter(None, smaller), failure)
        except UnsupportedError as refusal:
            return Refusal(str(refusal))
        return None

    def _first_failure(self, case: Case, sizes: Sequence[int]) -> Failure | None:
        try:
            for operation, coordinates, expected, actual, tolerance in _Trial(self, case, sizes):
                wrong = np.flatnonzero(~(np.abs(actual - expected) <= tolerance).all(axis=-1))
                if wrong.size:
                    row = wrong[np.abs(coordinates[wrong]).sum(axis=-1).argmin()]
                    at, *values = (
                        tuple(each[row].tolist()) for each in (coordinates, expected, actual)
                    )
                    return Failure(case, tuple(sizes), operation, at, *values)
        except UnsupportedError:
            raise
        except Exception as error:  # A strategy is somebody else's code.
            return Failure(case, tuple(sizes), f"it raised {type(error).__name__}: {error}")
        return None


class _Trial:
    """One case at one size. Iterating runs it."""

    def __init__(self, checker: Checker, case: Case, sizes: Sequence[int]) -> None:
        self.queue, self.case, self.sizes = checker.queue, case, sizes
        self.type, self.format = IMAGE_TYPES[case.type], case.format
        self.program = checker.program(case.type, case.format.type.integer, case.specialized)
        self.random = np.random.default_rng(case.format.packed + case.sampler.packed)
        self.texels = data.texels(self.format, sizes, self.random)
        self.inside = data.every_position(sizes)
        self.written = data.colours(self.format, len(self.inside), self.random)
        self.channels = slice(1 if self.type.depth else 4)
        in_hardware = (
            checker.strategy.images is None and self.queue.device.type & cl.device_type.GPU
        )
        self.tolerance = (
            HARDWARE_TOLERANCE if in_hardware and case.sampler.filter == "linear" else TOLERANCE
        )

    def __iter__(self) -> Iterator[_Comparison]:
        yield from self.probe()
        # Neither depends on the sampler. Specialised, each is a build, so only 2D has them.
        is_plain = self.case.type == "image2d_t"
        if self.case.sampler == kernels.LITERAL or (is_plain and self.case.specialized):
            yield from self.update()
            if is_plain and self.case.specialized and self.sizes == _SIZES[:2]:
                yield from self.shift()

    def image(self, texels: Array) -> Image:
        return Image.from_array(self.queue, texels, self.case.type, self.format)

    def launch(self, kernel: str, *arguments: Any) -> list[Array]:
        """Arrays travel as buffers, and come back in order."""
        arrays = {
            i: np.array(a, order="C") for i, a in enumerate(arguments) if isinstance(a, np.ndarray)
        }
        buffers = {i: buffer_of(self.queue.context, a) for i, a in arrays.items()}
        passed = (buffers.get(index, argument) for index, argument in enumerate(arguments))
        self.program[kernel](self.queue, (len(self.inside),), None, *passed)
        for index, array in arrays.items():
            cl.enqueue_copy(self.queue, array, buffers[index])
        return list(arrays.values())

    def reads(self, operation: str, sampler: Any, at: Array, actual: Array) -> _Comparison:
        expected = reference.sample(self.texels, self.format, sampler, at, self.type)
        part = self.channels
        return _Comparison(operation, at, expected[:, part], actual[:, part], self.tolerance)

    def writes(self, operation: str, at: Array, colours: Array, image: Image) -> _Comparison:
        stored = (reference.encode(colours, self.format), image.get().reshape(len(at), -1))
        expected, actual = (reference.decode(each, self.format) for each in stored)
        return _Comparison(operation, at, expected, actual)

    def probe(self) -> Iterator[_Comparison]:
        sampler, count = self.case.sampler, len(self.inside)
        points = data.points(self.type, self.sizes, sampler, count, self.random)
        places = data.places(self.sizes, sampler, count, self.random)
        dst = self.image(self.texels)
        *_, read, facts, _ = self.launch(
            "probe",
            self.image(self.texels),
            sampler,
            *(_as_vectors(each) for each in (points, places, self.inside)),
            np.zeros((count, len(kernels.READS), 4), self.written.dtype),
            np.zeros(2 + self.type.axes, np.int32),
            dst,
            self.written,
        )
        codes = self.format.order.code - FIRST_ORDER_CODE, self.format.type.code - FIRST_TYPE_CODE
        expected = np.array([[*codes, *self.sizes]])
        yield _Comparison("querying order, type and size", np.zeros((1, 0)), expected, facts[None])
        ways = [
            (sampler, points),
            (sampler, places),
            (kernels.LITERAL, points),
            (None, self.inside),
        ]
        for way, (through, at) in reversed(list(enumerate(ways))):
            is_defined = at is not places or data.takes_integers(sampler)
            if through is None or (is_defined and self.type.dim != "Buffer"):
                yield self.reads(f"a read with {kernels.READS[way]}", through, at, read[:, way])
        yield self.writes("a write", self.inside, self.written, dst)

    def update(self) -> Iterator[_Comparison]:
        image, blank = self.image(self.texels), np.zeros_like(self.written)
        try:
            _, read, _ = self.launch("update", image, _as_vectors(self.inside), blank, self.written)
        except UnsupportedError:
            return  # Read-write images are optional for a driver.
        yield self.reads("a read of a read_write image", None, self.inside, read)
        yield self.writes("a write to a read_write image", self.inside, self.written, image)

    def shift(self) -> Iterator[_Comparison]:
        texels, at = (
            data.texels(self.format, _WIDE_SIZES, self.random),
            data.every_position(_WIDE_SIZES),
        )
        dst = self.image(np.zeros_like(texels))
        self.program.shift(self.queue, _WIDE_SIZES, None, self.image(texels), dst)
        expected = reference.sample(texels, self.format, None, at + kernels.SHIFT)
        yield self.writes(f"a shifted copy of an image of size {_WIDE_SIZES}", at, expected, dst)


def _as_vectors(coordinates: Array) -> Array:
    padded = np.pad(coordinates, ((0, 0), (0, 4 - coordinates.shape[1])))
    return padded.astype(np.float32 if coordinates.dtype.kind == "f" else np.int32)
