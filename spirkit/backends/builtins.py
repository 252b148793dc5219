"""What SPIR-V's functions, modes and built-in variables are called in OpenCL C."""

from __future__ import annotations

import re
from typing import Any

from spirkit.grammar import EXTENDED, traits
from spirkit.ir.types import Type, f16, is_float
from spirkit.ir.values import Instruction
from spirkit.ir.work_items import LINEAR_IDS, SUB_GROUP_COUNTS, SUB_GROUP_MASKS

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

IMAGE_SIZES = {"width": "width", "height": "height", "depth": "depth", "layers": "array_size"}

SIZE_ATTRIBUTES = {
    "LocalSize": "reqd_work_group_size",
    "LocalSizeHint": "work_group_size_hint",
    "SubgroupSize": "intel_reqd_sub_group_size",
}

WHOLE = {"WorkDim": "get_work_dim", **LINEAR_IDS, **SUB_GROUP_COUNTS, **SUB_GROUP_MASKS}


def function_name(call: Instruction) -> str:
    name = re.sub("^[su]_", "", call.op.removeprefix("cl."))
    if call.op in traits.VECTOR_ACCESSES:
        lanes = (call if call.op in traits.VECTOR_LOADS else call.operands[0]).type.lanes
        rounding = f"_{call.operands[-1].lower()}" if name.endswith("_r") else ""
        stem = name.removesuffix("_r").removesuffix("n")
        return (f"{stem}{lanes}" if lanes > 1 else stem.replace("a_", "_")) + rounding
    return _RENAMED.get(name, name)


def image_suffix(colour: Type, flags: Any) -> str:
    if is_float(colour):
        return "h" if colour.scalar is f16 else "f"
    return "ui" if "ZeroExtend" in flags else "i"
