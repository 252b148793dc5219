"""FFmpeg's OpenCL filters under the layer, against the bare driver and against its own C filters.

A figure is the processor's time for one more 1080p frame, with its source and its copies.
"""

from __future__ import annotations

import os
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from spirkit.bench.host import Host
from spirkit.bench.measure import Figure, Ratio, Timings, geometric_mean

_SHARPEN = ":".join(f"{plane}m='0 -1 0 -1 5 -1 0 -1 0'" for plane in range(3))
_FILTERS = {
    "unsharp": "",
    "avgblur": "=3",
    "sobel": "",
    "dilation": "",
    "transpose": "",
    "convolution": f"={_SHARPEN}",
}
_ON_THE_DEVICE = "format=yuv420p,hwupload,{},hwdownload,format=yuv420p"
_TONE_MAPPING = (
    "format=p010,setparams=color_trc=smpte2084:color_primaries=bt2020:colorspace=bt2020nc,"
    "hwupload,tonemap_opencl=tonemap=hable:format=nv12,hwdownload,format=nv12"
)


class _Run(NamedTuple):
    side: str
    filters: str
    frames: int
    """After the first one, which is timed apart."""


def ffmpeg(host: Host, rounds: int) -> Iterator[Figure]:
    timings = {}
    for name, options in _FILTERS.items():
        filters = _ON_THE_DEVICE.format(f"{name}_opencl{options}")
        runs = (
            _Run("layer", filters, 200),
            _Run("bare", filters, 10),
            _Run("C", f"format=yuv420p,{name}{options}", 200),
        )
        timings[name] = _per_frame(host, runs, rounds)
    for title, pair in (
        ("the bare driver's time / the layer's", ("bare", "layer")),
        ("the layer's time / its C filter's", ("layer", "C")),
    ):
        ratios = {name: each.ratio(*pair) for name, each in timings.items()}
        yield from ((f"FFmpeg's {name}: {title}", ratio) for name, ratio in ratios.items())
        yield f"FFmpeg's geometric mean: {title}", Ratio.of([geometric_mean(ratios.values()) or 0])
    tone = _per_frame(
        host, (_Run("layer", _TONE_MAPPING, 20), _Run("bare", _TONE_MAPPING, 3)), rounds
    )
    yield "FFmpeg's tonemap: the bare driver's time / the layer's", tone.ratio("bare", "layer")


def _per_frame(host: Host, runs: tuple[_Run, ...], rounds: int) -> Timings:
    seconds: dict[str, list[float]] = {}
    for run in runs:
        _seconds(host, run, 1)  # It fills the caches.
        first = statistics.median(_seconds(host, run, 1) for _ in range(rounds))
        totals = (_seconds(host, run, 1 + run.frames) for _ in range(rounds))
        seconds[run.side] = [(each - first) / run.frames for each in totals]
    return Timings(seconds)


def _seconds(host: Host, run: _Run, frames: int) -> float:
    device = "opencl=o:.{1},platform_name={0}".format(*host.device)
    command = [
        *("ffmpeg", "-nostdin", "-v", "error"),
        *("-init_hw_device", device, "-filter_hw_device", "o") * (run.side != "C"),
        *("-f", "lavfi", "-i", "testsrc2=1920x1080", "-vf", run.filters),
        *("-frames:v", str(frames), "-f", "null", "-"),
    ]
    before = os.times()
    host.run(run.side, command)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
