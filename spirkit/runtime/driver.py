"""Hands a lowered kernel to the driver, as SPIR-V or as OpenCL C."""

from __future__ import annotations

import re
import tempfile
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import pyopencl as cl

from spirkit.backends.opencl_c import write_opencl_c
from spirkit.codec.binary import encode
from spirkit.codec.flatten import flatten
from spirkit.errors import BuildError
from spirkit.ir.unit import Unit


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


def build(context: cl.Context, device: cl.Device, code: Code, options: Sequence[str]) -> cl.Program:
    try:
        program = cl.Program(context, code.content)
        # What a driver remarks about generated code is nothing that the user can act on.
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            program.build(
                [*code.options, *["-w"] * isinstance(code.content, str), *options], [device]
            )
    except cl.Error as error:
        data, suffix = (
            (code.content.encode(), ".cl")
            if isinstance(code.content, str)
            else (code.content, ".spv")
        )
        with tempfile.NamedTemporaryFile(prefix="spirkit-", suffix=suffix, delete=False) as saved:
            saved.write(data)
        raise BuildError(
            f"the driver of {device.name} refused the generated code, which is saved as "
            f"{saved.name}. Its log:\n{str(error).strip()}"
        ) from None
    return program
