"""Generated OpenCL C, compiled by clang for GPUs as a stand-in for their drivers."""

import re

import numpy as np
import pyopencl as cl
import pytest
from support import BOTH_PRODUCERS, output_of, produce, tool

import spirkit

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
