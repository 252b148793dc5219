"""The ways to run one case."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module, util
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from opaque_types.reference import Array
from spirkit.bench.maths import in_ispc
from spirkit.bench.workloads import BUFFER, Case, Picture
from spirkit.module import Module, load
from spirkit.runtime.images.image import Image
from spirkit.runtime.images.storage import COPIED, buffer_of, to_cl_format
from spirkit.runtime.pyopencl.program import Program


class Contender(NamedTuple):
    run: Callable[[], object]
    """Returns when the work is done."""
    result: Callable[[], Array] | None = None
    tolerance: float = 0


class Arena:
    """Builds each source file once for all of its cases."""

    def __init__(
        self,
        context: cl.Context,
        strategy: str,
        route: str,
        tunes: bool = False,
        checks: bool = False,
    ) -> None:
        self.context, self.queue = context, cl.CommandQueue(context)
        self.strategy, self.route, self.tunes = strategy, route, tunes
        self.checks = checks
        self.program = cache(self._program)
        self.driver_program = cache(self._driver_program)

    def _program(self, source: Path) -> Program:
        """Kernels without images stay source, of which the driver's own build is an entrant."""
        module: Module = load(source)
        code = module if module.takes_images else source
        return Program(
            self.context, code, self.strategy, self.route, tune=self.tunes, check=self.checks
        ).build()

    def _driver_program(self, source: Path) -> cl.Program:
        """The same SPIR-V, or the original source where spirkit goes through OpenCL C or may leave it alone."""
        ours = self.program(source)
        is_il = ours.route == "il" and ours.module.takes_images
        code = ours.module.to_bytes() if is_il else source.read_text("utf-8")
        program = cl.Program(self.context, code)
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            program.build(["-I", str(source.parent)])
        return program

    def contenders(self, case: Case) -> dict[str, Contender]:
        found = {"spirkit": self.spirkit(case), "driver": self._driver(case)}
        if case.opencv and util.find_spec("cv2"):
            opencv, cv2, out = case.opencv, import_module("cv2"), case.output.pixels.copy()
            cv2.setNumThreads(1)  # More would only add to the processor's time.
            # OpenCV rounds coordinates to 1/32 of a pixel.
            found["opencv"] = Contender(lambda: opencv(cv2, out), lambda: out, 2e-2)
        if util.find_spec("halide"):
            from spirkit.bench.schedules import in_halide

            pixels = case.output.pixels.copy()
            if run := in_halide(case, pixels):
                found["halide"] = Contender(run, lambda: pixels, 1e-4)
        floats = case.output.pixels.copy()
        if run := in_ispc(case, floats):
            found["ispc"] = Contender(run, lambda: floats, 1e-4)
        source, target = (self.buffer(case.output.pixels) for _ in range(2))
        return found | {
            "copy": Contender(lambda: cl.enqueue_copy(self.queue, target, source).wait())
        }

    def buffer(self, array: Array) -> cl.Buffer:
        return buffer_of(self.context, array)

    def spirkit_image(self, picture: Picture) -> Image:
        return Image.from_array(self.queue, picture.pixels, picture.type)

    def driver_image(self, picture: Picture) -> cl.Image:
        format, shape = to_cl_format(picture.format), picture.pixels.shape[-2::-1]
        return cl.create_image(self.context, COPIED, format, shape, hostbuf=picture.pixels)

    def launcher(self, case: Case, kernel: Any, image: Callable[[Picture], Any]) -> tuple[Any, Any]:
        """A function that launches the kernel, and the image that it writes."""
        arguments, output = self.arguments(case, image)
        return partial(kernel, *arguments), output

    def arguments(self, case: Case, image: Callable[[Picture], Any]) -> tuple[tuple[Any, ...], Any]:
        """All those of a launch, and the image that it writes."""

        def passed(each: Any) -> Any:
            if isinstance(each, Picture):
                return self.buffer(each.pixels) if each.type == BUFFER else image(each)
            return self.buffer(each) if isinstance(each, np.ndarray) else each

        made = {id(each): passed(each) for each in case.arguments}
        size = case.global_size or case.output.pixels.shape[1::-1]
        arguments = (made[id(each)] for each in case.arguments)
        return (self.queue, size, case.local_size, *arguments), made[id(case.output)]

    def _fetch(self, case: Case, output: Image | cl.Image | cl.Buffer) -> Array:
        if isinstance(output, Image):
            return output.get()
        pixels = np.empty_like(case.output.pixels)
        whole: Any = {"origin": (0, 0), "region": pixels.shape[1::-1]}
        cl.enqueue_copy(self.queue, pixels, output, **whole if isinstance(output, cl.Image) else {})
        return pixels

    def spirkit(self, case: Case) -> Contender:
        launch, output = self.launcher(
            case, self.program(case.source)[case.kernel], self.spirkit_image
        )
        in_software = self.strategy != "native" and self.queue.device.type & cl.device_type.CPU
        result = partial(self._fetch, case, output)
        return Contender(lambda: launch().wait(), result, 1e-4 if in_software else 1e-2)

    def _driver(self, case: Case) -> Contender:
        kernel = cl.Kernel(self.driver_program(case.source), case.kernel)
        launch, output = self.launcher(case, kernel, self.driver_image)
        # Image hardware rounds the filter's weights to 8 bits.
        return Contender(lambda: launch().wait(), partial(self._fetch, case, output), 1e-2)
