"""Finding and choosing devices."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

import pyopencl as cl

from spirkit.errors import Error
from spirkit.runtime.device import loader
from spirkit.runtime.device.targets import device_target, il_version
from spirkit.strategies import registry

_NO_DRIVER = (
    "no OpenCL driver was found. Install your GPU vendor's, or one for the CPU: Intel's with "
    "`pip install intel-opencl-rt intel-cmplr-lib-rt` (spirkit's `cpu` extra, on x86-64 Linux and Windows), "
    "or PoCL with `conda install -c conda-forge pocl-cpu` or `apt install pocl-opencl-icd`. "
    "A driver from pip is found only if spirkit is imported before PyOpenCL's first call"
)
_Choice = TypeVar("_Choice", cl.Platform, cl.Device)

# Intel's driver invalidates a queue once its Python context is gone, and
# `cl.CommandQueue(spirkit.create_context())` keeps no reference to it.
_contexts: list[cl.Context] = []


def no_driver() -> Error:
    if sys.platform == "win32" and (library := loader.pip_runtime()):
        from spirkit.runtime.device import windows

        if cause := windows.why_passed_over("Vendors", library):
            return Error(f"the `cpu` extra's driver was not loaded, since {cause}")
    return Error(_NO_DRIVER)


def _platforms() -> list[cl.Platform]:
    with suppress(cl.Error):
        return list(cl.get_platforms())
    return []


def _devices_of(platform: cl.Platform) -> list[cl.Device]:
    with suppress(cl.Error):
        return list(platform.get_devices())
    return []


class Devices(list[cl.Device]):
    """A list of devices. It is a type of its own, so that a notebook can show it as a table."""


def devices() -> list[cl.Device]:
    """Every device of every driver, each once."""
    return Devices({device: None for platform in _platforms() for device in _devices_of(platform)})


def create_context(device: str | cl.Device | None = None) -> cl.Context:
    """A context on the device that `device`, or else PYOPENCL_CTX, names; or else on the best one.

    A name is `PLATFORM` or `PLATFORM:DEVICE`, each an index or a part of a name such as "pocl".
    """
    if not devices():
        raise no_driver()
    chosen = chosen_devices(device)
    try:
        _contexts.append(cl.Context(chosen))
    except cl.Error as error:
        raise Error(f"the driver cannot open {chosen[0].name}: {error}") from None
    return _contexts[-1]


def chosen_devices(device: str | cl.Device | None = None) -> list[cl.Device]:
    """The devices that `create_context` would use. Without a driver there are none."""
    wanted = device or os.environ.get("PYOPENCL_CTX")
    if isinstance(wanted, cl.Device):
        return [wanted]
    if wanted and devices():
        return _named(str(wanted))
    return sorted(devices(), key=_rank)[:1]


def _rank(device: cl.Device) -> tuple[bool, bool]:
    """Sorts GPUs first, and last a simulator, which claims to be every kind of device."""
    is_gpu, is_cpu = (bool(device.type & kind) for kind in (cl.device_type.GPU, cl.device_type.CPU))
    return is_gpu and is_cpu, not is_gpu


def _named(name: str) -> list[cl.Device]:
    platform_name, _, device_names = name.partition(":")
    if platform := _pick(_platforms(), platform_name):
        found = [_pick(_devices_of(platform), each) for each in device_names.split(",")]
    else:
        found = [None if name.isdigit() else _pick(devices(), name)]
    if None in found:
        known = "; ".join(f"{device.name} ({device.platform.name})" for device in devices())
        raise Error(f"no device matches {name!r}; there are: {known}")
    return [device for device in found if device]


def _pick(choices: Sequence[_Choice], key: str) -> _Choice | None:
    if key.isdigit():
        return choices[int(key)] if int(key) < len(choices) else None
    named = (c for c in choices if key.lower() in f"{c.name} {c.vendor} {c.version}".lower())
    return next(named, None)


def summary(device: cl.Device) -> dict[str, str]:
    """What a device supports, and what `auto` does on it."""
    target, version = device_target(device), il_version(device)
    platform = device.platform
    optional = {"ImageBasic": "images", "Float16": "half", "Float64": "double"}
    return {
        "Index": f"{_platforms().index(platform)}:{_devices_of(platform).index(device)}",
        "Device": target.name,
        "Driver": f"{platform.name} {device.driver_version}",
        "Has": ", ".join(name for key, name in optional.items() if key in target.capabilities),
        "SPIR-V": "up to {}.{}".format(*version) if version else "no",
        "Route": "il" if version else "source",
        "Strategy": registry.preferences(target)[0][0].name,
    }
