"""What a program from OpenCL C costs: to build, as it grows, and where there is nothing to lower."""

from __future__ import annotations

import secrets
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl

from spirkit.bench.contenders import Arena
from spirkit.bench.measure import Figure, Timings, interleave
from spirkit.bench.workloads import picture
from spirkit.runtime.pyopencl.program import Program

_SIDE = 1024
_ON_IMAGES = """kernel void k(read_only image2d_t src, write_only image2d_t dst, int n) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 c = read_imagef(src, at); BODY write_imagef(dst, at, c); }"""
_ON_BUFFERS = """kernel void k(global const float *src, global float *dst, int n) {
    int x = get_global_id(0), y = get_global_id(1), w = get_global_size(0); float c = 0;
    BODY dst[(get_global_id(2) * w + y) * w + x] = c; }"""
_WITHOUT_IMAGES = {
    "three nested loops": """for (int k = 0; k < n; k++) for (int j = -n; j <= n; j++)
        for (int i = -n; i <= n; i++) c += src[clamp(y + j, 0, w - 1) * w + clamp(x + i, k, w - 1)];""",
    "a loop on data": "for (float z = src[y * w + x]; z < 4; z = z * z + 0.26f) c++;",
}


def _chain(count: int) -> str:
    values = ", ".join(f"a{n} = {n}" for n in range(count))
    moves = "".join(f"a{n} = a{n + 1} * 0.5f;" for n in range(count))
    return f"float {values}, a{count} = c.x; while (n--) {{ {moves} a{count} += c.y; }} c += a0;"


def _branches(count: int) -> str:
    step = "if (c.x > {}f) c = c * 0.5f + read_imagef(src, at); else c.x += 0.1f;"
    return "".join(step.format(n / count) for n in range(count))


_GROWING: dict[str, Callable[[int], str]] = {"carried values": _chain, "branches": _branches}


def builds(arena: Arena, rounds: int) -> Iterator[Figure]:
    pixels = picture((_SIDE, _SIDE), "r32f")
    ours, theirs = (
        [make(pixels), make(pixels)] for make in (arena.spirkit_image, arena.driver_image)
    )
    source = _ON_IMAGES.replace("BODY", "")
    warm = {
        "spirkit": partial(_first_launch, arena, Program, source, ours),
        "driver": partial(_first_launch, arena, cl.Program, source, theirs),
    }
    yield (
        "build and first launch, caches warm / PyOpenCL's",
        _warmed(warm, rounds).ratio("spirkit", "driver"),
    )
    for name, body in _GROWING.items():
        seconds = {str(count): [_cold(arena, body(count), ours)] for count in (20, 200)}
        yield f"first launch with 200 {name} / with 20", Timings(seconds).ratio("200", "20")
    buffers = [arena.buffer(pixels.pixels) for _ in range(2)]
    for name, text in _WITHOUT_IMAGES.items():
        source = _ON_BUFFERS.replace("BODY", text)
        runs = {
            side: partial(_launch, arena, _built(arena, kind, source), _SIDE, buffers)
            for side, kind in (("spirkit", Program), ("driver", cl.Program))
        }
        yield (
            f"no images, {name}: driver / spirkit",
            _warmed(runs, rounds).ratio("driver", "spirkit"),
        )


def _warmed(runs: dict[str, Any], rounds: int) -> Timings:
    interleave(runs, 1)
    return interleave(runs, rounds)


def _built(arena: Arena, kind: Any, source: str) -> Any:
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        return kind(arena.context, source).build().k


def _launch(arena: Arena, kernel: Any, side: int, memory: list[Any]) -> None:
    kernel(arena.queue, (side, side), None, *memory, np.int32(2)).wait()


def _first_launch(arena: Arena, kind: Any, source: str, memory: list[Any]) -> None:
    _launch(arena, _built(arena, kind, source), 16, memory)


def _cold(arena: Arena, body: str, images: list[Any]) -> float:
    """Lowering and the driver's build. A new constant keeps every cache out of it."""
    source = _ON_IMAGES.replace("BODY", f"c += {secrets.randbits(24)}.f; {body}")
    kernel, start = _built(arena, Program, source), time.perf_counter()
    _launch(arena, kernel, 16, images)
    return time.perf_counter() - start
