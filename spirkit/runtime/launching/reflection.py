"""What OpenCL's queries tell of a kernel's work-groups on a device."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pyopencl as cl

from spirkit.engine.reflection import group_facts
from spirkit.ir.signature import Signature
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.launching.executable import Executable


def group_info(
    executable: Executable, signature: Signature, device: cl.Device, arguments: Iterable[Any]
) -> dict[int, Any]:
    """The answer to each `cl.kernel_work_group_info`, with the `arguments` set so far."""
    passed = sum(each.size for each in arguments if isinstance(each, cl.LocalMemory))
    info = cl.kernel_work_group_info
    memory, largest, multiple = group_facts(executable.build, signature, describe_device(device))
    if multiple is None:
        kernel = executable.general_variant(signature.name, device).kernel
        largest = min(largest, kernel.get_work_group_info(info.WORK_GROUP_SIZE, device))
        multiple = kernel.get_work_group_info(info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE, device)
    return {
        info.WORK_GROUP_SIZE: largest,
        info.COMPILE_WORK_GROUP_SIZE: list(signature.local_size or (0, 0, 0)),
        info.LOCAL_MEM_SIZE: memory.local + passed,
        info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE: min(multiple, largest),
        info.PRIVATE_MEM_SIZE: memory.private,
    }
