"""What spirkit costs besides the kernel: each figure is a ratio of times from one run."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pyopencl as cl

from spirkit.bench.builds import builds
from spirkit.bench.contenders import Arena
from spirkit.bench.languages import python_against_c
from spirkit.bench.measure import Figure, Ratio, Timings, interleave
from spirkit.bench.workloads import SOURCE, WORKLOADS, Picture
from spirkit.codec.listing import Record
from spirkit.grammar import ENUMS
from spirkit.module import Module, link, load, verify
from spirkit.runtime.device.discovery import summary
from spirkit.runtime.images.image import Image
from spirkit.strategies import registry
from spirkit.strategies.hooks.images import BufferImages

_EXPORT = ENUMS["LinkageType"].to_number("Export")
_LAUNCHES = 500
_CACHES = ("SPIRKIT_CACHE_DIR", "POCL_CACHE_DIR", "XDG_CACHE_HOME")
_FIRST_LAUNCH = """
import sys, time, numpy as np, pyopencl as cl, spirkit, spirkit.runtime.pyopencl.program
context = spirkit.create_context(); queue = cl.CommandQueue(context); code = open(sys.argv[1], "rb").read()
images = [spirkit.Image.empty(queue, (64, 64, 4), np.float32) for _ in range(2)]
start = time.perf_counter()
if sys.argv[2] == "driver": cl.Program(context, code).build()
else: spirkit.Program(context, code).build().exposure(queue, (64, 64), None, *images, 64, 64, 0, 1).wait()
print(time.perf_counter() - start)
"""


def overheads(arena: Arena, size: int, rounds: int, darktable: Path | None) -> Iterator[Figure]:
    yield from _scaling(arena, size, rounds)
    yield from python_against_c(arena, size, rounds)
    yield from _launch(arena, rounds)
    yield from builds(arena, rounds)
    if darktable and arena.program(SOURCE).route == "il":
        yield from _first_launch(arena, darktable, rounds)
    yield from _verification(rounds)
    runs = {name: partial(_python, "-c", f"import {name}") for name in ("spirkit", "pyopencl")}
    yield "import spirkit / import pyopencl", interleave(runs, rounds).ratio("spirkit", "pyopencl")
    runs["spirkit"] = partial(_python, "-c", "from spirkit import Program")
    yield (
        "from spirkit import Program / import pyopencl",
        interleave(runs, rounds).ratio("spirkit", "pyopencl"),
    )


def _python(*arguments: str, **environment: str) -> str:
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


def _scaled(ratio: Ratio | None, factor: float) -> Ratio | None:
    return Ratio(*(value * factor for value in ratio)) if ratio else None


def _scaling(arena: Arena, size: int, rounds: int) -> Iterator[Figure]:
    large = round(size * 10**0.5)
    for name in ("blur3-rgba8", "rotate-rgba8"):
        runs = {
            str(each): arena.spirkit(WORKLOADS[name]((each, each))).run for each in (size, large)
        }
        interleave(runs, 1)
        ratio = interleave(runs, rounds).ratio(str(large), str(size))
        yield f"{name}: time per pixel, {large}² / {size}²", _scaled(ratio, (size / large) ** 2)
    pixels = np.zeros((large, large), np.uint8)
    layout = registry.find("buffer" if arena.strategy == "auto" else arena.strategy).images
    if isinstance(layout, BufferImages):
        used = Image.from_array(arena.queue, pixels).memory_in(layout).size / pixels.nbytes
        yield f"device memory / bytes of a {large}² image", Ratio.of([used])


def _launch(arena: Arena, rounds: int) -> Iterator[Figure]:
    case = WORKLOADS["tone-rgba32f"]((4, 4))
    plain, typed = (cl.Kernel(arena.driver_program(SOURCE), case.kernel) for _ in range(2))
    typed.set_scalar_arg_dtypes(
        [None if isinstance(a, Picture) else a.dtype for a in case.arguments]
    )
    launches = {
        "spirkit": arena.launcher(case, arena.program(SOURCE)[case.kernel], arena.spirkit_image)[0],
        "plain": arena.launcher(case, plain, arena.driver_image)[0],
        "typed": arena.launcher(case, typed, arena.driver_image)[0],
    }

    def repeat(launch: Callable[[], object]) -> None:
        for _ in range(_LAUNCHES):
            launch()
        arena.queue.finish()

    runs = {name: partial(repeat, launch) for name, launch in launches.items()}
    interleave(runs, 1)
    timings = interleave(runs, rounds)
    yield "a repeated launch / PyOpenCL's", timings.ratio("spirkit", "plain")
    yield (
        "a repeated launch / PyOpenCL's after set_scalar_arg_dtypes",
        timings.ratio("spirkit", "typed"),
    )


def _first_launch(arena: Arena, darktable: Path, rounds: int) -> Iterator[Figure]:
    seconds: dict[str, list[float]] = {"driver": [], "cold": [], "warm": []}
    device = summary(arena.queue.device)["Index"]
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder, "basic.spv")
        module.write_bytes(load(darktable / "basic.cl").to_bytes())
        for number, name in product(range(rounds), seconds):
            caches = dict.fromkeys(_CACHES, f"{folder}/{number}-{name == 'driver'}")
            printed = _python("-c", _FIRST_LAUNCH, str(module), name, PYOPENCL_CTX=device, **caches)
            seconds[name].append(float(printed))
    for name, state in (("cold", "caches empty"), ("warm", "new process, cache warm")):
        yield (
            f"driver's build of basic.cl / first launch, {state}",
            Timings(seconds).ratio("driver", name),
        )


def _module_of(size: int) -> bytes:
    """The workloads again and again under new names, so that it is what a compiler writes."""
    listing = load(SOURCE).listing

    def copy(number: int) -> Module:
        def renamed(record: Record) -> Record:
            is_symbol = record.entry.name == "EntryPoint" or (
                record.entry.name == "Decorate" and _EXPORT in record.operands[3:]
            )
            operands = [
                f"{o}{number}" if is_symbol and isinstance(o, str) else o for o in record.operands
            ]
            return record._replace(operands=operands)

        return Module(replace(listing, records=list(map(renamed, listing.records))))

    one, two = (len(link(*map(copy, range(count))).to_bytes()) for count in (1, 2))
    return link(*map(copy, range(size // (two - one) + 1))).to_bytes()


def _verification(rounds: int) -> Iterator[Figure]:
    small = _module_of(1 << 20)
    runs: dict[str, Callable[[], object]] = {"small": lambda: verify(load(small))}
    if validator := shutil.which("spirv-val"):
        runs["spirv-val"] = partial(subprocess.run, [validator, "-"], input=small, check=True)
    yield (
        "reading and verifying 1 MB / spirv-val",
        interleave(runs, rounds).ratio("small", "spirv-val"),
    )
    large = _module_of(10 << 20)
    timings = interleave({"small": runs["small"], "large": lambda: verify(load(large))}, 1)
    yield (
        "the same, time per byte, 10 MB / 1 MB",
        _scaled(timings.ratio("large", "small"), len(small) / len(large)),
    )
