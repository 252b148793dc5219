"""The binding plan: one list, which the JSON file and `explain` repeat."""

import json
import re

import numpy as np
import pytest
from support import launch, lowered_as_at_launch, produce

import spirkit
from spirkit.strategies import registry
from spirkit.strategies.builtin import Buffer
from spirkit.strategies.hooks.images import BufferImages
from spirkit.strategies.plan_file import plans_to_json

SOURCE = """global float gain = 2;
kernel void k(read_only image2d_t src, sampler_t s, write_only image2d_t dst, float add) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(dst, at, read_imagef(src, s, at) * gain + add); }"""
HOLDS = [
    "texels",
    "width",
    "height",
    "texels",
    "width",
    "height",
    "value",
    "variable",
    "global_size",
    "global_offset",
]
GREY = spirkit.Format("R", "FLOAT")


def module():
    return produce(SOURCE, "clang22-O2", "-cl-std=CL2.0")


def test_the_file_leaves_out_nothing_that_a_launch_needs():
    known = {"src": GREY, "dst": GREY, "s": spirkit.Sampler()}
    unit, plan = lowered_as_at_launch(module(), spirkit.Target(is_cpu=True), known=known)
    document = json.loads(plans_to_json({"k": plan}, registry.find("buffer"), 64, {}))
    kernel = document["kernels"]["k"]
    passed = [each for argument in kernel["arguments"] for each in argument["device_arguments"]]
    passed += kernel["added_arguments"]
    assert [(each["index"], each["holds"]) for each in passed] == list(enumerate(HOLDS))
    assert len(unit.kernel.function.parameters) == len(HOLDS)
    assert bytes.fromhex(passed[7]["initial"]) == np.float32(2).tobytes()
    assert (document["version"], kernel["launch"]["block"]) == (2, [4096, 1, 1])


def test_what_is_lowered_ahead_of_time_stays_version_1():
    document = json.loads(
        spirkit.lower(module(), target=spirkit.Target(is_cpu=True), strategy="buffer").plan_json()
    )
    assert document["version"] == 1
    assert document["kernels"]["k"].keys() == {"symbol", "local_size", "pad_values_to", "arguments"}


@pytest.mark.needs("lowering")
def test_the_runtime_and_explain_follow_the_same_list(queue):
    kernel = spirkit.Program(queue.context, module(), "buffer").build().k
    pixels = np.arange(80, dtype=np.float32).reshape(2, 40)
    src, dst = (spirkit.Image.from_array(queue, pixels) for _ in range(2))
    arguments = (src, spirkit.Sampler(), dst, 1)
    launch(kernel, queue, (40, 2), *arguments)
    np.testing.assert_array_equal(dst.get(), pixels * 2 + 1)
    shown = re.findall(
        r"(\d+): (\w+)",
        repr(spirkit.explain(kernel, queue, (40, 2), None, *arguments)).partition("->")[2],
    )
    assert shown == [(str(index), holds) for index, holds in enumerate(HOLDS)]


def test_no_name_of_the_users_changes_the_version():
    module = produce("kernel void launch(global int *levels, int planes) { *levels = planes; }")
    assert json.loads(spirkit.lower(module, strategy="buffer").plan_json())["version"] == 1


@pytest.mark.parametrize(("padding", "version"), [(lambda _: 1, 1), (lambda size: 64 // size, 3)])
def test_a_layout_that_depends_on_the_texels_size_needs_version_3(padding, version):
    class Padded(BufferImages):
        def offset(self, extent, x, y):
            return y * (extent.width + padding(extent.texel_size)) + x

        def slice_size(self, extent):
            return extent.height * (extent.width + 64)

    class Strategy(Buffer):
        images = Padded()

    document = json.loads(spirkit.lower(module(), strategy=Strategy()).plan_json())
    assert document["version"] == version
    assert ("sampler_bytes" in document) == ("planes" in document["layout"]) == (version == 3)
