"""Every use of PyOpenCL's private names. `make test-oldest` runs these on the oldest PyOpenCL."""

import os

import numpy as np
import pyopencl as cl
import pytest
from support import ROOT, driver_image, from_device, launch, produce, to_device

import spirkit
from spirkit.runtime.device import adapter

pytestmark = pytest.mark.also_on("pocl3")

SOURCE = "kernel void k(global int *out, int n) { *out = n + MORE; }"


def test_it_is_the_version_that_was_asked_for():
    assert cl.VERSION_TEXT.startswith(os.environ.get("EXPECTED_PYOPENCL", "20"))


def test_nothing_else_uses_private_names():
    files = [each for each in ROOT.glob("spirkit/**/*.py") if each.name != "adapter.py"]
    private = ("cl._cl", "_get_prg", "_set_arg_", "cl.SVMPointer | ", "cl.Pipe)")
    assert [each.name for each in files if any(name in each.read_text() for name in private)] == []


def test_source_is_built_with_the_given_options_alone(context, queue, device, monkeypatch):
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-Dout=")
    program = adapter.build(adapter.program_from_source(context, SOURCE), [device], ["-DMORE=1"])
    kernel, out = cl.Kernel(program, "k"), to_device(queue, np.zeros(1, np.int32))
    kernel.set_arg(0, out)
    adapter.bytes_setter(kernel)(1, np.int32(4).tobytes())
    cl.enqueue_nd_range_kernel(queue, kernel, (1,), None)
    assert from_device(queue, out, np.zeros(1, np.int32)) == 5


def test_a_failed_build_has_the_log(context, device):
    with pytest.raises(cl.Error, match="MORE"):
        adapter.build(adapter.program_from_source(context, SOURCE), [device], [])


def test_spirv_through_the_extension(context, queue, device, il):
    if "cl_khr_il_program" not in device.extensions:
        pytest.skip("the driver lacks the extension")
    binary = produce("kernel void k(global int *p) { *p = 4; }").to_bytes()
    program = adapter.build(adapter.program_from_khr_il(context, binary), [device], ())
    assert launch(cl.Kernel(program, "k"), queue, (1,), np.zeros(1, np.int32)) == [4]


def test_images_are_written_and_read(queue):
    pixels = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    image, back = driver_image(queue, pixels * 0, spirkit.Format("RGBA", "FLOAT")), pixels * 0
    adapter.write_image(queue, image, (3, 2, 1), pixels)
    adapter.read_image(queue, image, (3, 2, 1), back)
    np.testing.assert_array_equal(back, pixels)


def test_the_headers_are_there():
    assert (adapter.INCLUDE_FOLDER / "pyopencl-complex.h").is_file()
