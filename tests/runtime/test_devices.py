"""Finding drivers, and contexts of several devices."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from needs import lacking
from support import printed_by

import spirkit

pytestmark = pytest.mark.also_on("pocl3")

INTEL = Path(sys.prefix, "lib", "libintelocl.so")
TWO_DEVICES = """
    device = spirkit.create_context().devices[0]
    devices = device.platform.get_devices()
    if len(devices) < 2:
        devices = device.create_sub_devices([cl.device_partition_property.EQUALLY, 1])[:2]
    context = cl.Context(devices)
    source = "global int n = 5; kernel void k(global int *out) { *out = ++n; }"
    for _ in range(2):  # The second may come from the cache.
        kernel = spirkit.Program(context, source).build("-cl-std=CL2.0").k
        for each in (*devices, devices[0]):
            print(*launch(kernel, cl.CommandQueue(context, each), (1,), np.zeros(1, np.int32))[0])
"""


def test_each_of_two_devices_runs_the_program_with_its_own_variables(device, driver):
    is_whole = device.max_compute_units < 2 or lacking(device, ["sub-devices"])
    if is_whole and not driver.startswith("pocl"):
        pytest.skip("the device cannot be divided")
    kind = "pthread" if driver == "pocl3" else "cpu"
    assert printed_by(TWO_DEVICES, POCL_DEVICES=f"{kind} {kind}").split() == ["6", "6", "7"] * 2


@pytest.mark.skipif(not INTEL.exists(), reason="needs the cpu extra")
@pytest.mark.parametrize("entry", [f"{INTEL}\n", f"/gone/{INTEL.name}", ""])
def test_intels_runtime_is_listed_once(tmp_path, entry):
    (tmp_path / "intel.icd").write_text(entry)
    script = "print(sum('Intel' in each.name for each in cl.get_platforms()))"
    assert printed_by(script, OCL_ICD_VENDORS=str(tmp_path), OCL_ICD_FILENAMES=None) == "1"


def test_a_format_that_the_driver_only_reads(context, queue):
    orders = cl.channel_order.sRGBA, cl.channel_order.sBGRA, cl.channel_order.BGRA

    def formats(flag):
        listed = cl.get_supported_image_formats(context, flag, cl.mem_object_type.IMAGE2D)
        codes = {(each.channel_order, each.channel_data_type) for each in listed}
        return {
            each for each in codes if each[0] in orders and each[1] == cl.channel_type.UNORM_INT8
        }

    only_read = formats(cl.mem_flags.READ_ONLY) - formats(cl.mem_flags.WRITE_ONLY)
    if not only_read:
        pytest.skip("the driver writes all that it reads")
    source = """kernel void get(read_only image2d_t image, global float4 *out) {
        *out = read_imagef(image, (int2)(0)); }
    kernel void put(write_only image2d_t image) { write_imagef(image, (int2)(0), 1); }"""
    program = spirkit.Program(context, source, "native").build()
    format = spirkit.Format.from_codes(*min(only_read))
    white = np.full((1, 1, format.elements), 255, format.type.dtype)
    image, out = spirkit.Image.from_array(queue, white, format=format), np.zeros(4, np.float32)
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, out.nbytes)
    program.get(queue, (1,), None, image, buffer)
    cl.enqueue_copy(queue, out, buffer)
    assert out.tolist() == [1] * 4
    with pytest.raises(spirkit.UnsupportedError, match=f"{format} that is write_only"):
        program.put(queue, (1,), None, image)
