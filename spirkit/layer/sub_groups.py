"""What a kernel says of its sub-groups, which may be spirkit's."""

from __future__ import annotations

import math

from spirkit.codec.lift import lift_signature
from spirkit.layer.calls import answer_from, handles, read, require, word
from spirkit.layer.kernels import Kernel
from spirkit.layer.shim import below
from spirkit.runtime.device.failures import Status
from spirkit.runtime.device.targets import has_core_il

_SIZE, _COUNT, _GROUP_FOR_COUNT = 0x2033, 0x2034, 0x11B8
_MOST, _REQUIRED_COUNT, _REQUIRED_SIZE = 0x11B9, 0x11BA, 0x410A


@handles("clGetKernelSubGroupInfo", "clGetKernelSubGroupInfoKHR")
def get_sub_group_info(
    handle: int, device_handle: int, name: int, size: int, address: int, *out: int
) -> int:
    kernel = Kernel.of(handle)
    device = kernel.device(device_handle)
    variant = kernel.executable.general_variant(kernel.signature.name, device)
    width, largest = variant.plan.launch.sub_group, variant.groups.largest
    if width is None:
        query = (
            below.clGetKernelSubGroupInfo
            if has_core_il(device)
            else below.clGetKernelSubGroupInfoKHR
        )
        return query(variant.kernel.int_ptr, device.int_ptr, name, size, address, *out)
    modes = lift_signature(kernel.executable.build.source, kernel.signature.name).modes
    answers = {
        _MOST: word(-(-largest // width)),
        _REQUIRED_COUNT: word(0),
        _REQUIRED_SIZE: word(*modes.get("SubgroupSize", [0])),
    }
    if name not in answers:
        require(address and size in (8, 16, 24), Status.INVALID_VALUE)
        given, axes = math.prod(read(address, size // 8)), out[0] // 8 or 3
        group = (given * width, 1, 1) if given * width <= largest else (0, 0, 0)
        answers = {
            _SIZE: word(width),
            _COUNT: word(-(-given // width)),
            _GROUP_FOR_COUNT: word(*group[:axes]),
        }
    return answer_from(answers, name, out)
