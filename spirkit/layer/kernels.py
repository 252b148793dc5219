"""The kernels of the programs that spirkit builds. They look as they were written."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple

import pyopencl as cl

from spirkit.layer import kernel_arguments
from spirkit.layer.calls import (
    SUCCESS,
    answer,
    answer_from,
    check,
    handles,
    if_ours,
    read,
    read_bytes,
    read_text,
    require,
    text,
    uint,
    word,
    write,
)
from spirkit.layer.objects import OwnObject
from spirkit.layer.programs import Program
from spirkit.layer.shim import NOT_FROM_PYTHON, VALUE_IS_OURS, Handler, below
from spirkit.runtime.device.failures import Status
from spirkit.runtime.launching import reflection
from spirkit.runtime.launching.choice import Binders
from spirkit.runtime.launching.geometry import Geometry, Size
from spirkit.runtime.launching.latest import LatestLaunch
from spirkit.runtime.launching.variant import Binder

_Info: Any = cl.kernel_info
_ArgumentInfo: Any = cl.kernel_arg_info
_SUGGESTED_WIDTH = 64


class Bound(NamedTuple):
    binder: Binder
    is_direct: bool
    """Whether a launch is one command, whose event the driver can give to the host."""


class Kernel(OwnObject):
    kind, invalid = "Kernel", Status.INVALID_KERNEL

    def __init__(self, program: Program, name: str) -> None:
        self.executable = program.built()
        require(
            name in self.executable.build.source.sections.entry_points, Status.INVALID_KERNEL_NAME
        )
        self.signature = self.executable.build.signature(name)
        self.binders = Binders(self.executable, self.signature)
        self.readers = kernel_arguments.readers(self.signature, program)
        self.values: list[Any] = [None] * len(self.signature)
        self.settings: dict[int, bytes] = {}
        """From `clSetKernelExecInfo`."""
        self.latest = LatestLaunch[Bound](self.binders)
        self.sizes: tuple[object, Geometry] | None = None
        """Those of the latest launch, as they were given and as they were read."""
        self.program = program.retain()
        super().__init__(program.context)
        program.kernels.add(self.handle)

    def submit(
        self, queue: int, built: cl.Kernel, size: Size, local: Size, offset: Size, events: Any
    ) -> int:
        """Ends `Binder.enqueue`. The events are the last three arguments of a command."""
        handle = built.int_ptr
        for name, data in self.settings.items():
            check(below.clSetKernelExecInfo(handle, name, len(data), data))
        return below.clEnqueueNDRangeKernel(queue, handle, *_packed(offset, size, local), *events)

    def device(self, handle: int) -> cl.Device:
        devices = self.program.devices
        found = [each for each in devices if each.int_ptr == handle] if handle else devices
        require(len(found) == 1, Status.INVALID_DEVICE)
        return found[0]

    def close(self) -> None:
        self.program.kernels.discard(self.handle)
        self.program.release()


@lru_cache(maxsize=256)
def _packed(offset: Size | None, size: Size, local: Size | None) -> tuple[object, ...]:
    return len(size), *(word(*each) if each else None for each in (offset, size, local))


@handles("clCreateKernel")
def create_kernel(handle: int, name: int, _: int) -> int | None:
    program = Program.of(handle)
    if program.is_delegated:
        return None
    program.built()
    require(name, Status.INVALID_VALUE)
    return Kernel(program, read_text(name)).handle


@handles("clCreateKernelsInProgram")
def create_kernels(handle: int, room: int, address: int, count_address: int) -> int | None:
    program = Program.of(handle)
    if program.is_delegated:
        return None
    names = program.built().build.module.kernels
    if address:
        require(room >= len(names), Status.INVALID_VALUE)
        write(address, word(*(Kernel(program, name).handle for name in names)))
    write(count_address, uint(len(names)))
    return SUCCESS


@handles("clCloneKernel")
def clone_kernel(handle: int, _: int) -> int:
    kernel = Kernel.of(handle)
    twin = Kernel(kernel.program, kernel.signature.name)
    twin.values, twin.settings = list(kernel.values), dict(kernel.settings)
    return twin.handle


@handles("clSetKernelArg", gate=if_ours(0) | VALUE_IS_OURS | NOT_FROM_PYTHON)
def set_argument(handle: int, index: int, size: int, address: int) -> int | None:
    kernel = Kernel.find(handle)
    if kernel is None:
        return kernel_arguments.check_for_the_driver(handle, index, address)
    require(index < len(kernel.values), Status.INVALID_ARG_INDEX)
    kernel.values[index] = kernel.readers[index](size, address)
    return SUCCESS


def pointer_setter(of_the_driver: Handler) -> Handler:
    """For `clSetKernelArgSVMPointer` and its kin among the extensions."""

    def set_pointer(handle: int, index: int, address: int) -> int:
        kernel, index = Kernel.of(handle), index & 0xFFFFFFFF
        require(index < len(kernel.values), Status.INVALID_ARG_INDEX)
        argument = kernel.signature[index]
        kernel.values[index] = kernel_arguments.pointer(argument, of_the_driver, address)
        return SUCCESS

    return set_pointer


handles("clSetKernelArgSVMPointer")(pointer_setter(lambda *a: below.clSetKernelArgSVMPointer(*a)))


@handles("clSetKernelExecInfo")
def set_execution_info(handle: int, name: int, size: int, address: int) -> int:
    require(address or not size, Status.INVALID_VALUE)
    Kernel.of(handle).settings[name] = read_bytes(address, size)
    return SUCCESS


@handles("clGetKernelInfo")
def get_kernel_info(handle: int, name: int, *out: int) -> int:
    kernel = Kernel.of(handle)
    if name == _Info.ATTRIBUTES:
        return answer(text(reflection.attributes(kernel.executable, kernel.signature)), *out)
    answers = {
        _Info.FUNCTION_NAME: text(kernel.signature.name),
        _Info.NUM_ARGS: uint(len(kernel.signature)),
        _Info.REFERENCE_COUNT: uint(kernel.references),
        _Info.CONTEXT: word(kernel.program.context.int_ptr),
        _Info.PROGRAM: word(kernel.program.handle),
    }
    return answer_from(answers, name, out)


@handles("clGetKernelArgInfo")
def get_argument_info(handle: int, index: int, name: int, *out: int) -> int:
    kernel = Kernel.of(handle)
    require(index < len(kernel.signature), Status.INVALID_ARG_INDEX)
    info = reflection.argument_info(kernel.executable, kernel.signature, index)
    packers: dict[int, Any] = {_ArgumentInfo.TYPE_QUALIFIER: word}
    packers |= dict.fromkeys((_ArgumentInfo.NAME, _ArgumentInfo.TYPE_NAME), text)
    return answer_from({key: packers.get(key, uint)(each) for key, each in info.items()}, name, out)


@handles("clGetKernelWorkGroupInfo")
def get_group_info(handle: int, device: int, name: int, *out: int) -> int:
    kernel = Kernel.of(handle)
    info = reflection.group_info(
        kernel.executable, kernel.signature, kernel.device(device), kernel.values
    )
    answers = {key: word(*v) if isinstance(v, list) else word(v) for key, v in info.items()}
    return answer_from(answers, name, out)


@handles("clGetKernelSuggestedLocalWorkSize", gate=if_ours(1))
def suggest_local_size(_: int, handle: int, axes: int, __: int, size: int, address: int) -> int:
    kernel, axes = Kernel.of(handle), axes & 0xFFFFFFFF
    require(1 <= axes <= 3, Status.INVALID_WORK_DIMENSION)
    require(size and address, Status.INVALID_VALUE)
    local = kernel.signature.local_size or (math.gcd(*read(size, 1), _SUGGESTED_WIDTH), 1, 1)
    write(address, word(*local[:axes]))
    return SUCCESS
