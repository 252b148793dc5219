"""What a driver is given to build: SPIR-V or OpenCL C, and the options for it."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Sequence
from typing import NamedTuple

from spirkit.backends.opencl_c import write_opencl_c
from spirkit.base.variables import POCL_REMAT
from spirkit.codec.binary import encode
from spirkit.codec.flatten import flatten
from spirkit.codec.listing import Listing
from spirkit.conversion.target import Target
from spirkit.conversion.versions import can_bring_down
from spirkit.conversion.workarounds import Workaround
from spirkit.engine.device import Device
from spirkit.errors import BuildError, UnsupportedError
from spirkit.ir.types import image_type
from spirkit.ir.unit import OPENCL_C_2, Unit

UNIFORM_GROUPS, NO_OPTIMISER = "-cl-uniform-work-group-size", "-cl-opt-disable"
RELAXING = frozenset({"-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"})
_LATEST_LANGUAGE = {1: "CL1.2", 2: "CL2.0"}
"""The newest OpenCL C for each major version of a device. Later ones have OpenCL C 3.0."""
_FOR_EVERY_DRIVER = {
    *("-cl-denorms-are-zero", "-cl-fp32-correctly-rounded-divide-sqrt", NO_OPTIMISER),
    *("-cl-mad-enable", "-cl-no-signed-zeros", "-cl-unsafe-math-optimizations"),
    *("-cl-finite-math-only", "-cl-fast-relaxed-math", UNIFORM_GROUPS),
}
"""The options that still mean something once the source is compiled."""
_FOR_A_VENDORS_GPU = {
    "-cl-nv-": "NVIDIA",
    "-cl-intel-": "Intel",
    "-cl-arm-": "ARM",
    "-qcom-": "QUALCOMM",
}


class Code(NamedTuple):
    content: bytes | str
    kernel: str
    options: tuple[str, ...] = ()
    is_the_users: bool = False
    """Whether it is OpenCL C as it was written. The driver's refusal is then a `cl.Error`."""
    is_a_binary: bool = False
    """Whether the bytes are a program binary of the driver's, and not SPIR-V."""
    salt: object = None
    """What else the driver's build depends on, for the key of the cache."""

    def with_options(self, *more: str) -> Code:
        return self._replace(options=(*self.options, *more))


STORE_ADDRESS = Code(
    """
typedef struct __attribute__((packed)) { uintptr_t value; } Address;
kernel void store_address(global char *holder, int at, global char *target, int offset)
{
    ((global Address *)(holder + at))->value = (uintptr_t)target + offset;
}
""",
    "store_address",
)
"""Gives a program-scope pointer its first value. Only a kernel can know where a buffer lies."""


def choose_route(asked: str, devices: Sequence[Device], listing: Listing) -> tuple[str, str]:
    """Returns the route and the reason for it.

    It goes by what the devices say, since a driver's refusal of IL explains nothing.
    """
    reason = "it was asked for"
    for device in devices:
        newest = device.il_version
        if asked == "il" and newest is None:
            raise UnsupportedError(
                f"the driver of {device.target.name} takes no SPIR-V: use route='auto' or 'source'"
            )
        if asked == "auto":
            if newest is None:
                return "source", "the driver takes no SPIR-V"
            reason = "the driver takes SPIR-V up to {}.{}".format(*newest)
            if not can_bring_down(listing, newest):
                return "source", f"{reason}, which is too old for the module"
    return "il" if asked == "auto" else asked, reason


def driver_options(options: Sequence[str], target: Target) -> list[str]:
    """The user's options that a driver also gets with generated code."""
    own = tuple(
        prefix
        for prefix, vendor in _FOR_A_VENDORS_GPU.items()
        if target.vendor.startswith(vendor) and not target.is_cpu
    )
    return [option for option in options if option in _FOR_EVERY_DRIVER or option.startswith(own)]


def options_against_faults(
    workarounds: Collection[Workaround], may_have_barriers: bool = True
) -> list[str]:
    """The options that a driver with these faults needs, also for source as it was written."""
    options = []
    if Workaround.NO_REPEATED_LOADS in workarounds and may_have_barriers:
        # The driver's cache goes by the options, and would keep what was built with moved loads.
        options.append(f"-D{POCL_REMAT}={int(os.environ.get(POCL_REMAT) != '0')}")
    if Workaround.NO_OPTIMISER in workarounds:
        options.append("-cl-opt-disable")
    return options


def lacks_linker(device: Device, path: str | None = None) -> bool:
    """`path` is the PATH of the driver's process, if that is another."""
    looks_for_one = Workaround.LOOK_FOR_THE_LINKER in device.target.workarounds
    return looks_for_one and not shutil.which("ld", path=path)


def check_linker(device: Device, path: str | None = None) -> None:
    if lacks_linker(device, path):
        raise BuildError("Debian's PoCL ends the process unless the linker `ld` is on the PATH")


def generate(unit: Unit, route: str, device: Device, uneven_groups: bool = False) -> Code:
    """Only OpenCL C 2.0 and later have `uneven_groups`, so the code then has to be such."""
    # Drivers make symbols and file names of a kernel's name, so it has to be a harmless one.
    name = f"k_{re.sub('[^A-Za-z0-9]', '_', unit.kernel.name)[:48]}_kernel"
    unit.kernel.name = unit.kernel.function.name = name
    options = [UNIFORM_GROUPS] if device.has_uneven_groups and not uneven_groups else []
    latest = _LATEST_LANGUAGE.get(device.opencl_version[0], "CL3.0")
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


def _lacks_images_in_opencl_1(unit: Unit, device: Device) -> bool:
    has_images = any(image_type(each.type) for each in unit.kernel.function.parameters)
    return has_images and Workaround.OPENCL_C_3_FOR_IMAGES in device.target.workarounds
