"""What is measured: each workload's arguments, its right answer, and OpenCV's equivalent."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from opaque_types import IMAGE_TYPES, Format, Sampler, reference
from opaque_types.reference import Array

SOURCE = Path(__file__).with_suffix(".cl")
PIXELS = {
    "rgba32f": (np.float32, 4),
    "r32f": (np.float32, 1),
    "rgba8": (np.uint8, 4),
    "r8": (np.uint8, 1),
}
BUFFER = "buffer"
"""The type of a picture that a kernel takes as a buffer."""
Frame = tuple[int, int]
"""A width and a height."""
FRAMES: tuple[Frame, ...] = (1920, 1080), (1280, 720), (3840, 2160)
Expected = Callable[[Array, Array], Array]
"""The colours written at these x and y."""
OpenCV = Callable[[Any, Array], object]
"""Takes the cv2 module and the array to write into."""
EDGE, SMOOTH = Sampler(), Sampler(filter="linear")


@dataclass(frozen=True, eq=False)
class Picture:
    """An image argument, with a last axis for its channels. Any other array is a buffer."""

    pixels: Array
    type: str = "image2d_t"

    @property
    def frame(self) -> Frame:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def format(self) -> Format:
        return Format.default(self.pixels.dtype, self.pixels.shape[-1])

    def read(self, *coordinates: Array, sampler: Sampler = EDGE) -> Array:
        points = np.stack(np.broadcast_arrays(*coordinates), axis=-1)
        return reference.sample(self.pixels, self.format, sampler, points, IMAGE_TYPES[self.type])


@dataclass(frozen=True)
class Case:
    """A launch, by default over every pixel of `output`."""

    kernel: str
    arguments: Sequence[Any]
    output: Picture
    expected: Expected
    opencv: OpenCV | None = None
    source: Path = SOURCE
    global_size: tuple[int, ...] | None = None
    local_size: tuple[int, ...] | None = None


def picture(frame: Frame, pixel: str) -> Picture:
    """Waves with noise on top: neighbours are related, as in a photograph, but never equal."""
    (width, height), (dtype, channels) = frame, PIXELS[pixel]
    y, x, c = np.ogrid[:height, :width, :channels]
    waves = np.sin(x / (61 + 17 * c), dtype=np.float32) * np.cos(
        y / (47 + 29 * c), dtype=np.float32
    )
    noise = np.random.default_rng(0).random((height, width, channels), np.float32)
    values = 0.45 + 0.4 * waves + 0.1 * noise
    return Picture((values * 255 if dtype is np.uint8 else values).astype(dtype))


def blank(like: Picture) -> Picture:
    return Picture(np.zeros_like(like.pixels))


def around(src: Picture, radius: int, x: Array, y: Array) -> Array:
    steps = range(-radius, radius + 1)
    return np.array([src.read(x + dx, y + dy) for dy, dx in product(steps, steps)])


def filtered(source: Picture, weights: Array) -> Expected:
    radius = len(weights) // 2
    return lambda x, y: np.sum(
        [w * source.read(x + i - radius, y + j - radius) for (j, i), w in np.ndenumerate(weights)],
        0,
    )


def _case(
    kernel: str, src: Picture, extra: Sequence[Any], expected: Any, opencv: Any = None
) -> Case:
    output = blank(src)
    return Case(kernel, [src, output, *extra], output, expected, opencv)


def _tone(src: Picture) -> Case:
    lift = 0.1 * (255 if src.pixels.dtype == np.uint8 else 1)
    return _case(
        "tone",
        src,
        [np.float32(0.8), np.float32(0.1)],
        lambda x, y: src.read(x, y) * 0.8 + 0.1,
        lambda cv, out: cv.addWeighted(src.pixels, 0.8, src.pixels, 0, lift, out),
    )


def _blur3(src: Picture) -> Case:
    def opencv(cv: Any, out: Array) -> None:
        cv.blur(src.pixels, (3, 3), out, borderType=cv.BORDER_REPLICATE)

    return _case("blur3", src, [], filtered(src, np.full((3, 3), 1 / 9)), opencv)


def _gauss5(src: Picture) -> Case:
    def opencv(cv: Any, out: Array) -> None:
        cv.GaussianBlur(src.pixels, (5, 5), 0, out, borderType=cv.BORDER_REPLICATE)

    row = np.array([1, 4, 6, 4, 1]) / 16
    return _case("gauss5", src, [], filtered(src, np.outer(row, row)), opencv)


def _convolve(src: Picture) -> Case:
    def opencv(cv: Any, out: Array) -> None:
        cv.filter2D(src.pixels, -1, weights, out, borderType=cv.BORDER_REPLICATE)

    weights = np.random.default_rng(1).random((7, 7), np.float32)
    weights /= weights.sum()
    return _case("convolve", src, [weights, np.int32(3)], filtered(src, weights), opencv)


def _resize(full: Picture) -> Case:
    width, height = full.frame
    src, output = Picture(full.pixels[: height * 3 // 4, : width * 3 // 4].copy()), blank(full)

    def expected(x: Array, y: Array) -> Array:
        u, v = ((each.astype(np.float32) + 0.5) / size for each, size in ((x, width), (y, height)))
        return src.read(u, v, sampler=Sampler(True, filter="linear"))

    def opencv(cv: Any, out: Array) -> None:
        cv.resize(src.pixels, full.frame, out, interpolation=cv.INTER_LINEAR)

    return Case("resize", [src, output], output, expected, opencv)


def _rotate(src: Picture) -> Case:
    middle, cosine, sine = np.array(src.frame, np.float32) / 2, np.float32(0.8), np.float32(0.6)

    def expected(x: Array, y: Array) -> Array:
        dx, dy = np.array([x, y], np.float32) + 0.5 - middle[:, np.newaxis]
        u, v = middle[0] + (cosine * dx - sine * dy), middle[1] + (sine * dx + cosine * dy)
        return src.read(u, v, sampler=SMOOTH)

    def opencv(cv: Any, out: Array) -> None:
        turn, centre = np.array([[cosine, -sine], [sine, cosine]]), middle.astype(float) - 0.5
        matrix, flags = np.c_[turn, centre - turn @ centre], cv.INTER_LINEAR | cv.WARP_INVERSE_MAP
        cv.warpAffine(src.pixels, matrix, src.frame, out, flags, cv.BORDER_REPLICATE)

    return _case("rotation", src, [cosine, sine], expected, opencv)


def _warp(src: Picture) -> Case:
    y, x = np.indices(src.pixels.shape[:2], np.float32)
    u, v = x + 20 * np.sin(y / 50), y + 20 * np.cos(x / 70)
    return _case(
        "warp",
        src,
        [Picture(u[..., None]), Picture(v[..., None])],
        lambda x, y: src.read(u[y, x] + 0.5, v[y, x] + 0.5, sampler=SMOOTH),
        lambda cv, out: cv.remap(src.pixels, u, v, cv.INTER_LINEAR, out, cv.BORDER_REPLICATE),
    )


def _lut3d(src: Picture) -> Case:
    blue, green, red = np.indices((33, 33, 33), np.float32) / 32
    graded = np.stack([red**0.8, (green + red * blue) / 2, blue**1.2, np.ones_like(red)], axis=-1)
    table = Picture(graded, "image3d_t")

    def expected(x: Array, y: Array) -> Array:
        return table.read(*(src.read(x, y)[:, :3] * 32 + 0.5).T, sampler=SMOOTH)

    return _case("lut3d", src, [table], expected)


Workload = Callable[[Frame], Case]


def by_pixel(prefix: str, makers: Mapping[Callable[[Picture], Case], str]) -> dict[str, Workload]:
    """A workload for each function, and each of the pixels that are named beside it."""

    def workload(make: Callable[[Picture], Case], pixel: str) -> Workload:
        return lambda frame: make(picture(frame, pixel))

    return {
        f"{prefix}{make.__name__.lstrip('_')}-{pixel}": workload(make, pixel)
        for make, pixels in makers.items()
        for pixel in pixels.split()
    }


WORKLOADS = by_pixel(
    "",
    {
        _tone: "rgba32f rgba8",
        _blur3: "rgba32f r32f rgba8",
        _gauss5: "r32f rgba8",
        _convolve: "rgba32f r8",
        _resize: "r32f rgba8",
        _rotate: "rgba32f rgba8",
        _warp: "r32f rgba8",
        _lut3d: "rgba8",
    },
)
