"""Makes a `Device` of a driver's answers, by the OpenCL SPIR-V Environment Specification."""

from __future__ import annotations

import re
import struct
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from spirkit.codec.listing import LATEST_VERSION
from spirkit.conversion.target import Target
from spirkit.conversion.workarounds import Workaround
from spirkit.engine.device import Device
from spirkit.grammar import Version

Answers = Mapping[str, Any]
"""By the names in `QUERIES`. An answer is None where the device refuses the query."""


class Query(NamedTuple):
    code: int
    of_platform: bool
    """Whether it is for `clGetPlatformInfo`, and not for `clGetDeviceInfo`."""
    decode: Callable[[bytes], Any]

    @property
    def lists_versions(self) -> bool:
        return self.decode is _versions


def _number(data: bytes) -> int:
    return int.from_bytes(data, sys.byteorder)


def _text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")


def _sizes(data: bytes) -> list[int]:
    return [size for (size,) in struct.iter_unpack("N", data)]


def _versions(data: bytes) -> dict[str, int]:
    return {_text(name): version for version, name in struct.iter_unpack("I64s", data)}


QUERIES: dict[str, Query] = {
    "platform_version": Query(0x0901, True, _text),
    "platform_vendor": Query(0x0903, True, _text),
    "name": Query(0x102B, False, _text),
    "version": Query(0x102F, False, _text),
    "driver_version": Query(0x102D, False, _text),
    "profile": Query(0x102E, False, _text),
    "extensions": Query(0x1030, False, _text),
    "il_version": Query(0x105B, False, _text),
    "extensions_with_version": Query(0x1060, False, _versions),
    "opencl_c_features": Query(0x106F, False, _versions),
    "max_work_item_sizes": Query(0x1005, False, _sizes),
    "sub_group_sizes": Query(0x4108, False, _sizes),
    "type": Query(0x1000, False, _number),
    "address_bits": Query(0x100D, False, _number),
    "max_compute_units": Query(0x1002, False, _number),
    "native_vector_width_float": Query(0x103A, False, _number),
    "max_work_group_size": Query(0x1004, False, _number),
    "preferred_work_group_size_multiple": Query(0x1067, False, _number),
    "local_mem_size": Query(0x1023, False, _number),
    "global_mem_cache_size": Query(0x101E, False, _number),
    "max_mem_alloc_size": Query(0x1010, False, _number),
    "mem_base_addr_align": Query(0x1019, False, _number),
    "double_fp_config": Query(0x1032, False, _number),
    "generic_address_space_support": Query(0x1069, False, _number),
    "pipe_support": Query(0x1071, False, _number),
    "device_enqueue_capabilities": Query(0x1070, False, _number),
    "max_num_sub_groups": Query(0x105C, False, _number),
    "work_group_collective_functions_support": Query(0x1068, False, _number),
    "non_uniform_work_group_support": Query(0x1065, False, _number),
    "image_support": Query(0x1016, False, _number),
    "image2d_max_width": Query(0x1011, False, _number),
    "image2d_max_height": Query(0x1012, False, _number),
    "image3d_max_width": Query(0x1013, False, _number),
    "image3d_max_height": Query(0x1014, False, _number),
    "image3d_max_depth": Query(0x1015, False, _number),
    "image_max_buffer_size": Query(0x1040, False, _number),
    "image_max_array_size": Query(0x1041, False, _number),
    "max_read_image_args": Query(0x100E, False, _number),
    "max_write_image_args": Query(0x100F, False, _number),
    "max_read_write_image_args": Query(0x104C, False, _number),
    "max_samplers": Query(0x1018, False, _number),
}
"""By PyOpenCL's names for them."""

