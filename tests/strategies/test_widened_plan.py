"""A host that knows only the manual launches kernels that were widened ahead of time."""

import json
from functools import cache

import numpy as np
import pyopencl as cl
import pytest
from support import ROOT, from_device, produce, spirv_val, to_device

import spirkit
from spirkit.runtime.launching.geometry import Geometry, Groups, for_device

SOURCE = """constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant float weights[3] = {1, 2, 4};
#define KERNEL(name) kernel void name(read_only image2d_t src, write_only image2d_t dst)
#define HERE (int2)(get_global_id(0), get_global_id(1))
KERNEL(column) { float4 sum = 0;
    for (int i = 0; i < get_image_width(src) / 32; i++) sum += weights[i] * read_imagef(src, edge, HERE - (int2)(0, i));
    write_imagef(dst, HERE, sum); }
__attribute__((reqd_work_group_size(16, 2, 1))) KERNEL(mirror) { local float tile[2][16];
    tile[get_local_id(1)][get_local_id(0)] = read_imagef(src, edge, HERE).x * weights[get_local_id(1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    write_imagef(dst, HERE, tile[get_local_id(1)][15 - get_local_id(0)]); }
KERNEL(any_group) { write_imagef(dst, HERE, get_local_id(0)); }"""
GREY = spirkit.Format("R", "FLOAT")
PIXELS = np.arange(10 * 96, dtype=np.float32).reshape(10, 96)
EXPECTED = {
    "column": sum(2**i * PIXELS[np.maximum(np.arange(10) - i, 0)] for i in range(3)),
    "mirror": (PIXELS.reshape(5, 2, 6, 16)[..., ::-1] * [[[1]], [[2]]]).reshape(10, 96),
}


@cache
def widened(source=SOURCE, *options):
    module, formats = produce(source, "clang22-O2", *options), {"src": GREY, "dst": GREY}
    return spirkit.lower(module, strategy="buffer", bindings=formats, widen=True)


@pytest.mark.also_on("rusticl")
@pytest.mark.parametrize(("name", "block"), [("column", [16, 4, 1]), ("mirror", [16, 2, 1])])
def test_a_host_follows_the_plan(queue, name, block):
    lowered = widened()
    plan = json.loads(lowered.plan_json("opencl-c"))["kernels"][name]
    kernel = cl.Kernel(cl.Program(queue.context, lowered.opencl_c()).build(), plan["symbol"])
    buffers = [to_device(queue, each) for each in (PIXELS, PIXELS * 0)]
    size, offset = np.uint64([80, 8, 1, 1]), np.uint64([16, 2, 0, 0])
    for argument, buffer in zip(plan["arguments"], buffers, strict=True):
        values = {"texels": buffer, "width": np.uint32(96), "height": np.uint32(10)}
        for each in argument["device_arguments"]:
            kernel.set_arg(each["index"], values[each["holds"]])
    for each in plan["added_arguments"]:
        kernel.set_arg(each["index"], {"global_size": size, "global_offset": offset}[each["holds"]])
    assert plan["launch"]["block"] == block
    local = np.array(plan["launch"]["local_size"])
    items = np.ceil(np.ceil(size[:3] / block) / local).astype(int) * local
    cl.enqueue_nd_range_kernel(queue, kernel, items.tolist(), local.tolist())
    expected = np.zeros_like(PIXELS)
    expected[2:, 16:] = EXPECTED[name][2:, 16:]
    np.testing.assert_array_equal(from_device(queue, buffers[1], PIXELS), expected)


def as_an_old_reader_sees(document):
    """Without the keys that were added to version 2 after its release."""
    if not isinstance(document, dict):
        return document
    known = document.keys() - {"local_sizes", "selected_by"}
    return {key: as_an_old_reader_sees(document[key]) for key in known}


@pytest.mark.parametrize(
    ("size", "local_size"),
    [
        ((512, 4096, 1), [8, 1, 1]),
        ((513, 4096, 1), [64, 1, 1]),
        ((1024, 60, 1), [8, 1, 1]),
        ((1024, 60, 2), [64, 1, 1]),
        ((4096, 2048, 1), [64, 1, 1]),
        ((2049, 2049, 1), [64, 2, 1]),
    ],
)
def test_the_file_states_the_rule_that_spirkit_follows(size, local_size):
    lowered = widened()
    launch = json.loads(lowered.plan_json())["kernels"]["column"]["launch"]
    blocks = -(-np.array(size) // launch["block"])
    local = next(
        each["local_size"]
        for each in launch["local_sizes"]
        if blocks[0] >= each["least_width"]
        and blocks[1] >= each["least_height"]
        and blocks.prod() >= each["least_blocks"]
    )
    assert local == local_size
    groups = Groups(4096, (4096,) * 3, None, None, 0)
    ours = for_device(Geometry(size, None, None), lowered.plans["column"].launch, groups)
    assert ours == (tuple(-(-blocks // local) * local), tuple(local), None)


def test_the_file_says_which_facts_a_kernel_was_made_for():
    kernels = json.loads(widened().plan_json())["kernels"]
    assert kernels["column"]["selected_by"] == ["bound", "mipmaps", "small_images", "scale"]
    assert "group" in kernels["mirror"]["selected_by"]


def test_the_plan_has_another_version_and_names_what_stayed_narrow():
    lowered = widened()
    assert spirv_val(lowered.module) == ""
    document = json.loads(lowered.plan_json())
    text = (ROOT / "tests/data/plan-v2.json").read_text()
    stored = json.loads(text.replace(" or no multiple of 8 wide", ""))  # The reason is prose.
    assert as_an_old_reader_sees(document) == stored
    assert document["version"] == 2
    assert "of no required size" in document["kernels"]["any_group"]["not_widened"]
    assert "launch" not in document["kernels"]["any_group"]


def test_what_cannot_be_widened_is_refused_by_name():
    with pytest.raises(spirkit.ArgumentError, match="needs images in buffers"):
        spirkit.lower(produce(SOURCE), widen=True)
    shared = SOURCE.replace("constant float weights", "global volatile float weights")
    with pytest.raises(spirkit.UnsupportedError, match="share a program-scope variable"):
        widened(shared, "-cl-std=CL2.0")
