"""Hands a lowered kernel to the driver, as SPIR-V or as OpenCL C."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import pyopencl as cl

from spirkit.backends.opencl_c import write_opencl_c
from spirkit.codec.binary import encode
from spirkit.codec.flatten import flatten
from spirkit.errors import BuildError
from spirkit.ir.unit import Unit
from spirkit.runtime import cache
from spirkit.runtime.loader import POCL_REMAT
from spirkit.runtime.targets import is_pocl
from spirkit.version import VERSION

_quiet = threading.Lock()
"""Python's warning filters are shared by all threads."""


class Code(NamedTuple):
    content: bytes | str
    kernel: str
    options: tuple[str, ...] = ()


def generate(unit: Unit, route: str, device: cl.Device) -> Code:
    # Drivers make symbols and file names of a kernel's name, so it has to be a harmless one.
    name = f"k_{re.sub('[^A-Za-z0-9]', '_', unit.kernel.name)[:48]}_kernel"
    unit.kernel.name = unit.kernel.function.name = name
    if route == "il":
        return Code(encode(flatten(unit)), name)
    source = write_opencl_c(unit)
    later = "2.0" if device.version.startswith("OpenCL 2.") else "3.0"
    is_later = source.needs_opencl_2 and not device.version.startswith("OpenCL 1.")
    return Code(source.text, source.symbols[name], (f"-cl-std=CL{later if is_later else '1.2'}",))


def build(
    context: cl.Context, device: cl.Device, code: Code, options: Sequence[str], *salt: object
) -> cl.Program:
    """The code stands for the module, the bindings and the strategy in the cache's key."""
    if "+debian" in device.driver_version and not shutil.which("ld"):
        raise BuildError("Debian's PoCL ends the process unless the linker `ld` is on the PATH")
    if is_pocl(device):
        # It has a cache of its own, and asking it for a binary makes it compile a second time.
        # That cache goes by the options, and would else keep what was built with moved loads.
        setting = f"-D{POCL_REMAT}={int(os.environ.get(POCL_REMAT) != '0')}"
        return _compile(context, device, code, [*options, setting])
    if not cache.capacity():
        return _compile(context, device, code, options)
    identity = (device.name, device.version, device.driver_version, device.platform.version)
    entry = cache.entry_for(
        code, tuple(options), salt, VERSION, identity, os.environ.get("PYOPENCL_BUILD_OPTIONS")
    )
    if binary := cache.read(entry):
        with suppress(cl.Error):
            return _finish(cl.Program(context, [device], [binary]), device, options)
    program = _compile(context, device, code, options)
    cache.write(entry, program.binaries[program.devices.index(device)])
    return program


def _finish(program: cl.Program, device: cl.Device, options: Sequence[str]) -> cl.Program:
    # What a driver remarks about generated code is nothing that the user can act on.
    with _quiet, warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        program.build(list(options), [device])
    return program


def _compile(
    context: cl.Context, device: cl.Device, code: Code, options: Sequence[str]
) -> cl.Program:
    content = code.content
    try:
        if isinstance(content, bytes):
            return _finish(cl.Program(context, content), device, options)
        # Made this way, it does not go through PyOpenCL's own cache as well.
        program = cl.Program(cl._cl._Program(context, content))
        return _finish(program, device, [*code.options, "-w", *options])
    except cl.Error as error:
        data, suffix = (
            (content, ".spv") if isinstance(content, bytes) else (content.encode(), ".cl")
        )
        with tempfile.NamedTemporaryFile(prefix="spirkit-", suffix=suffix, delete=False) as saved:
            saved.write(data)
        raise BuildError(
            f"the driver of {device.name} refused the generated code, which is saved as "
            f"{saved.name}. Its log:\n{str(error).strip()}"
        ) from None
