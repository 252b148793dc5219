"""What SPIR-V's extended instructions and built-in variables are called in OpenCL C."""

from __future__ import annotations

import re

from spirkit.grammar import EXTENDED
from spirkit.ir.values import Instruction

_SIGNED = [f"cl.{name}" for name in EXTENDED["OpenCL.std"].by_name if name.startswith("s_")]
SIGNED_OPERANDS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(_SIGNED, (0, 1, 2)),
    **dict.fromkeys(("cl.ldexp", "cl.pown", "cl.rootn", "cl.frexp", "cl.lgamma_r"), (1,)),
    "cl.s_upsample": (0,),
    "cl.remquo": (2,),
}
"""The positions of the operands that are signed integers, or pointers to them."""
SIGNED_RESULTS = {*_SIGNED, "cl.ilogb"} - {"cl.s_abs", "cl.s_abs_diff"}
_RENAMED = {"fclamp": "clamp", "fmax_common": "max", "fmin_common": "min"}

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
WHOLE = {
    "WorkDim": "get_work_dim",
    "GlobalLinearId": "get_global_linear_id",
    "LocalInvocationIndex": "get_local_linear_id",
    "SubgroupSize": "get_sub_group_size",
    "SubgroupMaxSize": "get_max_sub_group_size",
    "NumSubgroups": "get_num_sub_groups",
    "NumEnqueuedSubgroups": "get_enqueued_num_sub_groups",
    "SubgroupId": "get_sub_group_id",
    "SubgroupLocalInvocationId": "get_sub_group_local_id",
    **{
        f"Subgroup{name}Mask": f"get_sub_group_{name.lower()}_mask"
        for name in ("Eq", "Ge", "Gt", "Le", "Lt")
    },
}


def function_name(call: Instruction) -> str:
    name = re.sub("^[su]_", "", call.op.removeprefix("cl."))
    if name.startswith(("vload", "vstore")):
        lanes = (call if name.startswith("vload") else call.operands[0]).type.lanes
        rounding = f"_{call.operands[-1].lower()}" if name.endswith("_r") else ""
        stem = name.removesuffix("_r").removesuffix("n")
        return (f"{stem}{lanes}" if lanes > 1 else stem.replace("a_", "_")) + rounding
    return _RENAMED.get(name, name)
