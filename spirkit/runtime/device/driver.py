"""Has the driver build the engine's code, and keeps its binaries."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from contextlib import suppress

import pyopencl as cl

from spirkit.base.version import VERSION
from spirkit.conversion.workarounds import Workaround
from spirkit.engine import cache
from spirkit.engine.code import Code, check_linker, options_against_faults
from spirkit.errors import BuildError
from spirkit.runtime.device import adapter
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.device.targets import device_target


def build(context: cl.Context, device: cl.Device, code: Code) -> adapter.DriverProgram:
    """The code stands for the module, the variant and the strategy in the cache's key."""
    workarounds, options = device_target(device).workarounds, [*code.options]
    check_linker(describe_device(device))
    options += options_against_faults(workarounds)
    if Workaround.NO_BINARIES in workarounds or not cache.capacity():
        return _compile(context, device, code, options)
    identity = (device.name, device.version, device.driver_version, device.platform.version)
    entry = cache.entry_for(code.content, tuple(options), code.salt, VERSION, identity)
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
    if code.is_a_binary and isinstance(code.content, bytes):
        return adapter.build(
            adapter.program_from_binary(context, device, code.content), [device], options
        )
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
    if describe_device(device).has_core_il:
        return adapter.program_from_il(context, content)
    return adapter.program_from_khr_il(context, content)


def _save(content: bytes | str) -> str:
    data, suffix = (content, ".spv") if isinstance(content, bytes) else (content.encode(), ".cl")
    with tempfile.NamedTemporaryFile(prefix="spirkit-", suffix=suffix, delete=False) as saved:
        saved.write(data)
    return saved.name
