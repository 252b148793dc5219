"""What OpenCL's queries tell of a kernel, as it was written and not as it is lowered."""

from __future__ import annotations

from typing import NamedTuple

from spirkit.codec.lift import lift_signature
from spirkit.engine.build import Build, MemoryUse
from spirkit.engine.device import Device
from spirkit.frontends.declared import Declared, declared_types
from spirkit.ir.signature import Argument, Signature
from spirkit.ir.types import Opaque, Pointer, image_type, sampler

_ADDRESS_QUALIFIER, _ACCESS_QUALIFIER, _TYPE_NAME, _TYPE_QUALIFIER, _NAME = range(0x1196, 0x119B)
_GLOBAL, _LOCAL, _CONSTANT, _PRIVATE = range(0x119B, 0x119F)
_SPACES = {"CrossWorkgroup": _GLOBAL, "Workgroup": _LOCAL, "UniformConstant": _CONSTANT}
_ACCESSES = {"read_only": 0x11A0, "write_only": 0x11A1, "read_write": 0x11A2, None: 0x11A3}
_QUALIFIERS = {"const": 1, "restrict": 2, "volatile": 4, "pipe": 8}
_HINTED_TYPES = ("char", "short", "int", "long", "half", "float", "double")
_GROUP_ATTRIBUTES = {"LocalSize": "reqd_work_group_size", "LocalSizeHint": "work_group_size_hint"}


def argument_info(build: Build, signature: Signature, index: int) -> dict[int, int | str]:
    """The answer to each query of `clGetKernelArgInfo`, by its code."""
    argument, type = signature[index], signature[index].ir_type
    declared = declared_types(build.source.sections, signature.name, len(signature))
    name, qualifiers, _ = declared[index] if declared else _from_spirv(argument)
    access = argument.access if isinstance(type, Opaque) else None
    storage = type.storage if isinstance(type, Pointer) else "CrossWorkgroup" if access else ""
    return {
        _ADDRESS_QUALIFIER: _SPACES.get(storage, _PRIVATE),
        _ACCESS_QUALIFIER: _ACCESSES[access],
        _TYPE_NAME: name,
        _TYPE_QUALIFIER: sum(_QUALIFIERS.get(each, 0) for each in qualifiers),
        _NAME: argument.name,
    }


def _from_spirv(argument: Argument) -> Declared:
    if isinstance(argument.ir_type, Pointer):
        return Declared(
            f"{argument.ir_type.pointee}*", ["const"] * (argument.access == "read_only")
        )
    return Declared(argument.type, [])


def attributes(build: Build, signature: Signature) -> str:
    if build.source.sections.memory_model != "OpenCL":
        return ""
    modes = lift_signature(build.source, signature.name).modes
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


class GroupFacts(NamedTuple):
    memory: MemoryUse
    largest: int
    preferred_multiple: int | None
    """With None, the driver has to say it of the general variant, and may lower the limit too."""


def group_facts(build: Build, signature: Signature, device: Device) -> GroupFacts:
    memory, largest = build.memory_use(signature.name, device), device.largest_group
    if (fitting := device.stack_limit(memory.private)) is not None:
        largest = min(largest, 1 << max(fitting.bit_length() - 1, 0))
    has_variants = any(image_type(each.ir_type) or each.ir_type is sampler for each in signature)
    # A build that no launch uses would take long, and on a CPU registers set no limit.
    is_known = has_variants and device.target.is_cpu
    return GroupFacts(memory, largest, device.preferred_multiple if is_known else None)