_TYPE_CPU = 1 << 1
_SPARE_STACK = 64 << 10
"""The bytes of a worker's stack that are kept for all but private arrays."""
_UNLIMITED_STACK = 2 << 20
"""The stack that glibc gives a thread under `ulimit -s unlimited`."""
_ALWAYS = "Addresses Float16Buffer Int16 Int8 Kernel Linkage Vector16"
_BY_QUERY = {
    "image_support": "ImageBasic LiteralSampler Sampled1D Image1D SampledBuffer ImageBuffer",
    "max_read_write_image_args": "ImageReadWrite",
    "double_fp_config": "Float64",
    "generic_address_space_support": "GenericPointer",
    "pipe_support": "Pipes",
    "device_enqueue_capabilities": "DeviceEnqueue",
    "max_num_sub_groups": "Groups SubgroupDispatch",
    "work_group_collective_functions_support": "Groups",
}
_ALL_OF_OPENCL_2 = "GenericPointer Pipes DeviceEnqueue Groups"
_BY_EXTENSION = {
    "cl_khr_fp16": "Float16",
    "cles_khr_int64": "Int64",
    "cl_khr_int64_base_atomics": "Int64Atomics",
    "cl_khr_mipmap_image_writes": "ImageMipmap",
    "cl_khr_subgroups": "Groups",
    "cl_khr_subgroup_named_barrier": "NamedBarrier",
    "cl_khr_subgroup_non_uniform_vote": "GroupNonUniformVote",
    "cl_khr_subgroup_ballot": "GroupNonUniformBallot",
    "cl_khr_subgroup_non_uniform_arithmetic": "GroupNonUniformArithmetic",
    "cl_khr_subgroup_shuffle": "GroupNonUniformShuffle",
    "cl_khr_subgroup_shuffle_relative": "GroupNonUniformShuffleRelative",
    "cl_khr_subgroup_clustered_reduce": "GroupNonUniformClustered",
    "cl_khr_subgroup_rotate": "GroupNonUniformRotateKHR SPV_KHR_subgroup_rotate",
    "cl_khr_spirv_no_integer_wrap_decoration": "SPV_KHR_no_integer_wrap_decoration",
    "cl_khr_spirv_linkonce_odr": "SPV_KHR_linkonce_odr",
    "cl_khr_extended_bit_ops": "BitInstructions SPV_KHR_bit_instructions",
    "cl_khr_expect_assume": "ExpectAssumeKHR SPV_KHR_expect_assume",
    "cl_khr_kernel_clock": "ShaderClockKHR SPV_KHR_shader_clock",
    "cl_khr_work_group_uniform_arithmetic": (
        "GroupUniformArithmeticKHR SPV_KHR_uniform_group_instructions"
    ),
    "cl_khr_integer_dot_product": (
        "DotProduct DotProductInput4x8Bit DotProductInput4x8BitPacked SPV_KHR_integer_dot_product"
    ),
    "cl_ext_float_atomics": (
        "AtomicFloat32AddEXT AtomicFloat64AddEXT SPV_EXT_shader_atomic_float_add "
        "AtomicFloat32MinMaxEXT AtomicFloat64MinMaxEXT SPV_EXT_shader_atomic_float_min_max"
    ),
    "cl_intel_spirv_subgroups": (
        "SubgroupShuffleINTEL SubgroupBufferBlockIOINTEL SubgroupImageBlockIOINTEL "
        "SPV_INTEL_subgroups"
    ),
}
_FEATURES_BY_QUERY = {"image_support": "images", "double_fp_config": "fp64"}
_FEATURES_BY_EXTENSION = {
    "cl_khr_3d_image_writes": "3d_image_writes",
    "cl_khr_subgroups": "subgroups",
    "cl_intel_subgroups": "subgroups",
    "cles_khr_int64": "int64",
}
_FEATURES_OF_OPENCL_2 = """atomic_order_acq_rel atomic_order_seq_cst atomic_scope_device
    atomic_scope_all_devices device_enqueue generic_address_space pipes read_write_images
    program_scope_global_variables work_group_collective_functions"""


def decoded(raw: Sequence[bytes]) -> Answers:
    """`raw` has one item for each of `QUERIES` in order, which is empty for a refusal."""
    pairs = zip(QUERIES.items(), raw, strict=True)
    return {name: query.decode(data) if data else None for (name, query), data in pairs}


