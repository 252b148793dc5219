"""A device is described from its answers alone."""

import struct
import subprocess
import sys

import pyopencl as cl
import pytest

from spirkit.engine.describing import QUERIES, decoded, describe
from spirkit.runtime.device.description import answers_of

OLD_GPU = {
    "platform_version": b"OpenCL 1.2 Acme\0",
    "platform_vendor": b"Acme\0",
    "name": b" Rocket \0",
    "version": b"OpenCL 1.2 Acme\0",
    "driver_version": b"3.1\0",
    "profile": b"FULL_PROFILE\0",
    "extensions": b"cl_khr_fp16\0",
    "il_version": b"SPIR-V_1.0 SPIR-V_1.2\0",
    "type": cl.device_type.GPU.to_bytes(8, sys.byteorder),
    "address_bits": (32).to_bytes(4, sys.byteorder),
}


def described(stack_limit=None, **changes):
    raw = OLD_GPU | changes
    return describe(decoded([raw.get(name, b"") for name in QUERIES]), stack_limit)


@pytest.mark.also_on("pocl3", "pocl7")
def test_the_answers_are_those_that_pyopencl_gives(device):
    def expected(name):
        owner = device.platform if name.startswith("platform_") else device
        try:
            answer = getattr(owner, name.removeprefix("platform_"))
        except cl.Error:
            return None
        is_versioned = name in ("extensions_with_version", "opencl_c_features")
        return {each.name: each.version for each in answer} if is_versioned else answer

    # PyOpenCL does not know the first, and reads 8 bytes of the second where PoCL writes 4.
    names = QUERIES.keys() - {"sub_group_sizes", "device_enqueue_capabilities"}
    assert {n: answers_of(device)[n] for n in names} == {n: expected(n) for n in names}


def test_an_old_device_refuses_most_queries():
    device = described()
    assert (device.target.name, device.target.address_bits) == ("Rocket", 32)
    assert device.target.features == {"cl_khr_fp16", "__opencl_c_int64"}
    assert "Float16" in device.target.capabilities
    assert not (device.target.has_images or device.target.is_cpu or device.has_uneven_groups)


def test_before_opencl_2_1_spirv_needs_the_extension():
    assert described().il_version is None
    assert described(extensions=b"cl_khr_il_program\0").il_version == (1, 2)
    assert described(platform_version=b"OpenCL 2.1 Acme\0").il_version == (1, 2)


def test_a_list_of_every_number_is_no_list_of_sub_group_sizes():
    def sizes(*listed):
        answer = struct.pack(f"{len(listed)}N", *listed)
        extensions = b"cl_intel_required_subgroup_size\0"
        return described(extensions=extensions, sub_group_sizes=answer).target.sub_group_sizes

    assert sizes(8, 16) == {8, 16}
    assert sizes(*range(4096)) == set()


def test_the_stack_matters_only_to_a_driver_that_overflows_it():
    cpu = cl.device_type.CPU.to_bytes(8, sys.byteorder)
    pocl = {"platform_vendor": b"The pocl project\0", "type": cpu}
    assert described(1 << 20).stack_bytes is None
    assert 1 << 19 < described(1 << 20, **pocl).stack_bytes < 1 << 20
    assert 1 << 20 < described(None, **pocl).stack_bytes < 2 << 20


def test_the_engine_imports_no_pyopencl():
    imports = "from spirkit.engine import code, describing, embedding, reflection"
    script = f"import sys; {imports}; assert 'pyopencl' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
