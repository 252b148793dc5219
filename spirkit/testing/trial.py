"""One case at one size: what the device gives, beside what the reference does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from opaque_types import IMAGE_TYPES, Sampler, reference
from opaque_types.formats import FIRST_ORDER_CODE, FIRST_TYPE_CODE
from opaque_types.reference import Array
from spirkit.errors import UnsupportedError
from spirkit.runtime.images.image import Image
from spirkit.runtime.images.storage import buffer_of
from spirkit.runtime.pyopencl.program import Program
from spirkit.strategies.strategy import Strategy
from spirkit.testing import data, kernels
from spirkit.testing.cases import Case

TOLERANCE = 1e-5
_USUAL_WEIGHT_BITS = 8
"""For a GPU's own linear filter, for which the specification sets no bound."""

_READING, _WRITING = ("fetch", "upload", "offset"), ("store", "download", "offset")
_SAMPLING = ("sample", "pack", "test", *_READING)
_NOWHERE = np.zeros((1, 0))


class Comparison(NamedTuple):
    operation: str
    hooks: tuple[str, ...]
    """Those of a plugin that it depends on, the likeliest first."""
    coordinates: Array
    expected: Array
    actual: Array
    tolerance: float = 0
    sampler: Sampler | None = None

    def wrong_rows(self) -> Array:
        return np.flatnonzero(~(np.abs(self.actual - self.expected) <= self.tolerance).all(axis=-1))


