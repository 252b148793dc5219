"""What a test can need of a device, beyond OpenCL 1.2."""

import re

import pyopencl as cl

import spirkit


def _feature(name):
    return lambda device: spirkit.device_target(device).has_feature(name)


NEEDS = {
    "lowering": lambda device: spirkit.device_target(device).gains_from_lowering,
    "doubles": _feature("cl_khr_fp64"),
    "64-bit atomics": _feature("cl_khr_int64_base_atomics"),
    "atomics across the device": _feature("__opencl_c_atomic_scope_device"),
    "assembly": lambda device: device.platform.name != "rusticl",  # It ends the process.
    "large private arrays": lambda device: device.platform.name != "rusticl",  # Minutes to build.
    "SVM": lambda device: hasattr(cl, "SVMPointer") and bool(device.svm_capabilities),
    "sub-devices": lambda device: (
        cl.device_partition_property.EQUALLY in device.partition_properties
    ),
}
"""With "lowering", `auto` gives the device spirkit's images and lanes, and trials."""
REFUSALS = {
    "doubles": "needs the capability Float64|type 'double\\d*'.* requires cl_khr_fp64",
    "64-bit atomics": "needs the capability Int64Atomics",
    "atomics across the device": "needs __opencl_c_atomic_scope_device",
}
"""As spirkit or the driver words them."""


def lacking(device, needs):
    return " and ".join(need for need in needs if not NEEDS[need](device))


def refused_for(error):
    return [need for need, words in REFUSALS.items() if re.search(words, str(error))]
