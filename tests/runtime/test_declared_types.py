"""Signatures show the types that the user wrote, and arrays are held against them."""

import inspect
import pickle
import re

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
    spirkit.Program(queue.context, module).build().f(queue, (1,), None, doubles, 1, 1, doubles)


TYPEDEFS = """typedef float __attribute__((aligned(4))) other, real; typedef real value;
    typedef unsigned long int word;"""


@pytest.mark.parametrize(
    ("type", "dtype"),
    [
        ("float", np.float64),
        ("float4", np.int32),
        ("int", np.int64),
        ("half", np.float32),
        ("float", ">f4"),
        ("float2", np.complex128),
        ("float", [("x", "f4"), ("n", "i4")]),
    ],
)
def test_an_array_of_other_numbers_is_refused_unless_it_is_viewed(queue, type, dtype):
    source = f"kernel void k(global {type} *a) {{ *(global uchar *)a = 1; }}"
    kernel = spirkit.Program(queue.context, source).build().k
    array = cl.array.to_device(queue, np.zeros(4, dtype))
    message = rf"'a'\) is global {type}\*, but got an array of .* pass \.view\(np\.(\w+)\)"
    with pytest.raises(spirkit.ArgumentError, match=message) as caught:
        kernel(queue, (1,), None, array)
    kernel(queue, (1,), None, array.view(re.search(message, str(caught.value))[1]))
    assert array.get().view(np.uint8)[0] == 1


@pytest.mark.parametrize(
    ("type", "dtype"),
    [
        ("float2", np.complex64),
        ("float4", cl.cltypes.float4),
        ("uint", np.int32),
        ("uchar", np.bool_),
        ("char4", np.float64),
        ("float", np.uint8),
        ("int", "V4"),
    ],
)
def test_bytes_signs_and_pairs_pass(queue, type, dtype):
    source = f"kernel void k(global {type} *a) {{ *(global uchar *)a = 1; }}"
    array = cl.array.to_device(queue, np.zeros(4, dtype))
    spirkit.Program(queue.context, source).build().k(queue, (1,), None, array)
    assert array.get().view(np.uint8)[0] == 1


@pytest.mark.parametrize("compiler", ["", "intel"])
def test_a_typedef_hides_no_type(queue, compiler, monkeypatch):
    intels_compiler() if compiler else need_clang()
    monkeypatch.setenv("SPIRKIT_CLANG", compiler)
    source = f"{TYPEDEFS} kernel void k(global value *a, global word *b) {{ *a = *b = 1; }}"
    kernel = spirkit.Program(queue.context, source).build().k
    floats, longs = (cl.array.zeros(queue, 4, dtype) for dtype in (np.float32, np.int64))
    kernel(queue, (1,), None, floats, longs)
    with pytest.raises(spirkit.ArgumentError, match=r"global value\*, but got an array of int64"):
        kernel(queue, (1,), None, longs, longs)
    with pytest.raises(spirkit.ArgumentError, match=r"global word\*, but got an array of float32"):
        kernel(queue, (1,), None, floats, floats)


def test_shared_virtual_memory_is_held_to_the_type_too(queue):
    kernel = spirkit.Program(queue.context, SOURCE).build().f
    with pytest.raises(spirkit.ArgumentError, match="but got an array of float64"):
        kernel(queue, (1,), None, None, 1, cl.SVM(np.zeros(4)))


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
    kernel.launcher.checked(queue, (1,), None, [cl.array.zeros(queue, 2, np.int32)] * 3)
