"""Unchanged programs under `spirkit exec`, against the same ones on the bare driver."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from operator import sub
from pathlib import Path

import pyopencl as cl

from spirkit.bench.ffmpeg import ffmpeg
from spirkit.bench.host import Host
from spirkit.bench.measure import Figure, Ratio, interleave
from spirkit.runtime.device import adapter

_SIDES = "bare", "layer"
_STARTS = 10
"""In each round, since a start is short."""


def under_the_layer(device: cl.Device, rounds: int) -> Iterator[Figure]:
    host = Host(device)
    if shutil.which("ffmpeg"):
        yield from ffmpeg(host, rounds)
    with tempfile.TemporaryDirectory() as folder:
        yield from _costs(host, Path(folder), rounds)


def _costs(host: Host, folder: Path, rounds: int) -> Iterator[Figure]:
    script = Path(__file__).with_name("layer_host.py")

    def both(wanted: str) -> list[dict[str, float]]:
        command = [sys.executable, "-P", str(script), adapter.EXTENSION, *host.device]
        return [
            json.loads(host.run(side, [*command, str(folder / side), wanted])) for side in _SIDES
        ]

    both("first")  # It fills the caches.
    starts = [both("first") for _ in range(_STARTS * rounds)]
    seconds = interleave({side: partial(host.run, side, ["true"]) for side in _SIDES}, len(starts))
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
