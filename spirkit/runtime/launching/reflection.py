"""What OpenCL's queries tell of a kernel, as it was written and not as it is lowered."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pyopencl as cl

from spirkit.codec.lift import lift_signature
from spirkit.frontends.declared import Declared, declared_types
from spirkit.ir.signature import Argument, Signature
from spirkit.ir.types import Opaque, Pointer, image_type, sampler
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.device.targets import device_target, query
from spirkit.runtime.launching.executable import Executable

_SPACES = {"CrossWorkgroup": "GLOBAL", "UniformConstant": "CONSTANT", "Workgroup": "LOCAL"}
_QUALIFIERS = {"const": 1, "restrict": 2, "volatile": 4, "pipe": 8}
_HINTED_TYPES = ("char", "short", "int", "long", "half", "float", "double")
_GROUP_ATTRIBUTES = {"LocalSize": "reqd_work_group_size", "LocalSizeHint": "work_group_size_hint"}


def argument_info(executable: Executable, signature: Signature, index: int) -> dict[int, Any]:
    """The answer to each `cl.kernel_arg_info` for one argument."""
    argument, info = signature[index], cl.kernel_arg_info
    type, declared = (
        argument.ir_type,
        declared_types(executable.build.source.sections, signature.name, len(signature)),
    )
    name, qualifiers, _ = declared[index] if declared else _from_spirv(argument)
    has_access = isinstance(type, Opaque) and argument.access
    space = _SPACES.get(type.storage) if isinstance(type, Pointer) else has_access and "GLOBAL"
    access = str(argument.access).upper() if has_access else "NONE"
    return {
        info.ADDRESS_QUALIFIER: getattr(cl.kernel_arg_address_qualifier, space or "PRIVATE"),
        info.ACCESS_QUALIFIER: getattr(cl.kernel_arg_access_qualifier, access),
        info.TYPE_NAME: name,
        info.TYPE_QUALIFIER: sum(_QUALIFIERS.get(each, 0) for each in qualifiers),
        info.NAME: argument.name,
    }


def _from_spirv(argument: Argument) -> Declared:
    if isinstance(argument.ir_type, Pointer):
        return Declared(
            f"{argument.ir_type.pointee}*", ["const"] * (argument.access == "read_only")
        )
    return Declared(argument.type, [])


def attributes(executable: Executable, signature: Signature) -> str:
    if executable.build.source.sections.memory_model != "OpenCL":
        return ""
    modes = lift_signature(executable.build.source, signature.name).modes
    found = [
        f"{name}({','.join(map(str, modes[mode]))})"
        for mode, name in _GROUP_ATTRIBUTES.items()
        if mode in modes
    ]
    for hint in modes.get("VecTypeHint", ()):
        lanes, scalar = divmod(hint, 1 << 16)
        if scalar < len(_HINTED_TYPES):
            found.append(f"vec_type_hint({_HINTED_TYPES[scalar]}{lanes if lanes > 1 else ''})")
    return " ".join(found)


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
        multiple = query(device, "preferred_work_group_size_multiple") or 1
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
