"""The numbers and names with which SPIR-V speaks of work-items."""

DEVICE, WORK_GROUP, SUB_GROUP = 1, 2, 3
"""Scopes."""

RELAXED, SEQUENTIAL, ORDERS, BOTH_FENCES = 0, 0x10, 0x1E, 0x300
"""Memory semantics. `ORDERS` has every bit that asks for more than relaxed."""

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
