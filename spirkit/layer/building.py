"""Builds, compiles and links programs, or leaves them to the driver."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial

import pyopencl as cl

from spirkit.engine.binaries import Binary
from spirkit.engine.source import Recipe, module_of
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
from spirkit.runtime.device.failures import Status
from spirkit.runtime.launching.compiler import Compiler, Settings
from spirkit.runtime.pyopencl.program_info import BUILT, FAILED

_WRONG_OPTION = re.compile(
    r"cannot read the build options|^(clang\S*: )?error: (unknown|unsupported|invalid|no such)",
    re.M,
)
_FAILURES = {
    "executable": (Status.BUILD_PROGRAM_FAILURE, Status.INVALID_BUILD_OPTIONS),
    "object": (Status.COMPILE_PROGRAM_FAILURE, Status.INVALID_COMPILER_OPTIONS),
}
"""The statuses for wrong code, and for wrong options."""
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
    by_the_driver = partial(below.clBuildProgram, handle, count, devices, options, None, None)
    chosen = chosen_devices(program.devices, count, devices)
    source = Source(program.policy, program.source, read_text(options))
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
    make = partial(_made_of, source, program.il, program.binary, dict(program.constants), kind)
    program.options, (failure, wrong_options) = source.options, _FAILURES[kind]
    if program.is_empty_below or (program.source and _needs_lowering(source, kind)):
        if _attempt(program, devices, make, source):
            return SUCCESS
        return int(wrong_options if _WRONG_OPTION.search(program.log) else failure)
    status = by_the_driver()
    # It may lack something that lowering stands in for. If not, its own log is the better one.
    if status == failure and _attempt(program, devices, make):
        return SUCCESS
    program.is_delegated, program.binary, program.compiler = True, None, None
    program.parts = [lambda: make()[0]] if kind == "object" and status == SUCCESS else []
    return status


def _needs_lowering(source: Source, kind: str) -> bool:
    """A source may declare a sampler and use none."""
    if not source.may_need_lowering():
        return False
    if policy.settings().route or source.asks_for_added_macros():
        return True
    try:
        module = source.compile(kind)[0].module
        return module.takes_images if kind == "executable" else module.sections.has_images
    except Error:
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
    make: Callable[[], tuple[Binary, str]],
    source: Source | None = None,
) -> bool:
    program.is_delegated, program.compiler, program.parts = False, None, []
    if program.source or program.il:
        program.binary = None
    try:
        binary, log = make()
        if binary.kind == "executable":
            recipe = source.recipe() if source and source.text else None
            program.compiler = _checked(program, devices, binary, recipe)
    except Error as error:
        program.status, program.log = FAILED, str(error)
        return False
    program.status, program.log, program.binary = BUILT, log, binary
    return True


def _checked(
    program: Program, devices: Sequence[cl.Device], binary: Binary, recipe: Recipe | None
) -> Compiler:
    route = policy.settings().route or "auto"
    settings = Settings(route, True, False, binary.options, dict(binary.constants), recipe)
    settings = settings._replace(may_be_left_as_written=False)
    settings = settings._replace(without=policy.settings().without)
    compiler = Compiler(program.context, binary.module, program.policy.strategy, settings)
    for device in devices:
        compiler.check(device)
    return compiler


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
    if all(each is None or each.is_delegated for each in inputs):
        arguments = context, count, devices, options, input_count, address, None, None
        handle, status = made_with_status(below.clLinkProgram, *arguments)
        if status == SUCCESS and _LIBRARY in words and all(inputs):
            Program(handle).parts = [part for each in inputs if each for part in each.parts]
    else:
        chosen = chosen_devices(policy.for_context(context).devices, count, devices)
        require(set(words) <= _LINK_OPTIONS, Status.INVALID_LINKER_OPTIONS)
        parts = [part for each in inputs for part in _parts(each)]
        program = Program.empty(context)
        program.devices, program.options, handle = chosen, read_text(options), program.handle
        is_linked = _attempt(program, chosen, partial(_linked, parts, words))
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