class Trial:
    """Each method that yields comparisons runs a kernel."""

    def __init__(
        self,
        queue: cl.CommandQueue,
        program: Program,
        strategy: Strategy,
        case: Case,
        sizes: Sequence[int],
    ) -> None:
        self.queue, self.program, self.case, self.sizes = queue, program, case, sizes
        self.type, self.format = IMAGE_TYPES[case.type], case.format
        self.random = np.random.default_rng(case.format.packed + case.sampler.packed)
        self.texels = data.texels(self.format, sizes, self.random)
        self.inside = data.every_position(sizes)
        self.channels = slice(1 if self.type.depth else 4)
        is_gpus = strategy.images is None and queue.device.type & cl.device_type.GPU
        bits = _USUAL_WEIGHT_BITS if is_gpus else strategy.images and strategy.images.weight_bits
        self.tolerance = (
            2.0 ** (2 - bits) if bits and case.sampler.filter == "linear" else TOLERANCE
        )

    def image(self, texels: Array) -> Image:
        return Image.from_array(self.queue, texels, self.case.type, self.format)

    def launch(self, kernel: str, count: int, *arguments: Any) -> list[Array]:
        """Arrays travel as buffers, and come back in order."""
        arrays = {
            i: np.array(a, order="C") for i, a in enumerate(arguments) if isinstance(a, np.ndarray)
        }
        buffers = {i: buffer_of(self.queue.context, a) for i, a in arrays.items()}
        passed = (buffers.get(index, argument) for index, argument in enumerate(arguments))
        self.program[kernel](self.queue, (count,), None, *passed)
        for index, array in arrays.items():
            cl.enqueue_copy(self.queue, array, buffers[index])
        return list(arrays.values())

    def reads(
        self, operation: str, sampler: Sampler | None, at: Array, actual: Array
    ) -> Comparison:
        expected = reference.sample(self.texels, self.format, sampler, at, self.type)
        hooks, part = _SAMPLING if sampler else _READING, self.channels
        tolerance = self.tolerance if sampler and sampler.filter == "linear" else TOLERANCE
        return Comparison(
            operation, hooks, at, expected[:, part], actual[:, part], tolerance, sampler
        )

    def writes(
        self, operation: str, hooks: tuple[str, ...], colours: Array, texels: Array
    ) -> Comparison:
        """`colours` are for all the texels, in their order."""
        stored = (reference.encode(colours, self.format), texels.reshape(len(colours), -1))
        expected, actual = (reference.decode(each, self.format) for each in stored)
        return Comparison(
            operation, hooks, data.every_position(texels.shape[-2::-1]), expected, actual
        )

    def keeps(self, operation: str, expected: Array, actual: Array) -> Comparison:
        at, hooks = data.every_position(expected.shape[-2::-1]), ("upload", "download", "offset")
        wanted, got = (each.reshape(len(at), -1).astype(float) for each in (expected, actual))
        return Comparison(operation, hooks, at, wanted, got)

    def probe(self) -> Iterator[Comparison]:
        sampler, count = self.case.sampler, len(self.inside)
        points = data.points(self.type, self.sizes, sampler, count, self.random)
        places = data.places(self.sizes, sampler, count, self.random)
        written = data.colours(self.format, count, self.random)
        src, dst = self.image(self.texels), self.image(self.texels)
        *_, read, facts, _ = self.launch(
            "probe",
            count,
            src,
            sampler,
            *(_as_vectors(each) for each in (points, places, self.inside)),
            np.zeros((count, len(kernels.READS), 4), written.dtype),
            np.zeros(2 + self.type.axes, np.int32),
            dst,
            written,
        )
        codes = self.format.order.code - FIRST_ORDER_CODE, self.format.type.code - FIRST_TYPE_CODE
        expected = np.array([[*codes, *self.sizes]])
        yield Comparison(
            "querying order, type and size", ("query",), _NOWHERE, expected, facts[None]
        )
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
        yield self.keeps("an upload and a download", self.texels, src.get())
        yield self.writes("a write", _WRITING, written, dst.get())

    def update(self) -> Iterator[Comparison]:
        image, count = self.image(self.texels), len(self.inside)
        written = data.colours(self.format, count, self.random)
        try:
            _, read, _ = self.launch(
                "update", count, image, _as_vectors(self.inside), written * 0, written
            )
        except UnsupportedError:
            return  # Read-write images are optional for a driver.
        yield self.reads("a read of a read_write image", None, self.inside, read)
        yield self.writes("a write to a read_write image", _WRITING, written, image.get())

    def shift(self) -> Iterator[Comparison]:
        """It also writes only some texels, and has to leave the others alone."""
        dst, at = self.image(self.texels), self.inside
        self.program.shift(self.queue, self.sizes, None, self.image(self.texels), dst)
        is_written = at[:, :1] % kernels.GAP != 0
        expected = reference.sample(self.texels, self.format, None, at + is_written * kernels.SHIFT)
        yield self.writes(
            "a shifted copy", ("fetch", "store", "sample", "offset"), expected, dst.get()
        )

    def regions(self) -> Iterator[Comparison]:
        """As the layer reads and writes them."""
        image = self.image(self.texels)
        blank = np.zeros((1, 4), data.colours(self.format, 1, self.random).dtype)
        self.launch("peek", 1, image, blank)
        region = tuple(slice(size // 3, size - size // 5) for size in self.sizes[::-1])
        yield self.keeps("a download of a region", self.texels[region], image.get(region))
        expected = self.texels.copy()
        expected[region] = data.texels(self.format, expected[region].shape[-2::-1], self.random)
        image.set(expected[region], region)
        yield self.keeps("an upload of a region", expected, image.get())

    def levels(self) -> Iterator[Comparison]:
        type, sampler, count = (
            self.type,
            self.case.sampler,
            max(self.sizes[: self.type.dimensions]).bit_length(),
        )
        sizes = [type.sizes_at(level, self.sizes) for level in range(count)]
        levels = [data.texels(self.format, each, self.random) for each in sizes]
        inside = np.vstack(
            [
                np.insert(_as_vectors(data.every_position(each))[:, :3], 3, level, 1)
                for level, each in enumerate(sizes)
            ]
        )
        points, lods = data.points_in_levels(type, sizes, len(inside), self.random)
        gradients = data.gradients(self.sizes[: type.dimensions], lods, self.random)
        written = data.colours(self.format, len(inside), self.random)
        src, dst = (
            Image.from_levels(self.queue, levels, self.case.type, self.format) for _ in range(2)
        )
        *_, read, facts, _ = self.launch(
            "levels",
            len(inside),
            *(src, sampler, _as_vectors(points), lods, *map(_as_vectors, gradients), inside),
            np.zeros((len(inside), 2, 4), written.dtype),
            np.zeros(1 + type.axes, np.int32),
            dst,
            written,
        )
        expected = np.array([[count, *sizes[-1]]])
        yield Comparison(
            "querying the levels and the last one's size",
            ("query", "level"),
            _NOWHERE,
            expected,
            facts[None],
        )
        hooks, at, part = (
            ("level", "room", *_SAMPLING),
            np.column_stack([points, lods]),
            self.channels,
        )
        asked = {
            "by level": lods,
            "by gradients": reference.level_of_detail(self.sizes[: type.dimensions], *gradients),
        }
        for way, (name, lod) in enumerate(asked.items()):
            colours = reference.sample_levels(levels, self.format, sampler, points, lod, type)
            yield Comparison(
                f"a read {name}", hooks, at, colours[:, part], read[:, way, part], self.tolerance
            )
        for level in range(count):
            colours = written[inside[:, 3] == level]
            yield self.writes(
                f"a write to level {level}",
                ("level", "room", *_WRITING),
                colours,
                dst.get(level=level),
            )


def _as_vectors(coordinates: Array) -> Array:
    padded = np.pad(coordinates, ((0, 0), (0, 4 - coordinates.shape[1])))
    return padded.astype(np.float32 if coordinates.dtype.kind == "f" else np.int32)
