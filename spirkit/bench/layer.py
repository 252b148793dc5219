"""Unchanged programs under `spirkit exec`, against the same ones on the bare driver."""

from __future__ import annotations

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from operator import sub
from pathlib import Path

import pyopencl as cl

from spirkit.bench.measure import Figure, Ratio, Timings, geometric_mean, interleave
from spirkit.errors import Error
from spirkit.layer.environment import without_pip_runtime
from spirkit.runtime.device import adapter, loader
from spirkit.runtime.device.targets import device_target

_EXEC = (sys.executable, "-m", "spirkit", "exec", "--")
_FILTERS = {
    "unsharp": "",
    "avgblur": "=3",
    "sobel": "",
    "dilation": "",
    "transpose": "",
    "convolution": "=0m='0 -1 0 -1 5 -1 0 -1 0'",
}
_FRAMES = {"bare": 50, "layer": 400}
"""After the first one, which is timed apart."""
_STARTS = 10
"""In each round, since a start is short."""


def under_the_layer(device: cl.Device, rounds: int) -> Iterator[Figure]:
    host = _Host(device)
    if shutil.which("ffmpeg"):
        yield from _ffmpeg(host, rounds)
    with tempfile.TemporaryDirectory() as folder:
        yield from _costs(host, Path(folder), rounds)


def _costs(host: _Host, folder: Path, rounds: int) -> Iterator[Figure]:
    script = Path(__file__).with_name("layer_host.py")

    def both(wanted: str) -> list[dict[str, float]]:
        command = [sys.executable, "-P", str(script), adapter.EXTENSION, *host.device]
        return [
            json.loads(host.run(side, [*command, str(folder / side), wanted])) for side in _FRAMES
        ]

    both("first")  # It fills the caches.
    starts = [both("first") for _ in range(_STARTS * rounds)]
    seconds = interleave({side: partial(host.run, side, ["true"]) for side in _FRAMES}, len(starts))
    added = map(sub, seconds.seconds["layer"], seconds.seconds["bare"])
    yield "ms that the command `spirkit exec` takes", Ratio.of([1e3 * each for each in added])
    yield (
        "ms that the library adds to a start",
        Ratio.of([1e3 * (ours["start"] - bare["start"]) for bare, ours in starts]),
    )
    yield (
        "first launch from a binary / that without",
        Ratio.of([ours["launch"] / bare["launch"] for bare, ours in starts]),
    )
    yield (
        "MB of memory, more than without",
        Ratio.of([ours["memory"] - bare["memory"] for bare, ours in starts]),
    )
    runs = [both("repeated") for _ in range(rounds)]
    for title in runs[0][0]:
        yield (
            f"{title}, more than without",
            Ratio.of([ours[title] - bare[title] for bare, ours in runs]),
        )


class _Host:
    def __init__(self, device: cl.Device) -> None:
        platform, target = device.platform, device_target(device)
        self.device = platform.name, str(platform.get_devices().index(device))
        self._variables = without_pip_runtime()
        if target.is_cpu and "Intel" in platform.name and (runtime := loader.pip_runtime()):
            self._variables["OCL_ICD_VENDORS"] = str(runtime)

    def run(self, side: str, command: Sequence[str]) -> str:
        words = [*(_EXEC if side == "layer" else ()), *command]
        done = subprocess.run(
            words, env=self._variables, capture_output=True, text=True, check=False
        )
        if done.returncode or "failed" in done.stderr.lower():  # FFmpeg may still exit with 0.
            raise Error(f"{command[0]} failed:\n{done.stderr}")
        return done.stdout


def _ffmpeg(host: _Host, rounds: int) -> Iterator[Figure]:
    gains: list[Ratio | None] = []
    starts: list[float] = []
    for name, options in _FILTERS.items():
        command = partial(_filtering, host, f"{name}_opencl{options}")
        runs = {side: partial(host.run, side, command(1)) for side in _FRAMES}
        interleave(runs, 1)  # It fills the caches.
        first = interleave(runs, rounds).seconds
        runs = {side: partial(host.run, side, command(1 + n)) for side, n in _FRAMES.items()}
        per_frame = {
            side: [(each - statistics.median(first[side])) / _FRAMES[side] for each in seconds]
            for side, seconds in interleave(runs, rounds).seconds.items()
        }
        gains.append(Timings(per_frame).ratio("bare", "layer"))
        starts += map(sub, first["layer"], first["bare"])
        yield f"FFmpeg's {name}: frames per second / those without", gains[-1]
    yield "their geometric mean", Ratio.of([geometric_mean(gains) or 0])
    yield "seconds to FFmpeg's first frame, more than without", Ratio.of(starts)


def _filtering(host: _Host, filter: str, frames: int) -> list[str]:
    device = "opencl=o:.{1},platform_name={0}".format(*host.device)
    return [
        *("ffmpeg", "-nostdin", "-v", "error", "-init_hw_device", device, "-filter_hw_device", "o"),
        *("-f", "lavfi", "-i", "testsrc2=1280x720"),
        *("-vf", f"format=yuv420p,hwupload,{filter},hwdownload,format=yuv420p"),
        *("-frames:v", str(frames), "-f", "null", "-"),
    ]
