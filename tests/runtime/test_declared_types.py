"""Signatures show the types that the user wrote, and arrays are held against them."""

import inspect
import pickle
import warnings

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from support import BOTH_PRODUCERS, intels_compiler, need_clang, produce, run_tool, tool

import spirkit
from spirkit import lang as k
from spirkit.frontends.glsl import compile_glsl

pytestmark = pytest.mark.once

SIGNATURE = "f(global uchar* p, uint n, constant float* c)"
SOURCE = f"kernel void {SIGNATURE} {{ p[0] = n; }}"


@spirkit.kernel
def f(p: k.Global[k.uchar], n: k.uint, c: k.Constant[float]):
    p[0] = n


@pytest.mark.parametrize("compiler", ["", "intel"])
def test_from_opencl_c(context, compiler, monkeypatch):
    intels_compiler() if compiler else need_clang()
    monkeypatch.setenv("SPIRKIT_CLANG", compiler)
    program = spirkit.Program(context, SOURCE).build()
    assert str(program.f.signature) == SIGNATURE
    assert str(spirkit.load(program.module.to_bytes()).kernels["f"]) == SIGNATURE
    assert "local_size, p: global uchar*, n: uint, c: " in str(inspect.signature(program.f))


def test_a_wrong_argument_is_told_the_declared_type(queue):
    with pytest.raises(spirkit.Error, match=r"\('p'\) takes global uchar\*: a cl.Buffer"):
        f(queue, (1,), None, 1, 1, None)
    with pytest.raises(spirkit.Error, match=r"\('n'\) takes uint, but got the float"):
        f(queue, (1,), None, None, 0.5, None)


def test_from_python():
    assert str(f.kernels["f"]) == str(pickle.loads(pickle.dumps(f)).kernels["f"]) == SIGNATURE


@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
def test_what_a_compiler_erased_is_not_guessed(queue, producer):
    module = produce(SOURCE.replace("uint n", "uint n, ushort m"), producer)
    assert str(module.kernels["f"]) == "f(global void* p, i32 n, ushort m, constant void* c)"
    assert module.kernels["f"][1].type == "int"
    doubles = cl.array.zeros(queue, 1, np.float64)
    with warnings.catch_warnings(action="error", category=UserWarning):
        spirkit.Program(queue.context, module).build().f(queue, (1,), None, doubles, 1, 1, doubles)


@pytest.mark.parametrize(
    ("type", "dtype", "warns"),
    [
        ("float", np.float64, True),
        ("float4", np.int32, True),
        ("real", np.float64, True),
        ("int", np.int64, True),
        ("int64", np.int32, True),
        ("float", ">f4", True),
        ("int64", np.int64, False),
        ("float", np.float32, False),
        ("float2", np.complex64, False),
        ("float4", cl.cltypes.float4, False),
        ("uint", np.int32, False),
        ("uchar", np.bool_, False),
    ],
)
def test_an_array_of_another_type_warns_and_runs(queue, type, dtype, warns):
    source = (
        f"typedef float real; typedef long int64; kernel void k(global {type} *a) {{ *a += 1; }}"
    )
    kernel, array = (
        spirkit.Program(queue.context, source).build().k,
        cl.array.zeros(queue, 4, dtype),
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        kernel(queue, (1,), None, array)
    ours = [each for each in caught if "but got an array" in str(each.message)]
    assert [each.filename for each in ours] == [__file__] * warns
    assert all(
        f"'a' is global {type}*, but got an array of {array.dtype}" in str(w.message) for w in ours
    )
    assert array.get().view(np.uint8).any()


def test_from_a_shader():
    tool("glslangValidator")
    shader = compile_glsl("""#version 450
        layout(binding = 0) buffer A { uint a[]; };
        layout(binding = 1) buffer B { vec2 b[]; } named;
        layout(binding = 2) buffer C { uint count; uvec2 c[]; };
        layout(push_constant) uniform P { uint n; ivec2 m; };
        void main() { a[0] = n + m.x + count; named.b[0] = vec2(c[0]); }""")
    expected = "main(global uint* A, global float2* named, global void* C, uint n, int2 m)"
    assert str(spirkit.load(shader).kernels["main"]) == expected


def test_from_llvm_ir(tmp_path):
    flags = ("-x", "cl", "--target=spir64", "-fno-discard-value-names", "-S", "-emit-llvm")
    done = run_tool("clang-19", *flags, "-o", tmp_path / "f.ll", "-", input=SOURCE.encode())
    assert done.returncode == 0
    assert str(spirkit.load(tmp_path / "f.ll").kernels["f"]) == SIGNATURE


def test_what_is_no_array_of_numbers_is_not_checked(queue):
    source = """typedef struct { float x; int n; } P;
        kernel void größe(global void *raw, global P *p, global uint (*rows)[2]) {
            *(global float *)raw = p->x = rows[0][0]; }"""
    kernel = spirkit.Program(queue.context, source).build()["größe"]
    assert str(kernel.signature) == "größe(global void* raw, global P* p, global uint[2]* rows)"
    with warnings.catch_warnings(action="error", category=UserWarning):
        kernel._launcher.checked(queue, (1,), None, [cl.array.zeros(queue, 2, np.int32)] * 3)