def describe(answers: Answers, stack_limit: int | None) -> Device:
    """`stack_limit` is the soft RLIMIT_STACK of the driver's process, or None if it is unlimited."""
    target, version = _target(answers), _version(answers["version"])
    stack = _UNLIMITED_STACK if stack_limit is None else stack_limit
    may_overflow = Workaround.GROUPS_THAT_FIT_THE_STACK in target.workarounds
    return Device(
        target=target,
        opencl_version=version,
        il_version=_il_version(answers),
        has_core_il=_has_core_il(answers),
        has_uneven_groups=version[0] == 2 or bool(answers["non_uniform_work_group_support"]),
        is_embedded=answers["profile"] == "EMBEDDED_PROFILE",
        largest_group=answers["max_work_group_size"],
        preferred_multiple=answers["preferred_work_group_size_multiple"] or 1,
        stack_bytes=stack - _SPARE_STACK if may_overflow else None,
    )


def _version(text: str) -> Version:
    major, minor = text.split()[1].split(".")[:2]
    return int(major), int(minor)


def _extensions(answers: Answers) -> list[str]:
    listed: str = answers["extensions"] or ""
    return listed.split()


def _has_core_il(answers: Answers) -> bool:
    """Whether `clCreateProgramWithIL` exists. The loader would else jump to a null pointer."""
    return _version(answers["platform_version"]) >= (2, 1)


def _il_version(answers: Answers) -> Version | None:
    if not _has_core_il(answers) and "cl_khr_il_program" not in _extensions(answers):
        return None
    found = re.findall(r"SPIR-V_(\d+)\.(\d+)", answers["il_version"] or "")
    return max((min((int(a), int(b)), LATEST_VERSION) for a, b in found), default=None)


def _target(answers: Answers) -> Target:
    groups = [_ALWAYS, "Int64" * (answers["profile"] == "FULL_PROFILE")]
    groups += [_ALL_OF_OPENCL_2 * (_version(answers["version"])[0] == 2)]
    groups += [names for name, names in _BY_QUERY.items() if answers[name]]
    groups += [_BY_EXTENSION.get(extension, "") for extension in _extensions(answers)]
    names = set(" ".join(groups).split())
    extensions = {name for name in names if name.startswith("SPV_")}
    return Target(
        version=_il_version(answers) or LATEST_VERSION,
        capabilities=names - extensions,
        extensions=extensions,
        address_bits=answers["address_bits"],
        name=answers["name"].strip(),
        vendor=answers["platform_vendor"],
        is_cpu=bool(answers["type"] & _TYPE_CPU),
        features=_features(answers),
        driver_version=answers["driver_version"],
        sub_group_sizes=_sub_group_sizes(answers),
        register_lanes=answers["native_vector_width_float"],
        cache_bytes=answers["global_mem_cache_size"],
        cores=answers["max_compute_units"],
    )


def _sub_group_sizes(answers: Answers) -> list[int]:
    """Those that a kernel can require. PoCL 7.1 lists every number from 0, which promises none."""
    sizes: list[int] = answers["sub_group_sizes"] or []
    can_require = "cl_intel_required_subgroup_size" in _extensions(answers) and 0 not in sizes
    return sizes if can_require else []


def _features(answers: Answers) -> set[str]:
    """Before OpenCL 3.0 a device lists no features: they follow from its version and extensions."""
    extensions = _extensions(answers)
    groups = ["int64" * (answers["profile"] == "FULL_PROFILE")]
    groups += [_FEATURES_OF_OPENCL_2 * (_version(answers["version"])[0] == 2)]
    groups += [names for name, names in _FEATURES_BY_QUERY.items() if answers[name]]
    groups += [_FEATURES_BY_EXTENSION.get(extension, "") for extension in extensions]
    implied = [f"__opencl_c_{name}" for name in " ".join(groups).split()]
    return {*extensions, *implied, *(answers["opencl_c_features"] or ())}
