"""Workloads that are mostly maths or branches, against the same formulas in ISPC."""

from __future__ import annotations

import ctypes
import math
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from opaque_types.reference import Array
from spirkit.bench.bytes import another
from spirkit.bench.workloads import Case, Frame, Workload, blank, picture

_SOURCE = Path(__file__).with_suffix(".cl")


def _below(x: Array) -> Array:
    return np.asarray(np.vectorize(math.erfc)(-x / 2**0.5) / 2)


def _option(a: Array, b: Array) -> Array:
    years = 0.25 + b
    d = (np.log(a + 0.5) + 0.095 * years) / (spread := 0.3 * np.sqrt(years))
    return np.asarray((a + 0.5) * _below(d) - np.exp(-0.05 * years) * _below(d - spread))


_FORMULAS: dict[str, Callable[[Array, Array], Array]] = {
    "gamma": lambda a, b: a ** (1.8 + b),
    "srgb": lambda a, b: np.where(a * b <= 0.05, 4.5 * a * b, 1.055 * (a * b) ** (1 / 2.4) - 0.055),
    "softplus": lambda a, b: np.logaddexp(0, 8 * (a - b)) / 8,
    "ripple": lambda a, b: 0.5 + 0.5 * np.sin(40 * a) * np.cos(25 * b),
    "polar": lambda a, b: np.arctan2(a, b - 0.5) * np.hypot(a, b) / 4,
    "option": _option,
    "root": lambda a, b: np.cbrt(4 * a + b) / 2,
}


def _case(name: str, frame: Frame) -> Case:
    src = picture(frame, "r32f")
    output, other = blank(src), another(src)

    def expected(x: Array, y: Array) -> Array:
        return _FORMULAS[name](src.read(x, y)[:, :1], other.read(x, y)[:, :1])

    return Case(name, [src, output, other], output, expected, source=_SOURCE)


MATHS: dict[str, Workload] = {f"maths-{name}": partial(_case, name) for name in _FORMULAS}


def in_ispc(case: Case, out: Array) -> Callable[[], object] | None:
    """A function that computes the case into `out`, if it is one of these and ISPC is installed."""
    if case.source != _SOURCE or not shutil.which("ispc"):
        return None
    src, _, other = case.arguments
    pointers = (ctypes.c_void_p(each.ctypes.data) for each in (src.pixels, out, other.pixels))
    return partial(_library()[case.kernel], *pointers, out.size)


@cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        code, library = Path(folder, "maths.o"), Path(folder, "maths.so")
        source = _SOURCE.with_suffix(".ispc")
        subprocess.run(
            ["ispc", "-O3", "--pic", "--woff", "--target=host", source, "-o", code], check=True
        )
        subprocess.run(["cc", "-shared", code, "-o", library], check=True)
        return ctypes.CDLL(str(library))
