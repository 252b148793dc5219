"""The benchmark as one picture. It needs matplotlib."""

from __future__ import annotations

import io
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from spirkit.bench.measure import Timings
from spirkit.errors import Error

FORMATS = (".png", ".svg", ".pdf")
_MARKERS = {
    "opencv": ("OpenCV", "D", "#d55e00"),
    "halide": ("Halide", "o", "#222222"),
    "ispc": ("ISPC", "s", "#009e73"),
}


def new_figure() -> Any:
    try:
        return import_module("matplotlib.figure").Figure(layout="constrained")
    except ImportError:
        raise Error("the plot needs matplotlib: `pip install matplotlib`") from None


def draw(figure: Any, timings: Mapping[str, Timings], title: str, suffix: str) -> bytes:
    """Each contender's speed, in multiples of that of the driver's own images."""
    names = [name for name, timing in timings.items() if timing.ratio("driver", "spirkit")]
    figure.set_size_inches(8, 1.6 + 0.17 * len(names))
    axes = figure.subplots()

    def gains(contender: str) -> list[float]:
        ratios = (timings[name].ratio("driver", contender) for name in names)
        return [ratio.median if ratio else float("nan") for ratio in ratios]

    axes.barh(
        names, [each - 1 for each in gains("spirkit")], left=1, color="#56b4e9", label="spirkit"
    )
    for contender, (label, marker, colour) in _MARKERS.items():
        if any(contender in timings[name].seconds for name in names):
            axes.scatter(
                gains(contender), names, s=18, c=colour, marker=marker, label=label, zorder=3
            )
    axes.set(xscale="log", xlabel="times as fast as the driver's own images", ylim=(len(names), -1))
    axes.set_xticks(
        [t for t in (0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000) if t <= axes.get_xlim()[1]]
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(axis="x", alpha=0.3)
    axes.legend(loc="lower right")
    figure.suptitle(title, fontsize="medium", parse_math=False, wrap=True)
    figure.savefig(picture := io.BytesIO(), format=suffix.removeprefix("."))
    return picture.getvalue()
