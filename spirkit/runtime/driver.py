"""Hands lowered code to the driver."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Sequence

import pyopencl as cl

from spirkit.errors import BuildError


def build(
    context: cl.Context, device: cl.Device, code: bytes, options: Sequence[str]
) -> cl.Program:
    try:
        with warnings.catch_warnings():
            # What a driver remarks about generated code is nothing that the user can act on.
            warnings.simplefilter("ignore", cl.CompilerWarning)
            program = cl.Program(context, code)
            program.build(list(options), [device])
            return program
    except cl.Error as error:
        with tempfile.NamedTemporaryFile(prefix="spirkit-", suffix=".spv", delete=False) as saved:
            saved.write(code)
        raise BuildError(
            f"the driver of {device.name} refused the generated code, which is saved as "
            f"{saved.name}. Its log:\n{str(error).strip()}"
        ) from None
