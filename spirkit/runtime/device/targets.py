"""What a device accepts, by the OpenCL SPIR-V Environment Specification."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import pyopencl as cl

from spirkit.codec.listing import LATEST_VERSION
from spirkit.conversion.target import Target
from spirkit.grammar import Version
from spirkit.runtime.device import adapter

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


def query(device: cl.Device, name: str) -> Any:
    """A property of the device, or None if its OpenCL version is too old to have it."""
    try:
        return getattr(device, name)
    except (cl.Error, AttributeError):
        return None


def opencl_version(owner: cl.Device | cl.Platform) -> Version:
    major, minor = owner.version.split()[1].split(".")[:2]
    return int(major), int(minor)


def has_core_il(device: cl.Device) -> bool:
    """Whether `clCreateProgramWithIL` exists. The loader would else jump to a null pointer."""
    return opencl_version(device.platform) >= (2, 1)


def has_uneven_groups(device: cl.Device) -> bool:
    return opencl_version(device)[0] == 2 or bool(query(device, "non_uniform_work_group_support"))


def il_version(device: cl.Device) -> Version | None:
    """The newest SPIR-V that the driver takes, or None if it takes none."""
    if not has_core_il(device) and "cl_khr_il_program" not in device.extensions.split():
        return None
    found = re.findall(r"SPIR-V_(\d+)\.(\d+)", query(device, "il_version") or "")
    return max((min((int(a), int(b)), LATEST_VERSION) for a, b in found), default=None)


def device_target(device: cl.Device) -> Target:
    return _target(device, device.driver_version)


@cache
def _target(device: cl.Device, driver_version: str) -> Target:
    """The version is in the key because the layer shows its host a later one for the same device."""
    groups = [_ALWAYS, "Int64" * (device.profile == "FULL_PROFILE")]
    groups += [_ALL_OF_OPENCL_2 * (opencl_version(device)[0] == 2)]
    groups += [names for name, names in _BY_QUERY.items() if query(device, name)]
    groups += [_BY_EXTENSION.get(extension, "") for extension in device.extensions.split()]
    names = set(" ".join(groups).split())
    extensions = {name for name in names if name.startswith("SPV_")}
    return Target(
        version=il_version(device) or LATEST_VERSION,
        capabilities=names - extensions,
        extensions=extensions,
        address_bits=device.address_bits,
        name=device.name.strip(),
        vendor=device.platform.vendor,
        is_cpu=bool(device.type & cl.device_type.CPU),
        features=_features(device),
        driver_version=driver_version,
        sub_group_sizes=adapter.sub_group_sizes(device),
        register_lanes=device.native_vector_width_float,
        cache_bytes=device.global_mem_cache_size,
        cores=device.max_compute_units,
    )


def _features(device: cl.Device) -> set[str]:
    """Before OpenCL 3.0 a device lists no features: they follow from its version and extensions."""
    extensions = device.extensions.split()
    groups = ["int64" * (device.profile == "FULL_PROFILE")]
    groups += [_FEATURES_OF_OPENCL_2 * (opencl_version(device)[0] == 2)]
    groups += [names for name, names in _FEATURES_BY_QUERY.items() if query(device, name)]
    groups += [_FEATURES_BY_EXTENSION.get(extension, "") for extension in extensions]
    implied = [f"__opencl_c_{name}" for name in " ".join(groups).split()]
    listed = [feature.name for feature in query(device, "opencl_c_features") or ()]
    return {*extensions, *implied, *listed}


@cache
def has_mipmaps(device: cl.Device) -> bool:
    return device_target(device).has_feature("cl_khr_mipmap_image")
