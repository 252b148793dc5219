"""Builds, compiles and links programs, or leaves them to the driver."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import pyopencl as cl

from spirkit.engine.binaries import Binary
from spirkit.engine.build import Build
from spirkit.engine.delegation import reason_in_module
from spirkit.engine.settings import BuildState
from spirkit.engine.source import module_of
from spirkit.errors import BuildError, Error
from spirkit.frontends.clang.options import split_options
from spirkit.layer import policy, shim
from spirkit.layer.calls import (
    EVERY_CALL,
    SUCCESS,
    asked_number,
    handles,
    made_with_status,
    read,
    read_text,
    require,
    uint,
    write,
)
from spirkit.layer.programs import Part, Program, chosen_devices, source_of
from spirkit.layer.shim import below
from spirkit.layer.sources import Source
from spirkit.module import link
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.device.driver import check_linker, lacks_linker
from spirkit.runtime.device.failures import Status
from spirkit.runtime.launching.executable import Executable

_WRONG_OPTION = re.compile(
    r"cannot read the build options|^(clang\S*: )?error: (unknown|unsupported|invalid|no such)",
    re.M,
)
_FAILURES = {
    "executable": (Status.BUILD_PROGRAM_FAILURE, Status.INVALID_BUILD_OPTIONS),
    "object": (Status.COMPILE_PROGRAM_FAILURE, Status.INVALID_COMPILER_OPTIONS),
}
"""The statuses for wrong code, and for wrong options."""
Make = Callable[[], tuple[Binary, str]]
"""Gives a program's binary, with the compiler's remarks."""
_LIBRARY = "-create-library"
_LINK_OPTIONS = {
    *(_LIBRARY, "-enable-link-options", "-cl-denorms-are-zero", "-cl-no-signed-zeros"),
    *("-cl-unsafe-math-optimizations", "-cl-finite-math-only", "-cl-fast-relaxed-math"),
    *("-cl-no-subgroup-ifp", "-cl-kernel-arg-info", "-g"),
}


@handles("clBuildProgram", gate=EVERY_CALL)
def build_program(
    handle: int, count: int, devices: int, options: int, callback: int, data: int
) -> int | None:
    program = _program(handle, callback, data)
    if program is None:
        return None
    chosen = chosen_devices(program.devices, count, devices)
    source = Source(program.policy, program.source, read_text(options))
    given = source.options_for_the_driver()
    by_the_driver = partial(below.clBuildProgram, handle, count, devices, given, None, None)
    status = _translate(program, chosen, source, "executable", by_the_driver)
    if program.is_delegated and not program.il:
        program.forget()
        program.close()
    shim.notify(callback, handle, data)
    return status


@handles("clCompileProgram", gate=EVERY_CALL)
def compile_program(handle: int, count: int, devices: int, options: int, *rest: int) -> int | None:
    header_count, headers, names, callback, data = rest
    program = _program(handle, callback, data)
    if program is None:
        return None
    require(bool(header_count) == bool(headers) == bool(names), Status.INVALID_VALUE)
    require(program.source or program.il, Status.INVALID_OPERATION)
    pairs = zip(read(names, header_count), read(headers, header_count), strict=True)
    # Of two headers with one name, the first counts.
    texts = {read_text(name): source_of(header) for name, header in reversed(list(pairs))}
    arguments = handle, count, devices, options, header_count, headers, names, None, None
    chosen = chosen_devices(program.devices, count, devices)
    source = Source(program.policy, program.source, read_text(options), texts)
    status = _translate(
        program, chosen, source, "object", partial(below.clCompileProgram, *arguments)
    )
    shim.notify(callback, handle, data)
    return status


def _program(handle: int, callback: int, data: int) -> Program | None:
    """None for one that only the driver can deal with."""
    require(handle, Status.INVALID_PROGRAM)
    program = Program.find(handle)
    if program is None:
        context = asked_number(below.clGetProgramInfo, handle, cl.program_info.CONTEXT)
        if not policy.for_context(context).changes_anything or not (source := source_of(handle)):
            return None
        program = Program(handle, source)
    if program.is_delegated and not (program.source or program.il):
        return None
    require(callback or not data, Status.INVALID_VALUE)
    require(not program.kernels, Status.INVALID_OPERATION)
    return program


def _translate(
    program: Program,
    devices: Sequence[cl.Device],
    source: Source,
    kind: str,
    by_the_driver: Callable[[], int],
) -> int:
    make = cache(
        partial(_made_of, source, program.il, program.binary, dict(program.constants), kind)
    )
    failure, wrong_options = _FAILURES[kind]
    if program.is_empty_below or not _is_left_to_the_driver(program, source, make):
        if _attempt(program, devices, make, source.options, source):
            return SUCCESS
        return int(wrong_options if _WRONG_OPTION.search(program.state.log) else failure)
    status = by_the_driver()
    # It may lack something that lowering stands in for. If not, its own log is the better one.
    if status == failure and _attempt(program, devices, make, source.options):
        return SUCCESS
    program.is_delegated, program.binary, program.executable = True, None, None
    program.parts = [lambda: make()[0]] if kind == "object" and status == SUCCESS else []
    return status


def _is_left_to_the_driver(program: Program, source: Source, make: Make) -> bool:
    """The engine decides, wherever there is a module to show it."""
    on = program.policy
    if source.asks_for_added_macros() or any(map(lacks_linker, on.devices)):
        return False
    names_images = source.names_lowered_images()
    may_be_left = not names_images and not on.settings.must_lower
    if may_be_left and (not on.may_lower_any_program or source.asks_for_the_drivers_macros()):
        return True
    try:
        binary, _ = make()
        if binary.kind != "executable":
            return not reason_in_module(binary.module, on.strategy, on.settings, is_whole=False)
        return _build_of(on, binary, source).can_be_left_to_the_driver()
    except Exception:  # Whatever keeps spirkit from looking, the driver may still build it.
        return may_be_left


def _is_link_left_to_the_driver(
    on: policy.Policy, inputs: Sequence[Program | None], words: Sequence[str]
) -> bool:
    """A fault of the driver shows only in the whole program, so objects wait for their link."""
    ours = [each for each in inputs if each]
    if not all(each.is_delegated for each in ours):
        return False
    is_whole = len(ours) == len(inputs) and all(each.parts for each in ours)
    if not is_whole or _LIBRARY in words or not set(words) <= _LINK_OPTIONS:
        return True
    if any(Source(on, each.source, "").asks_for_the_drivers_macros() for each in ours):
        return True
    try:
        binary, _ = _linked([part for each in ours for part in each.parts], words)
        return _build_of(on, binary, None).can_be_left_to_the_driver()
    except Exception:  # As for a build.
        return True


def _made_of(
    source: Source,
    il: bytes,
    stored: Binary | None,
    constants: dict[int | str, int | float],
    kind: str,
) -> tuple[Binary, str]:
    if source.text:
        return source.compile(kind)
    options = tuple(split_options([source.options]))
    if il:
        return Binary(module_of(il), kind, options, tuple(constants.items())), ""
    if stored is None:
        raise BuildError("the program is what a failed link left, and has no code")
    return stored._replace(kind=kind), ""


def _attempt(
    program: Program,
    devices: Sequence[cl.Device],
    make: Make,
    options: str,
    source: Source | None = None,
) -> bool:
    program.is_delegated, program.executable, program.parts = False, None, []
    if program.source or program.il:
        program.binary = None
    try:
        binary, log = make()
        if binary.kind == "executable":
            # With some kernels as written, one program would be compiled with two sets of macros.
            build = _build_of(program.policy, binary, source, must_lower=True)
            for device in devices:
                check_linker(device)
                build.check(describe_device(device))
            program.executable = Executable(program.context, build)
    except Error as error:
        program.state = BuildState.failed(options, error)
        return False
    program.state, program.binary = BuildState.built(options, log), binary
    return True


def _build_of(
    on: policy.Policy, binary: Binary, source: Source | None, must_lower: bool = False
) -> Build:
    settings = replace(
        on.settings,
        must_lower=must_lower or on.settings.must_lower,
        options=binary.options,
        constants=dict(binary.constants),
        recipe=source.recipe() if source and source.text else None,
    )
    return Build(binary.module, on.described, on.strategy, settings)


@handles("clLinkProgram", gate=EVERY_CALL)
def link_program(context: int, count: int, devices: int, options: int, *rest: int) -> int | None:
    input_count, address, callback, data, status_address = rest
    if not input_count or not address:
        return None
    inputs = [Program.find(each) for each in read(address, input_count)]
    if not any(inputs):
        return None
    require(callback or not data, Status.INVALID_VALUE)
    words = read_text(options).split()
    if _is_link_left_to_the_driver(policy.for_context(context), inputs, words):
        arguments = context, count, devices, options, input_count, address, None, None
        handle, status = made_with_status(below.clLinkProgram, *arguments)
        if status == SUCCESS and _LIBRARY in words and all(inputs):
            Program(handle).parts = [part for each in inputs if each for part in each.parts]
    else:
        chosen = chosen_devices(policy.for_context(context).devices, count, devices)
        require(set(words) <= _LINK_OPTIONS, Status.INVALID_LINKER_OPTIONS)
        parts = [part for each in inputs for part in _parts(each)]
        program = Program.empty(context)
        program.devices, handle = chosen, program.handle
        is_linked = _attempt(program, chosen, partial(_linked, parts, words), read_text(options))
        status = SUCCESS if is_linked else Status.LINK_PROGRAM_FAILURE
    if not handle:
        return status
    write(status_address, uint(status))
    shim.notify(callback, handle, data)
    return handle


def _parts(program: Program | None) -> Sequence[Part]:
    if program is None:
        return [_foreign_part]
    if program.is_delegated:
        require(program.parts, Status.INVALID_OPERATION)
        return program.parts
    binary = program.binary
    require(binary and binary.kind != "executable", Status.INVALID_OPERATION)
    return [lambda: binary] if binary else []


def _foreign_part() -> Binary:
    raise BuildError(
        "one input is not compiled, or is a binary of the driver's, which cannot be linked with "
        "code that spirkit lowers: compile it from source or SPIR-V"
    )


def _linked(parts: Sequence[Part], words: Sequence[str]) -> tuple[Binary, str]:
    binaries = [part() for part in parts]
    constants: dict[int | str, int | float | None] = {}
    for binary in binaries:
        for id in binary.module.declarations.specializable_types():
            value = dict(binary.constants).get(id)
            if constants.setdefault(id, value) != value:
                raise BuildError(f"the inputs give specialization constant {id} different values")
    common = set.intersection(*(set(each.options) for each in binaries))
    return Binary(
        link(*(each.module for each in binaries)),
        "library" if _LIBRARY in words else "executable",
        tuple(sorted(common.union(words))),
        tuple((id, value) for id, value in constants.items() if value is not None),
    ), ""
