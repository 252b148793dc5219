"""The functions of extensions. Hosts call those past the loader, and so past every layer."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from spirkit.errors import UnsupportedError
from spirkit.layer import kernels, shim
from spirkit.layer.calls import EVERY_CALL, guarded, handles, read_text
from spirkit.layer.objects import OBJECTS
from spirkit.layer.shim import Handler, below


def _refusal(_: Handler) -> Handler:
    def refuse(*_: int) -> int:
        raise UnsupportedError("a kernel that spirkit lowers cannot go into a command buffer")

    return refuse


def _suggestion(_: Handler) -> Handler:
    return kernels.suggest_local_size


_TAKE_KERNELS: dict[str, tuple[int, int, Callable[[Handler], Handler]]] = {
    "clSetKernelArgMemPointerINTEL": (3, 0, kernels.pointer_setter),
    "clSetKernelArgDevicePointerEXT": (3, 0, kernels.pointer_setter),
    "clSetKernelArgSVMPointerARM": (3, 0, kernels.pointer_setter),
    "clGetKernelSuggestedLocalWorkSizeKHR": (6, 1, _suggestion),
    "clGetKernelSuggestedLocalWorkSizeINTEL": (6, 1, _suggestion),
    "clCommandNDRangeKernelKHR": (12, 3, _refusal),
}
"""How many parameters each has, which is the kernel, and what makes a handler of the driver's."""


@handles("clGetExtensionFunctionAddressForPlatform", gate=EVERY_CALL)
def address_for_platform(platform: int, name: int) -> int:
    return _address(read_text(name), below.clGetExtensionFunctionAddressForPlatform(platform, name))


@handles("clGetExtensionFunctionAddress", gate=EVERY_CALL)
def address(name: int) -> int:
    return _address(read_text(name), below.clGetExtensionFunctionAddress(name))


def _address(name: str, of_the_driver: int) -> int:
    if name == "clCreateProgramWithILKHR":
        return shim.address_of("clCreateProgramWithIL")
    if name == "clGetKernelSubGroupInfoKHR" and of_the_driver:
        return shim.address_of(name)
    if name in _TAKE_KERNELS and of_the_driver:
        return ctypes.cast(_wrapped(name, of_the_driver), ctypes.c_void_p).value or 0
    return of_the_driver


@cache
def _wrapped(name: str, address: int) -> Any:
    count, position, make = _TAKE_KERNELS[name]
    of_the_driver = shim.foreign(address, count)
    ours = guarded(make(of_the_driver))

    def call(*arguments: int) -> int | None:
        return (ours if arguments[position] in OBJECTS else of_the_driver)(*arguments)

    return ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_size_t] * count)(call)
