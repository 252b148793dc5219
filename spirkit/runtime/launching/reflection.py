"""What OpenCL's queries tell of a kernel's work-groups on a device."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pyopencl as cl

from spirkit.ir.signature import Signature
from spirkit.ir.types import image_type, sampler
from spirkit.runtime.device.description import answers_of, describe_device
from spirkit.runtime.device.targets import device_target
from spirkit.runtime.launching.executable import Executable


def group_info(
    executable: Executable, signature: Signature, device: cl.Device, arguments: Iterable[Any]
) -> dict[int, Any]:
    """The answer to each `cl.kernel_work_group_info`, with the `arguments` set so far."""
    passed = sum(each.size for each in arguments if isinstance(each, cl.LocalMemory))
    info, memory = (
        cl.kernel_work_group_info,
        executable.build.memory_use(signature.name, describe_device(device)),
    )
    has_variants = any(image_type(a.ir_type) or a.ir_type is sampler for a in signature)
    if has_variants and device_target(device).is_cpu:
        # A build that no launch uses would take long, and on a CPU registers set no limit.
        largest = device.max_work_group_size
        multiple = answers_of(device)["preferred_work_group_size_multiple"] or 1
    else:
        kernel = executable.general_variant(signature.name, device).kernel
        largest = kernel.get_work_group_info(info.WORK_GROUP_SIZE, device)
        multiple = kernel.get_work_group_info(info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE, device)
    if (fitting := describe_device(device).stack_limit(memory.private)) is not None:
        largest = min(largest, 1 << max(fitting.bit_length() - 1, 0))
    return {
        info.WORK_GROUP_SIZE: largest,
        info.COMPILE_WORK_GROUP_SIZE: list(signature.local_size or (0, 0, 0)),
        info.LOCAL_MEM_SIZE: memory.local + passed,
        info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE: min(multiple, largest),
        info.PRIVATE_MEM_SIZE: memory.private,
    }
