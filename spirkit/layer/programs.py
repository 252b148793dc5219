"""The programs that spirkit builds, and what they say of themselves."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import pyopencl as cl

from spirkit.engine.binaries import MAGIC, Binary
from spirkit.engine.settings import BuildState, binary_type
from spirkit.engine.source import module_of
from spirkit.errors import Error
from spirkit.ir.layout import layout
from spirkit.ir.types import Float, boolean
from spirkit.layer import policy
from spirkit.layer.calls import (
    EVERY_CALL,
    SUCCESS,
    Refused,
    answer,
    answer_from,
    asked,
    asked_number,
    handles,
    made,
    read,
    require,
    say,
    text,
    uint,
    word,
    write,
)
from spirkit.layer.objects import Object
from spirkit.layer.shim import below
from spirkit.runtime.device.failures import Status
from spirkit.runtime.launching.executable import Executable

_Info: Any = cl.program_info
_BuildInfo: Any = cl.program_build_info
_IL, _HAS_CONSTRUCTORS, _HAS_DESTRUCTORS, _SIZE_OF_VARIABLES = 0x1169, 0x116A, 0x116B, 0x1185
_SPIRV_MAGIC = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")
_FLOAT_CODES = {2: "=e", 4: "=f", 8: "=d"}

Part = Callable[[], Binary]


class Program(Object):
    """The handle is the driver's program of the same source or IL, or else an empty one."""

    kind, invalid = "Program", Status.INVALID_PROGRAM

    def __init__(self, handle: int, source: bytes = b"", il: bytes = b"") -> None:
        self.source, self.il = source, il
        context = asked_number(below.clGetProgramInfo, handle, _Info.CONTEXT)
        self.context, self.policy = cl.Context.from_int_ptr(context), policy.for_context(context)
        self.devices = self.policy.devices
        self.constants: dict[int | str, int | float] = {}
        self.is_delegated = True
        """Whether the driver answers for it."""
        self.is_empty_below = False
        self.state = BuildState()
        self.binary: Binary | None = None
        self.executable: Executable | None = None
        self.parts: Sequence[Part] = ()
        """Make spirkit's counterparts of what the driver compiled, should a link need them."""
        self.kernels: set[int] = set()
        references = asked_number(below.clGetProgramInfo, handle, _Info.REFERENCE_COUNT)
        below.clRetainProgram(handle)  # No other program may get the handle while we claim it.
        super().__init__(handle, references)

    @classmethod
    def empty(cls, context: int, il: bytes = b"") -> Program:
        source = ctypes.c_char_p(b"// spirkit has this program's code.")
        handle = made(below.clCreateProgramWithSource, context, 1, ctypes.byref(source), None)
        program = cls(handle, il=il)
        program.is_delegated, program.is_empty_below = False, True
        return program

    def built(self) -> Executable:
        if self.executable is None:
            raise Refused(Status.INVALID_PROGRAM_EXECUTABLE)
        return self.executable

    def close(self) -> None:
        self.executable = None
        del self.context
        below.clReleaseProgram(self.handle)


def chosen_devices(known: Sequence[cl.Device], count: int, address: int) -> tuple[cl.Device, ...]:
    require(bool(count) == bool(address), Status.INVALID_VALUE)
    by_handle = {each.int_ptr: each for each in known}
    handles = read(address, count) or by_handle
    require(all(each in by_handle for each in handles), Status.INVALID_DEVICE)
    return tuple(by_handle[each] for each in handles)


@handles("clCreateProgramWithIL", gate=EVERY_CALL)
def create_with_il(context: int, address: int, size: int, _: int) -> int | None:
    on = policy.for_context(context)
    if not on.changes_anything:
        return None
    require(address and size, Status.INVALID_VALUE)
    il = ctypes.string_at(address, size)
    if not il.startswith(_SPIRV_MAGIC) and not on.lacks_il:
        return None
    try:
        is_for_the_driver = on.may_leave_to_the_driver(module_of(il))
    except Error as error:
        say(f"clCreateProgramWithIL: {error}")
        raise Refused(Status.INVALID_VALUE) from None
    if is_for_the_driver:
        return Program(made(below.clCreateProgramWithIL, context, address, size), il=il).handle
    return Program.empty(context, il).handle


