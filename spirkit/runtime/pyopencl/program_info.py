"""What `pyopencl.Program` tells of itself, for spirkit's. A kernel of the same name hides each."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl

from spirkit.engine.binaries import Binary
from spirkit.errors import ArgumentError
from spirkit.runtime.device.failures import Status, coded
from spirkit.runtime.pyopencl.kernel import Kernel

if TYPE_CHECKING:
    from spirkit.runtime.pyopencl.program import Program

_QUERIES = (
    "context",
    "devices",
    "num_devices",
    "source",
    "binaries",
    "binary_sizes",
    "num_kernels",
    "kernel_names",
)
BUILT, NOT_BUILT, FAILED = 0, -1, -2
"""OpenCL's `cl_build_status`, for which PyOpenCL has no names."""


class ProgramInfo:
    def __init__(self, program: Program) -> None:
        self._program, self.context = program, program.context

    @property
    def devices(self) -> list[cl.Device]:
        return list(self.context.devices)

    @property
    def num_devices(self) -> int:
        return len(self.devices)

    @property
    def source(self) -> str:
        code = self._program._code
        return code if isinstance(code, str) else ""

    @property
    def binaries(self) -> list[bytes]:
        compiler = self._program._built()
        given = (compiler.settings.constants or {}).items()
        constants = tuple((key, np.asarray(value).item()) for key, value in given)
        binary = Binary(compiler.module, "executable", tuple(compiler.settings.options), constants)
        return [binary.to_bytes()] * self.num_devices

    @property
    def binary_sizes(self) -> list[int]:
        return [len(each) for each in self.binaries]

    @property
    def num_kernels(self) -> int:
        return len(self._program.module.kernels)

    @property
    def kernel_names(self) -> str:
        return ";".join(self._program.module.kernels)

    def all_kernels(self) -> list[Kernel]:
        return [self._program[name] for name in self._program.module.kernels]

    def get_info(self, param: int) -> Any:
        known = {getattr(cl.program_info, name.upper()): name for name in _QUERIES}
        return getattr(self, _entry(known, param))

    def get_build_info(self, device: cl.Device, param: int) -> Any:
        program, info, types = self._program, cl.program_build_info, cl.program_binary_type
        unbuilt = FAILED if program.build_log else NOT_BUILT
        answers = {
            info.STATUS: BUILT if program._compiler else unbuilt,
            info.OPTIONS: " ".join(program._settings.options),
            info.LOG: program.build_log,
            info.BINARY_TYPE: types.EXECUTABLE if program._compiler else types.NONE,
        }
        return _entry(answers, param)


def _entry(answers: dict[Any, Any], param: int) -> Any:
    if param not in answers:
        raise coded(ArgumentError, Status.INVALID_VALUE)(f"a program has no query {param!r}")
    return answers[param]
