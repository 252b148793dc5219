"""The numbers and names with which SPIR-V speaks of work-items."""

from spirkit.ir.types import Type, i32, vector

ALL_DEVICES, DEVICE, WORK_GROUP, SUB_GROUP, WORK_ITEM = range(5)
"""Scopes, from the widest down."""

RELAXED, ACQUIRE, RELEASE, ACQUIRE_RELEASE, SEQUENTIAL = 0, 0x2, 0x4, 0x8, 0x10
ORDERS = ACQUIRE | RELEASE | ACQUIRE_RELEASE | SEQUENTIAL
"""Memory semantics have at most one of these bits, and any of those for what they order."""
LOCAL_MEMORY, GLOBAL_MEMORY, IMAGE_MEMORY = 0x100, 0x200, 0x800
BOTH_FENCES = LOCAL_MEMORY | GLOBAL_MEMORY

FENCE_FLAGS = {LOCAL_MEMORY: 1, GLOBAL_MEMORY: 2, IMAGE_MEMORY: 4}
SCOPE_NUMBERS = {WORK_ITEM: 0, WORK_GROUP: 1, DEVICE: 2, ALL_DEVICES: 3, SUB_GROUP: 4}
ORDER_NUMBERS = {RELAXED: 0, ACQUIRE: 2, RELEASE: 3, ACQUIRE_RELEASE: 4, SEQUENTIAL: 5}
"""The values of OpenCL C's constants for them, as clang compiles those."""

PER_AXIS = {
    "GlobalInvocationId": "get_global_id",
    "GlobalSize": "get_global_size",
    "GlobalOffset": "get_global_offset",
    "LocalInvocationId": "get_local_id",
    "WorkgroupId": "get_group_id",
    "WorkgroupSize": "get_local_size",
    "NumWorkgroups": "get_num_groups",
    "EnqueuedWorkgroupSize": "get_enqueued_local_size",
}
"""The built-in variables that have three lanes, each with its function in OpenCL C."""

SUB_GROUP_MASKS = {
    f"Subgroup{name}Mask": f"get_sub_group_{name.lower()}_mask"
    for name in ("Eq", "Ge", "Gt", "Le", "Lt")
}

SUB_GROUP_COUNTS = {
    "SubgroupSize": "get_sub_group_size",
    "SubgroupMaxSize": "get_max_sub_group_size",
    "NumSubgroups": "get_num_sub_groups",
    "NumEnqueuedSubgroups": "get_enqueued_num_sub_groups",
    "SubgroupId": "get_sub_group_id",
    "SubgroupLocalInvocationId": "get_sub_group_local_id",
}
LINEAR_IDS = {
    "GlobalLinearId": "get_global_linear_id",
    "LocalInvocationIndex": "get_local_linear_id",
}


def builtin_types(size: Type) -> dict[str, Type]:
    """What each built-in variable holds in OpenCL, where `size` is `size_t`."""
    return {
        **dict.fromkeys(PER_AXIS, vector(size, 3)),
        **dict.fromkeys(LINEAR_IDS, size),
        **dict.fromkeys(("WorkDim", *SUB_GROUP_COUNTS), i32),
        **dict.fromkeys(SUB_GROUP_MASKS, vector(i32, 4)),
    }
