"""What `pyopencl.Program` tells of itself, for spirkit's. A kernel of the same name hides each."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyopencl as cl

from spirkit.engine.binaries import Binary
from spirkit.engine.settings import binary_type
from spirkit.errors import ArgumentError
from spirkit.runtime.device.failures import Status, coded
from spirkit.runtime.launching.executable import Executable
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


class BuildState(NamedTuple):
    """The answers to `clGetProgramBuildInfo`. By default, those of a program that is not built."""

    status: int = -1
    options: str = ""
    log: str = ""

    @classmethod
    def built(cls, options: str, log: str) -> BuildState:
        return cls(0, options, log)

    @classmethod
    def failed(cls, options: str, error: Exception) -> BuildState:
        return cls(-2, options, str(error))


class ProgramInfo:
    def __init__(
        self, program: Program, code: object, state: BuildState, built: Callable[[], Executable]
    ) -> None:
        self._program, self.context = program, program.context
        self._code, self._state, self._built = code, state, built

    @property
    def devices(self) -> list[cl.Device]:
        return list(self.context.devices)

    @property
    def num_devices(self) -> int:
        return len(self.devices)

    @property
    def source(self) -> str:
        return self._code if isinstance(self._code, str) else ""

    @property
    def binaries(self) -> list[bytes]:
        executable = self._built()
        given = (executable.build.settings.constants or {}).items()
        constants = tuple((key, np.asarray(value).item()) for key, value in given)
        binary = Binary(
            executable.build.module,
            "executable",
            tuple(executable.build.settings.options),
            constants,
        )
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
        state, info = self._state, cl.program_build_info
        answers = {
            info.STATUS: state.status,
            info.OPTIONS: state.options,
            info.LOG: state.log,
            info.BINARY_TYPE: binary_type(None if state.status else "executable"),
        }
        return _entry(answers, param)


def _entry(answers: dict[Any, Any], param: int) -> Any:
    if param not in answers:
        raise coded(ArgumentError, Status.INVALID_VALUE)(f"a program has no query {param!r}")
    return answers[param]
