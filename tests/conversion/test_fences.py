"""No fence gets weaker. CPUs would hide that, so these look at the generated code."""

import re

import numpy as np
import pytest
from support import PRODUCERS, instructions, produce, produce_with_care

import spirkit
from conversion.test_vulkan import compiled
from spirkit.conversion.fences import scope_of, semantics_of
from spirkit.ir import work_items as w

pytestmark = pytest.mark.also_on("pocl7")

FRAME = """kernel void k(read_write image2d_t image, global atomic_int *flag) {
    write_imagef(image, (int2)(get_global_id(0), 0), 1); BODY;
    write_imagef(image, (int2)(get_global_id(0), 1), read_imagef(image, (int2)(0))); }"""
IMAGES, GLOBAL, LOCAL = "CLK_IMAGE_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE", "CLK_LOCAL_MEM_FENCE"
DEVICE_FENCE = f"atomic_work_item_fence({GLOBAL}, memory_order_seq_cst, memory_scope_device)"
OWN_IMAGES = f"atomic_work_item_fence({IMAGES}, memory_order_acq_rel, memory_scope_work_item)"
AS_OPENCL_C = [
    (f"barrier({IMAGES})", "native", f"barrier({IMAGES})"),
    (f"barrier({IMAGES})", "i32-sampler", f"barrier({IMAGES})"),
    (f"barrier({IMAGES})", "buffer", f"barrier({GLOBAL})"),
    (f"work_group_barrier({IMAGES} | {LOCAL})", "tiled", f"barrier({LOCAL} | {GLOBAL})"),
    (OWN_IMAGES, "native", OWN_IMAGES),
    (OWN_IMAGES, "buffer", f"mem_fence({GLOBAL})"),
    (DEVICE_FENCE, "buffer", DEVICE_FENCE),
    (f"mem_fence({GLOBAL})", "buffer", f"mem_fence({GLOBAL})"),
    (
        f"work_group_barrier({GLOBAL}, memory_scope_device)",
        "buffer",
        f"work_group_barrier({GLOBAL}, memory_scope_device)",
    ),
    ("barrier(get_work_dim())", "buffer", f"barrier({LOCAL} | {GLOBAL})"),
]


def fences_in(text):
    return re.findall(r"^ *(\w*(?:barrier|fence)\(.*\));", text, re.M)


def lowered(body, producer="clang22-O2", **keywords):
    module = produce_with_care(FRAME.replace("BODY", body), producer, "-cl-std=CL2.0")
    return spirkit.lower(module, **keywords)


@pytest.mark.parametrize("producer", PRODUCERS)
@pytest.mark.parametrize(("written", "strategy", "expected"), AS_OPENCL_C)
def test_fences_in_opencl_c(written, strategy, expected, producer):
    assert fences_in(lowered(written, producer, strategy=strategy).opencl_c()) == [expected]


@pytest.mark.parametrize("producer", PRODUCERS)
def test_an_ordered_atomic_has_a_fence_of_its_scope_on_each_side(producer):
    text = lowered("atomic_store(flag, 1)", producer, strategy="buffer").opencl_c()
    assert fences_in(text) == [DEVICE_FENCE.replace(GLOBAL, f"{LOCAL} | {GLOBAL}")] * 2


def test_a_device_fence_in_llvm():
    assert re.search(
        r"call .*atomic_work_item_fence.*\(i32 2, i32 5, i32 2\)", lowered(DEVICE_FENCE).llvm()
    )


@pytest.mark.parametrize(
    ("strategy", "memory"), [("native", w.IMAGE_MEMORY), ("buffer", w.GLOBAL_MEMORY)]
)
def test_a_shaders_image_fence(strategy, memory):
    module = compiled("""#version 450
        layout(binding = 0, r32f) coherent uniform image2D image;
        void main() { imageStore(image, ivec2(0), vec4(1)); memoryBarrierImage();
            imageStore(image, ivec2(1), imageLoad(image, ivec2(0))); }""")
    body = instructions(spirkit.lower(module, strategy=strategy).module)
    (fence,) = (each for each in body if each.op == "MemoryBarrier")
    assert (scope_of(fence), semantics_of(fence) & (memory | w.IMAGE_MEMORY)) == (w.DEVICE, memory)


def test_a_device_fence_is_refused_where_it_matters_and_cannot_be_had():
    old = spirkit.Target(features=(), name="an old device")
    assert fences_in(lowered(DEVICE_FENCE, target=old, strategy="buffer").opencl_c()) == [
        f"mem_fence({GLOBAL})"
    ]
    signalling = f"{DEVICE_FENCE}; atomic_inc((global int *)flag)"
    with pytest.raises(spirkit.UnsupportedError, match="atomic_scope_device, which an old device"):
        lowered(signalling, target=old, strategy="buffer")


@pytest.mark.parametrize(
    ("written", "strategy"), {each[:2]: None for each in AS_OPENCL_C if each[1] == "buffer"}
)
def test_drivers_run_them(run, queue, route, written, strategy):
    module = produce(FRAME.replace("BODY", written), "clang19-O2", "-cl-std=CL2.0")
    image = spirkit.Image.empty(queue, (2, 1), np.float32)
    run(module, (1,), image, np.zeros(1, np.int32), strategy=strategy, route=route)
    assert image.get().tolist() == [[1], [1]]