@handles("clSetProgramSpecializationConstant")
def set_constant(handle: int, id: int, size: int, address: int) -> int | None:
    program = Program.of(handle)
    require(program.il, Status.INVALID_PROGRAM)
    type = module_of(program.il).declarations.specializable_types().get(id)
    if type is None:
        raise Refused(Status.INVALID_SPEC_ID)
    require(address and size == layout(type).size, Status.INVALID_VALUE)
    data = ctypes.string_at(address, size)
    if isinstance(type, Float):
        (program.constants[id],) = struct.unpack(_FLOAT_CODES[size], data)
    else:
        program.constants[id] = any(data) if type is boolean else int.from_bytes(data, "little")
    return SUCCESS if program.is_empty_below else None


@handles("clCreateProgramWithBinary", gate=EVERY_CALL)
def create_with_binary(
    context: int, count: int, devices: int, sizes: int, addresses: int, statuses: int, _: int
) -> int | None:
    if not (count and devices and sizes and addresses):
        return None
    places = list(zip(read(addresses, count), read(sizes, count), strict=True))
    starts = (ctypes.string_at(at, min(size, len(MAGIC))) for at, size in places if at)
    if MAGIC not in starts:
        return None
    chosen = chosen_devices(policy.for_context(context).devices, count, devices)
    require(all(map(all, places)), Status.INVALID_VALUE)
    write(statuses, uint(Status.INVALID_BINARY) * count)
    stored, *others = {ctypes.string_at(*each) for each in places}
    require(not others, Status.INVALID_BINARY)
    try:
        binary = _binary_of(stored)
    except Error as error:
        say(f"clCreateProgramWithBinary: {error}")
        raise Refused(Status.INVALID_BINARY) from None
    write(statuses, uint(SUCCESS) * count)
    program = Program.empty(context)
    program.binary, program.devices = binary, chosen
    return program.handle


_binary_of = lru_cache(maxsize=16)(Binary.from_bytes)


@handles("clGetProgramInfo")
def get_program_info(handle: int, name: int, *out: int) -> int | None:
    program = Program.of(handle)
    if name == _Info.REFERENCE_COUNT:
        return answer(uint(program.references), *out)
    if program.is_delegated:
        return None
    if name in (_Info.BINARY_SIZES, _Info.BINARIES):
        return _answer_with_binaries(program, name, *out)
    if name in (_Info.NUM_KERNELS, _Info.KERNEL_NAMES):
        names = program.built().build.module.kernels
        return answer(
            word(len(names)) if name == _Info.NUM_KERNELS else text(";".join(names)), *out
        )
    answers = {
        _Info.CONTEXT: word(program.context.int_ptr),
        _Info.NUM_DEVICES: uint(len(program.devices)),
        _Info.DEVICES: word(*(each.int_ptr for each in program.devices)),
        _Info.SOURCE: program.source + b"\0",
        _IL: program.il,
        _HAS_CONSTRUCTORS: uint(False),
        _HAS_DESTRUCTORS: uint(False),
    }
    return answer_from(answers, name, out)


def _answer_with_binaries(program: Program, name: int, size: int, value: int, size_ret: int) -> int:
    data, count = program.binary.to_bytes() if program.binary else b"", len(program.devices)
    if name == _Info.BINARY_SIZES:
        return answer(word(len(data)) * count, size, value, size_ret)
    require(not value or size >= 8 * count, Status.INVALID_VALUE)
    for address in read(value, count) if value else ():
        write(address, data)
    write(size_ret, word(8 * count))
    return SUCCESS


@handles("clGetProgramBuildInfo")
def get_build_info(handle: int, device: int, name: int, *out: int) -> int | None:
    program = Program.of(handle)
    if program.is_delegated:
        return None
    require(device in [each.int_ptr for each in program.devices], Status.INVALID_DEVICE)
    answers = {
        _BuildInfo.STATUS: uint(program.state.status),
        _BuildInfo.OPTIONS: text(program.state.options),
        _BuildInfo.LOG: text(program.state.log),
        _BuildInfo.BINARY_TYPE: uint(binary_type(program.binary and program.binary.kind)),
        _SIZE_OF_VARIABLES: word(0),
    }
    return answer_from(answers, name, out)


def source_of(handle: int) -> bytes:
    """Empty for a program that was made in another way."""
    if found := Program.find(handle):
        return found.source
    require(handle, Status.INVALID_PROGRAM)
    return asked(below.clGetProgramInfo, handle, _Info.SOURCE).rstrip(b"\0")
