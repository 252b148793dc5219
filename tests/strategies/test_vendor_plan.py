"""A host that knows only the manual binds a plan of version 3."""

import json

import numpy as np
import pyopencl as cl
import pytest
from spirkit_acme import Acme
from spirkit_kestrel import Kestrel
from support import ROOT, launch, produce

import spirkit
from opaque_types import reference

SOURCE = """#pragma OPENCL EXTENSION cl_khr_mipmap_image : enable
kernel void k(read_only image2d_t image, sampler_t s, global float4 *at) {
    size_t i = get_global_id(0);
    at[i] = read_imagef(image, s, at[i].xy, at[i].z); }"""
RANDOM = np.random.default_rng(0)
POINTS = RANDOM.random((50, 4), np.float32) * np.float32([1, 1, 2, 0])
SAMPLER = spirkit.Sampler(True, "repeat", "linear", "linear")


def lowered(**others):
    return spirkit.lower(
        produce(SOURCE, "clang19-O2", "-cl-std=CL2.0"), strategy=Kestrel(), **others
    )


def computed(formula, **values):
    return eval(formula.replace("/", "//"), values)


def buffers_of(layout, texels):
    """One level, by the steps in docs/ahead-of-time.md."""
    height, width, elements = texels.shape
    sizes, (y, x) = {"width": width, "height": height}, np.mgrid[:height, :width]
    rooms = (computed(e, **sizes, element_size=4, elements=elements) for e in layout["room"][1])
    buffers = [np.zeros(room // 4, np.float32) for room in rooms]
    starts, unit = [0] * len(buffers), layout["plane_alignment"]
    for plane in layout["planes"]:
        if held := [each for each in plane["elements"] if each < elements]:
            own, number = sizes | {"texel_size": 4 * len(held)}, plane["buffer"]
            places = computed(layout["locate"][1], **own, x=x, y=y) * len(held)
            for index, element in enumerate(held):
                buffers[number][starts[number] // 4 + places + index] = texels[..., element]
            size = computed(layout["capacity"][1], **own) * own["texel_size"]
            starts[number] += -(-size // unit) * unit
    return buffers


@pytest.mark.parametrize("order", ["RGBA", "RG"])
def test_a_host_follows_the_plan(queue, order):
    format = spirkit.Format(order, "FLOAT")
    levels = [RANDOM.random((11 >> n, 37 >> n, len(order)), np.float32) for n in range(3)]
    code = lowered(target=spirkit.Target(vendor="without the hardware"))
    document = json.loads(code.plan_json("opencl-c"))
    plan = document["kernels"]["k"]
    buffers = [*zip(*(buffers_of(document["layout"], each) for each in levels), strict=True)]
    numbers = {"width": 37, "height": 11, "levels": 3, "format": format.packed}
    values = {name: np.uint32(number) for name, number in numbers.items()} | {
        "sampler_bits": np.void(
            bytes.fromhex(document["sampler_bytes"]["normalized,repeat,linear"])
        ),
        "level_filter": np.void(np.float32([1, 0, 32, 0]).tobytes()),
        "value": POINTS,
    }
    passed = {
        each["index"]: np.concatenate(buffers[each.get("buffer", 0)])
        if each["holds"] == "texels"
        else values[each["holds"]]
        for argument in plan["arguments"]
        for each in argument["device_arguments"]
    }
    kernel = cl.Kernel(cl.Program(queue.context, code.opencl_c()).build(), plan["symbol"])
    *_, colours = launch(kernel, queue, (50,), *(passed[index] for index in sorted(passed)))
    expected = reference.sample_levels(levels, format, SAMPLER, POINTS[:, :2], POINTS[:, 2])
    np.testing.assert_allclose(colours, expected, atol=1e-5)


def test_the_plan_file_of_version_3():
    stored = json.loads((ROOT / "tests/data/plan-v3.json").read_text())
    assert json.loads(lowered().plan_json()) == stored
    assert stored["version"] == 3


def test_a_plugin_that_version_1_can_describe_stays_there():
    module = produce((ROOT / "examples/c_host/shift.cl").read_text())
    assert json.loads(spirkit.lower(module, strategy=Acme()).plan_json())["version"] == 1
