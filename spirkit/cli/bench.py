"""`spirkit bench`."""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterable
from fnmatch import fnmatch
from itertools import cycle, groupby
from pathlib import Path

import click

from spirkit.bench import plot
from spirkit.bench.buffers import BUFFERS
from spirkit.bench.bytes import BYTES
from spirkit.bench.contenders import Arena
from spirkit.bench.darktable import workloads as darktable_workloads
from spirkit.bench.later import LATER
from spirkit.bench.layer import under_the_layer
from spirkit.bench.maths import MATHS
from spirkit.bench.measure import geometric_mean, measure
from spirkit.bench.overheads import overheads
from spirkit.bench.shapes import SHAPES
from spirkit.bench.workloads import FRAMES, WORKLOADS, Frame
from spirkit.cli.options import FILE, device_option, route_option
from spirkit.cli.output import print_table, progress, write_files
from spirkit.errors import Error
from spirkit.runtime.device.discovery import create_context, summary

_RATIOS = (
    ("driver", "spirkit"),
    *(("spirkit", each) for each in ("opencv", "halide", "ispc", "copy")),
)
_FAMILIES = {"bytes": BYTES, "shapes": SHAPES, "maths": MATHS, "later": LATER, "buffers": BUFFERS}
_SQUARE = 2048


def _family(name: str) -> str:
    """What follows the title of its mean."""
    return next((f", {family}" for family, members in _FAMILIES.items() if name in members), "")


def _frames(names: Iterable[str], size: int | None) -> dict[str, Frame]:
    """The images take the usual frames in turn."""
    return {
        name: (size or _SQUARE,) * 2 if size or name in BUFFERS else frame
        for name, frame in zip(names, cycle(FRAMES), strict=False)
    }


@click.command()
@click.argument("patterns", nargs=-1)
@click.option(
    "--size",
    type=click.IntRange(16),
    help="Use squares of this size, and not frames of 720p, 1080p and 4K.",
)
@click.option("--rounds", type=click.IntRange(1), default=7, show_default=True)
@click.option("--strategy", "-s", default="auto", show_default=True)
@route_option
@click.option(
    "--tune", is_flag=True, help="Time the builds that trials choose, and not the first ones."
)
@click.option("--check", is_flag=True, help="Time launches that look for their own mistakes.")
@click.option("--json", "json_file", type=FILE, help="Also write every time and ratio here.")
@click.option("--plot", "plot_file", type=FILE, help="Also draw the gains, as .png, .svg or .pdf.")
@click.option(
    "--darktable",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of darktable's kernels, to add six of them.",
)
@click.option(
    "--overheads",
    "with_overheads",
    is_flag=True,
    help="Also measure scaling, launches, builds, verifying and importing.",
)
@click.option(
    "--layer", is_flag=True, help="Also measure FFmpeg and the cost of calls under `spirkit exec`."
)
@device_option
def bench(
    patterns: tuple[str, ...],
    size: int | None,
    rounds: int,
    strategy: str,
    route: str,
    tune: bool,
    check: bool,
    json_file: Path | None,
    plot_file: Path | None,
    darktable: Path | None,
    with_overheads: bool,
    layer: bool,
    device: str | None,
) -> None:
    """Time the workloads that match PATTERNS, such as 'blur3-*'; by default, all."""
    own = {name: each for family in _FAMILIES.values() for name, each in family.items()}
    others = darktable_workloads(darktable) if darktable else {}
    workloads, frames = WORKLOADS | others | own, _frames([*WORKLOADS, *own, *others], size)
    names = [name for name in workloads if any(fnmatch(name, p) for p in patterns or ["*"])]
    if not names:
        raise Error(f"no workload matches; there are {', '.join(workloads)}")
    if plot_file and plot_file.suffix not in plot.FORMATS:
        raise Error(f"the plot's file ends in one of {', '.join(plot.FORMATS)}, unlike {plot_file}")
    figure = plot_file and plot.new_figure()
    arena = Arena(create_context(device), strategy, route, tune, check)
    about = summary(arena.queue.device)
    click.echo(title := f"{about['Device']} ({about['Driver']}), strategy {strategy}")
    timings = {
        name: measure(arena, workloads[name](frames[name]), rounds) for name in progress(names)
    }

    ratios = {" / ".join(pair): {n: timings[n].ratio(*pair) for n in names} for pair in _RATIOS}
    rows, means = [], dict[str, float | None]()
    for of, group in groupby(names, _family):
        members = list(group)
        for name in members:
            milliseconds = statistics.median(timings[name].seconds["spirkit"]) * 1000
            rows.append(
                [
                    name,
                    "{}×{}".format(*frames[name]),
                    f"{milliseconds:.2f}",
                    *(str(c[name] or "") for c in ratios.values()),
                ]
            )
        found = {t + of: geometric_mean(map(c.get, members)) for t, c in ratios.items()}
        rows.append(
            [f"geometric mean{of}", "", "", *(f"{m:.2f}" if m else "" for m in found.values())]
        )
        means |= found
    print_table(("Workload", "Size", "spirkit, ms", *ratios), rows)
    click.echo(
        f"Times are the processor's on a CPU. Each ratio is the median (lowest-highest) of {rounds} rounds."
    )
    if plot_file:
        write_files({plot_file: plot.draw(figure, timings, title, plot_file.suffix)})
    figures = dict(overheads(arena, size or _SQUARE, rounds, darktable)) if with_overheads else {}
    figures |= under_the_layer(arena.queue.device, rounds) if layer else ()
    if figures:
        print_table(
            ("Overhead", "Ratio" + " or difference" * layer),
            [(title, ratio or "not measured") for title, ratio in figures.items()],
        )
    if json_file:
        report = {
            "device": about,
            "size": size,
            "frames": {name: frames[name] for name in names},
            "strategy": strategy,
            "seconds": {name: timing.seconds for name, timing in timings.items()},
            "ratios": {t: {n: r._asdict() for n, r in c.items() if r} for t, c in ratios.items()},
            "geometric_means": means,
            "overheads": {title: ratio._asdict() for title, ratio in figures.items() if ratio},
        }
        write_files({json_file: json.dumps(report, indent=2).encode()})
