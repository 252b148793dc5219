"""Generated OpenCL C, compiled by clang for GPUs as a stand-in for their drivers."""

import re

import numpy as np
import pyopencl as cl
import pytest
from support import BOTH_PRODUCERS, need_clang, output_of, printed_by, produce, tool

import spirkit

pytestmark = pytest.mark.also_on("pocl3")

SOURCE = """typedef struct { local int *scratch; private int *own; constant int *table; int last; } Held;
__attribute__((noinline)) int sum(Held *held) { return *held->scratch + *held->own + *held->table + held->last; }
kernel void k(global int *out, local int *scratch, constant int *table) {
    int own = 2; *scratch = 1;
    Held held[2] = {{scratch, &own, table, 4}, {scratch, &own, table, 40}};
    out[1] = *(int *)((char *)held + *out * sizeof(Held) + 3 * sizeof(size_t));
    *out = sum(held + *out); }"""


@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
def test_a_struct_of_pointers_on_the_device(run, route, producer):
    arguments = np.int32([1, 0]), cl.LocalMemory(4), np.int32([100])
    assert run(produce(SOURCE, producer), (1,), *arguments, route=route)[0].tolist() == [143, 40]


@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
@pytest.mark.parametrize(
    "target",
    [
        ("--target=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-nogpulib"),
        (
            "--target=nvptx64-nvidia-nvcl",
            "-Xclang",
            "-fcuda-short-ptr",
            "-mllvm",
            "--nvptx-short-ptr",
        ),
    ],
    ids=["amdgpu", "nvptx"],
)
def test_a_struct_of_pointers_keeps_its_layout_where_some_are_shorter(producer, target):
    text = spirkit.lower(produce(SOURCE, producer)).opencl_c()
    (name,) = re.findall(r"struct .* (\w+) \{.* m3;", text)
    text += (
        f"typedef char same[__builtin_offsetof({name}, m3) == 24 && sizeof({name}) == 32 ? 1 : -1];"
    )
    command = [
        tool("clang-22"),
        *target,
        "-x",
        "cl",
        "-cl-std=CL1.2",
        "-S",
        "-emit-llvm",
        "-o",
        "-",
        "-",
    ]
    assert re.search(rb'target datalayout = ".*p3:32:32', output_of(command, text.encode()))


ON_32_BITS = """
    from spirkit.engine.describing import QUERIES
    QUERIES["address_bits"] = QUERIES["address_bits"]._replace(decode=lambda answer: 32)
    import pickle, runpy
    queue = cl.CommandQueue(spirkit.create_context())
    pixels = np.arange(80, dtype=np.float32).reshape(2, 40)
    for code in (SOURCE, pickle.loads(pickle.dumps(runpy.run_path(PATH)["twice"]))):
        program = spirkit.Program(queue.context, code, route="source").build()
        src, dst = (spirkit.Image.from_array(queue, pixels) for _ in range(2))
        (sums,) = launch(program.twice, queue, (40, 2), src, dst, pixels)
        assert (dst.get() == 2 * pixels).all() and (sums == pixels + 1).all()
        print("Physical32" in str(program.module))
"""


def test_opencl_c_and_python_kernels_on_a_device_of_32_bits(context, tmp_path):
    """None is at hand, so this one says that it is. Generated OpenCL C runs either way."""
    need_clang()
    source = """kernel void twice(read_only image2d_t src, write_only image2d_t dst, global float *sums) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(dst, at, 2 * read_imagef(src, at));
        sums[at.y * get_global_size(0) + at.x] += sizeof(size_t) / 4; }"""
    (path := tmp_path / "kernels.py").write_text(
        "import spirkit\nfrom spirkit import lang as k\n@spirkit.kernel\n"
        "def twice(src: k.image2d_t, dst: k.WriteOnly[k.image2d_t], sums: k.Global[float]):\n"
        "    x, y = k.get_global_id(0), k.get_global_id(1)\n"
        "    k.write_imagef(dst, (x, y), 2 * k.read_imagef(src, (x, y)))\n"
        "    sums[y * k.get_global_size(0) + x] += 1\n"
    )
    script = ON_32_BITS.replace("SOURCE", repr(source)).replace("PATH", repr(str(path)))
    assert printed_by(script).split() == ["True", "True"]
