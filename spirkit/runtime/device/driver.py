"""Hands a lowered kernel to the driver, as SPIR-V or as OpenCL C."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import pyopencl as cl

from spirkit.backends.opencl_c import write_opencl_c
from spirkit.base.version import VERSION
from spirkit.codec.binary import encode
from spirkit.codec.flatten import flatten
from spirkit.conversion.workarounds import Workaround
from spirkit.engine import cache
from spirkit.errors import BuildError
from spirkit.ir.types import image_type
from spirkit.ir.unit import OPENCL_C_2, Unit
from spirkit.runtime.device import adapter
from spirkit.runtime.device.loader import POCL_REMAT
from spirkit.runtime.device.targets import (
    device_target,
    has_core_il,
    has_uneven_groups,
    opencl_version,
)

UNIFORM_GROUPS = "-cl-uniform-work-group-size"
_LATEST_LANGUAGE = {1: "CL1.2", 2: "CL2.0"}
"""By the major version of the device. Later ones have OpenCL C 3.0."""


class Code(NamedTuple):
    content: bytes | str
    kernel: str
    options: tuple[str, ...] = ()
    is_the_users: bool = False
    """Whether it is OpenCL C as it was written. The driver's refusal is then a `cl.Error`."""


def generate(unit: Unit, route: str, device: cl.Device, uneven_groups: bool = False) -> Code:
    """Only OpenCL C 2.0 and later have `uneven_groups`, so the code then has to be such."""
    # Drivers make symbols and file names of a kernel's name, so it has to be a harmless one.
    name = f"k_{re.sub('[^A-Za-z0-9]', '_', unit.kernel.name)[:48]}_kernel"
    unit.kernel.name = unit.kernel.function.name = name
    options = [UNIFORM_GROUPS] if has_uneven_groups(device) and not uneven_groups else []
    latest = _LATEST_LANGUAGE.get(opencl_version(device)[0], "CL3.0")
    if route == "il":
        if uneven_groups and not unit.is_opencl_2:
            unit.language = OPENCL_C_2
        # Also for SPIR-V, a driver may choose its built-in functions and barriers by this option.
        options += [f"-cl-std={latest}"] * (
            unit.is_opencl_2 or "GenericPointer" in unit.capabilities
        )
        return Code(encode(flatten(unit)), name, tuple(options))
    source = write_opencl_c(unit)
    is_later = source.needs_opencl_2 or uneven_groups or _lacks_images_in_opencl_1(unit, device)
    options += [f"-cl-std={latest if is_later else 'CL1.2'}", "-w"]
    return Code(source.text, source.symbols[name], tuple(options))


def _lacks_images_in_opencl_1(unit: Unit, device: cl.Device) -> bool:
    has_images = any(image_type(each.type) for each in unit.kernel.function.parameters)
    return has_images and Workaround.OPENCL_C_3_FOR_IMAGES in device_target(device).workarounds


def build(
    context: cl.Context, device: cl.Device, code: Code, options: Sequence[str], *salt: object
) -> adapter.DriverProgram:
    """The code stands for the module, the bindings and the strategy in the cache's key."""
    workarounds, options = device_target(device).workarounds, [*code.options, *options]
    if Workaround.LOOK_FOR_THE_LINKER in workarounds and not shutil.which("ld"):
        raise BuildError("Debian's PoCL ends the process unless the linker `ld` is on the PATH")
    if Workaround.NO_REPEATED_LOADS in workarounds:
        # The driver's cache goes by the options, and would keep what was built with moved loads.
        options.append(f"-D{POCL_REMAT}={int(os.environ.get(POCL_REMAT) != '0')}")
    if Workaround.NO_OPTIMISER in workarounds:
        options.append("-cl-opt-disable")
    if Workaround.NO_BINARIES in workarounds or not cache.capacity():
        return _compile(context, device, code, options)
    identity = (device.name, device.version, device.driver_version, device.platform.version)
    entry = cache.entry_for(code.content, tuple(options), salt, VERSION, identity)
    if binary := cache.read(entry):
        with suppress(cl.Error):
            program = adapter.program_from_binary(context, device, binary)
            return adapter.build(program, [device], options)
    program = _compile(context, device, code, options)
    # Some drivers give no binaries unless the program is built for all devices of its context.
    with suppress(cl.Error):
        cache.write(entry, adapter.binary_of(program, device))
    return program


def _compile(
    context: cl.Context, device: cl.Device, code: Code, options: Sequence[str]
) -> adapter.DriverProgram:
    if code.is_the_users:
        return adapter.build(adapter.program_from_source(context, code.content), [device], options)
    try:
        return adapter.build(_create(context, device, code.content), [device], options)
    except cl.Error as error:
        raise BuildError(
            f"the driver of {device.name} refused the generated code, which is saved as "
            f"{_save(code.content)}. Its log:\n{str(error).strip()}"
        ) from None


def _create(context: cl.Context, device: cl.Device, content: bytes | str) -> adapter.DriverProgram:
    if isinstance(content, str):
        return adapter.program_from_source(context, content)
    if has_core_il(device):
        return adapter.program_from_il(context, content)
    return adapter.program_from_khr_il(context, content)


def _save(content: bytes | str) -> str:
    data, suffix = (content, ".spv") if isinstance(content, bytes) else (content.encode(), ".cl")
    with tempfile.NamedTemporaryFile(prefix="spirkit-", suffix=suffix, delete=False) as saved:
        saved.write(data)
    return saved.name
