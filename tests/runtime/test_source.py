"""Source, options and arguments, against PyOpenCL and the driver's own build."""

import array
import ctypes
import re
from functools import partial

import numpy as np
import pyopencl as cl
import pytest
from support import (
    PRODUCERS,
    launch,
    need_clang,
    printed_by,
    produce,
    produce_with_care,
)

import spirkit
from spirkit.engine.code import driver_options
from spirkit.frontends import clang
from spirkit.frontends.clang.dialect import Dialect
from spirkit.frontends.clang.options import split_options
from spirkit.jupyter import extension
from spirkit.runtime.device import description

MACROS = """__OPENCL_VERSION__ __OPENCL_C_VERSION__ __ENDIAN_LITTLE__ __IMAGE_SUPPORT__
    __EMBEDDED_PROFILE__ __FAST_RELAXED_MATH__ cl_amd_media_ops cl_amd_media_ops2 cl_khr_fp16
    cl_khr_fp64 cl_khr_int64_base_atomics cl_khr_mipmap_image cl_khr_gl_msaa_sharing
    cl_khr_global_int32_base_atomics cl_khr_3d_image_writes cl_arm_integer_dot_product_int8
    cl_intel_device_side_avc_motion_estimation"""
FEATURES = """__opencl_c_fp64 __opencl_c_int64 __opencl_c_images __opencl_c_pipes
    __opencl_c_generic_address_space __opencl_c_device_enqueue __opencl_c_read_write_images"""


@pytest.fixture(autouse=True)
def compiler():
    need_clang()


def values_under(make, queue, source, options=(), count=1):
    program = make(queue.context, source).build(options)
    return launch(program.k, queue, (1,), np.zeros(count, np.int32))[0].tolist()


@pytest.mark.parametrize(("language", "names"), [("1.2", MACROS), ("3.0", f"{MACROS} {FEATURES}")])
def test_macros_describe_the_device(queue, language, names):
    names = names.split()
    stores = (f"#ifdef {name}\nout[{i}] = {name} + 0;\n#endif" for i, name in enumerate(names))
    source = "\n".join(["kernel void k(global int *out) {", *stores, "}"])
    ours, theirs = (
        dict(
            zip(
                names,
                values_under(make, queue, source, f"-cl-std=CL{language}", len(names)),
                strict=True,
            )
        )
        for make in (spirkit.Program, cl.Program)
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("options", "expression"),
    [
        (["-DX='a'"], "X"),
        ("-DX=\"'a'\"", "X"),
        (["-D", "X=3", "-DY=(X+1)"], "Y"),
        ("-Werror -DX=1", "X"),
        ("-cl-std=CL1.1 -cl-single-precision-constant", "sizeof(1.0)"),
        ("-cl-fast-relaxed-math", "__FAST_RELAXED_MATH__"),
        ("-cl-kernel-arg-info -cl-opt-disable -w", "sizeof(size_t)"),
        ("-g", "4"),
        ("-Werror -cl-denorms-are-zero", "4"),
        ("-Dcl_amd_media_ops=5", "cl_amd_media_ops"),
        (r"""-DX="'\\n'" -DY=\(1+2\)""", "X * Y"),
    ],
)
def test_options_mean_what_they_do_to_pyopencl(queue, options, expression):
    source = f"kernel void k(global int *out) {{ *out = {expression}; }}"
    if options == "-g" and queue.device.platform.name == "rusticl":
        pytest.skip("the driver refuses this option")
    expected = values_under(cl.Program, queue, source, options)
    assert values_under(spirkit.Program, queue, source, options) == expected != [0]


def test_a_string_of_options_is_split_as_a_shell_would(queue):
    source = "kernel void k(global int *out) { *out = X; }"
    assert values_under(spirkit.Program, queue, source, "-DX='3 + 4'") == [7]


GUARDED = {
    "atomics": (
        "__opencl_c_atomic_order_seq_cst",
        """global atomic_int *a = (global atomic_int *)out; int seen = 0;
        atomic_fetch_add(a, 3); atomic_fetch_min(a + 1, -3); atomic_fetch_max((global atomic_uint *)a + 2, -3);
        atomic_compare_exchange_strong(a + 3, &seen, 5);""",
    ),
    "address spaces": (
        "__opencl_c_generic_address_space",
        """int own; int *p = out[0] ? &own : (int *)out;
        out[1] = !to_private(p); out[2] = !to_global(p); out[3] = !to_local(p); *out = 1;""",
    ),
    "integer dot products": (
        "cl_khr_integer_dot_product",
        "*out = dot((char4)(out[1] - 2), (char4)(1, 2, 3, 4));",
    ),
    "Intel's sub-groups": ("cl_intel_subgroups", "*out = intel_sub_group_shuffle(out[1] + 6, 0);"),
    "bit operations": ("cl_khr_extended_bit_ops", "*out = bit_reverse(out[1] + 6);"),
    "float atomics": (
        "cl_ext_float_atomics",
        "atomic_fetch_add_explicit((global atomic_float *)out, 1.5f, memory_order_relaxed);",
    ),
}


@pytest.mark.parametrize("name", GUARDED)
def test_what_a_macro_offers_can_be_used(queue, route, name):
    macro, statements = GUARDED[name]
    source = f"kernel void k(global int *out) {{\n#ifdef {macro}\n{statements}\n#else\n*out = 1;\n#endif\n}}"
    expected = values_under(cl.Program, queue, source, "-cl-std=CL3.0", 4)
    program = partial(spirkit.Program, route=route)
    assert values_under(program, queue, source, "-cl-std=CL3.0", 4) == expected != [0] * 4


def test_a_cell_is_compiled_again_only_for_other_macros(queue, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "value.h").write_text("#define VALUE __OPENCL_VERSION__")
    source = '#include "value.h"\nkernel void k(global int *out) { *out = VALUE; }'
    expected = values_under(cl.Program, queue, source, ["-I", str(tmp_path)])
    here = extension.opencl("", source)["k"]
    with monkeypatch.context() as patch:
        patch.setattr(description, "common_dialect", lambda _: Dialect(version=110))
        elsewhere = extension.opencl("", source)["k"]
    assert launch(elsewhere, queue, (1,), np.zeros(1, np.int32)) == expected
    (tmp_path / "value.h").unlink()
    assert launch(here, queue, (1,), np.zeros(1, np.int32)) == expected


def test_options_for_other_drivers_are_passed_over(queue, device):
    options = ["-cl-no-subgroup-ifp", "-cl-nv-verbose", "-cl-nv-maxrregcount=32", "-cl-mad-enable"]
    source = "kernel void k(global int *out) { *out = 1; }"
    assert values_under(spirkit.Program, queue, source, options) == [1]
    is_nvidia = device.platform.vendor.startswith("NVIDIA")
    assert (
        driver_options(options, spirkit.device_target(device)) == options[1 if is_nvidia else 3 :]
    )


def test_a_path_on_windows_keeps_its_backslashes():
    assert split_options(r'-I C:\kernels\new -I "C:\My Kernels\"') == [
        *("-I", r"C:\kernels\new", "-I", "C:\\My Kernels\\")
    ]
    assert split_options(["-I", r"\\server\share"]) == ["-I", r"\\server\share"]


def test_options_from_the_environment_reach_the_source_alone(queue, route, monkeypatch):
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-DX=5 -Dget_global_id=oops")
    source = "#undef get_global_id\nkernel void k(global int *out) { out[get_global_id(0)] = X; }"
    program = spirkit.Program(queue.context, source, route=route).build()
    assert launch(program.k, queue, (1,), np.zeros(1, np.int32)) == [5]


def test_pyopencls_headers_and_complex_numbers(queue, route):
    source = """#include <pyopencl-complex.h>
    kernel void k(global cfloat_t *out, cfloat_t a, float2 b) {
        *out = cfloat_mul(a, cfloat_new(b.x, b.y)); }"""
    kernel = spirkit.Program(queue.context, source, route=route).build().k
    numbers = np.complex64(1 + 2j), np.complex64(3 - 1j)
    assert launch(kernel, queue, (1,), np.zeros(1, np.complex64), *numbers) == [5 + 5j]


def test_a_warning_is_logged_and_fails_under_werror(context):
    source = "kernel void k(global int *out) { int y; if (y = 2) *out = y; }"
    assert re.search("<source>:1:.*warning", spirkit.Program(context, source).build().build_log)
    with pytest.raises(spirkit.BuildError, match="assignment as a condition"):
        spirkit.Program(context, source).build("-Werror")


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"// caf\xe9\r\n"])
def test_source_as_bytes(queue, start):
    source = start + b"kernel void k(global int *out) { *out = 6; }"
    assert values_under(spirkit.Program, queue, source) == [6]


def test_a_source_past_the_limit_is_refused_at_once(context, tmp_path):
    path = tmp_path / "huge.cl"
    with path.open("wb") as file:
        file.truncate(65 << 20)
    for read in (lambda: spirkit.load(path), spirkit.Program(context, path).build):
        with pytest.raises(spirkit.ReadError, match=r"huge\.cl: .*limit of 64 MiB"):
            read()


@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_sum_with_a_converted_comparison(run, producer):
    source = """kernel void k(global int *o, global ulong *a) {
        o[0] = (ushort)a[0] + (float)(a[1] > 0 ? -1 : 0); }"""
    numbers = np.array([0x12345678ABCD, 1], np.uint64)
    assert (
        run(produce_with_care(source, producer), (1,), np.zeros(1, np.int32), numbers)[0] == 43980
    )


class Pair(ctypes.Structure):
    _fields_ = (("tag", ctypes.c_char), ("value", ctypes.c_float))


ARGUMENTS = """typedef struct { char tag; float value; } Pair;
kernel void k(global float *out, int i, float f, short2 v, Pair p) {
    out[0] = i; out[1] = f; out[2] = v.y; out[3] = p.value; }"""
GOOD = [-2, 1.5, (3, 4), (1, 2.5)]


def launch_with(queue, index, given):
    kernel = spirkit.Program(queue.context, produce(ARGUMENTS)).build().k
    out = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 16)
    kernel(queue, (1,), None, out, *GOOD[:index], given, *GOOD[index + 1 :])
    cl.enqueue_copy(queue, result := np.empty(4, np.float32), out)
    return result.tolist()


@pytest.mark.parametrize(
    ("index", "given"),
    [
        (0, np.array([-2], "i4")),
        (0, np.array([[-2]], ">i4")),
        (0, np.array([2**32 - 2], "u4")),
        (0, ctypes.c_int(-2)),
        (0, array.array("i", [-2])),
        (0, np.int32(-2).tobytes()),
        (0, memoryview(bytearray(np.int32(-2).tobytes()))),
        (1, np.array([1.5], "f4")),
        (1, ctypes.c_float(1.5)),
        (1, np.float32(1.5).tobytes()),
        (2, (ctypes.c_short * 2)(3, 4)),
        (2, np.array([[3, 4]], "i2")),
        (2, np.array([3, 4], "i2").tobytes()),
        (3, Pair(b"a", 2.5)),
        (3, memoryview((Pair * 1)(Pair(b"a", 2.5)))),
    ],
)
def test_a_value_may_be_any_buffer_of_its_size_and_kind(queue, index, given):
    assert launch_with(queue, index, given) == [-2, 1.5, 4, 2.5]


@pytest.mark.parametrize(
    ("index", "given"),
    [
        (0, np.array([2], "f4")),
        (0, np.array([2], "i8")),
        (0, np.array([2, 2], "i2")),
        (0, ctypes.c_float(2)),
        (0, b"12"),
        (3, ctypes.c_void_p(3)),
        (1, ctypes.c_int(2)),
        (1, np.complex64(1)),
        (2, np.array([1.0], "f4")),
        (3, np.complex64(1)),
    ],
)
def test_a_buffer_of_another_size_or_kind_is_named(queue, index, given):
    with pytest.raises(spirkit.ArgumentError, match=f"argument {index + 1} .* takes"):
        launch_with(queue, index, given)


def test_a_buffer_is_read_at_each_launch(queue):
    source = "kernel void k(global int *out, int i) { *out = i; }"
    kernel, number = spirkit.Program(queue.context, source).build().k, ctypes.c_int()
    for number.value in (1, 2):
        assert launch(kernel, queue, (1,), np.zeros(1, np.int32), number) == [number.value]


def test_pyopencl_without_the_classes_of_opencl_2(context):
    script = """
        cl.get_cl_header_version = lambda: (1, 2)
        del cl.SVMPointer, cl.SVM, cl.Pipe
        queue = cl.CommandQueue(spirkit.create_context())
        kernel = spirkit.Program(queue.context, "kernel void k(global int *p) { *p = 4; }").build().k
        print(launch(kernel, queue, (1,), np.zeros(1, np.int32))[0])
        try:
            kernel(queue, (1,), None, "text")
        except spirkit.ArgumentError:
            print("refused")"""
    assert printed_by(script) == "[4]\nrefused"


def test_a_retry_is_in_the_build_log(context, monkeypatch):
    def compile_or_crash(toolchain, source, options, dialect):
        if "-O0" not in options:
            raise clang.ToolchainFault("the writer crashed")
        return compile(toolchain, source, options, dialect)

    compile, source = clang.Toolchain.compile, "kernel void k() {}"
    assert spirkit.Program(context, source).build().build_log == ""
    monkeypatch.setattr(clang.Toolchain, "compile", compile_or_crash)
    monkeypatch.setenv("SPIRKIT_CACHE_MB", "0")
    assert re.search(
        "at -O0, since the writer crashed", spirkit.Program(context, source).build().build_log
    )


@pytest.mark.parametrize("producer", PRODUCERS)
def test_with_debug_information_an_error_has_its_line(run, producer):
    source = """void absent(int);
    kernel void k(global int *out) {
        switch (*out) { case 1: out[1] = 2; break; case 5: out[2] = 1; break; case 9: out[3] = 7; }
        CALL;
    }"""
    module = produce_with_care(source, producer, "-g", "-DCALL=")
    assert run(module, (1,), np.int32([1, 0]))[0].tolist() == [1, 2]
    with pytest.raises(spirkit.UnsupportedError, match=r"unresolved.*\nat \S*source.cl:4:9"):
        spirkit.lower(produce_with_care(source, producer, "-g", "-DCALL=absent(*out)"))


def test_opencl_c_3_1_is_taken(run):
    source = """kernel void k(global int *p) {
        p[0] = __OPENCL_C_VERSION__, p[1] = CL_VERSION_3_1, p[2] = get_global_linear_id();
    }"""
    module = spirkit.Module(clang.compile_text(source, ["-cl-std=CL3.1"]).binary)
    assert run(module, (1,), np.ones(3, np.int32))[0].tolist() == [310, 310, 0]


def test_a_counter_that_the_optimiser_narrows_to_two_bits(run):
    source = """kernel void k(global uint *a, uint n, uint first) {
        for (uint i = 0; i < n; i++) for (uint j = 0; j < ((i + first) & 3); j++) a[j] = a[j] * 2 + i; }"""
    expected = np.zeros(16, np.uint32)
    for i in range(6):
        expected[: (i + 3) % 4] = expected[: (i + 3) % 4] * 2 + i
    (got,) = run(source, 1, np.zeros(16, np.uint32), np.uint32(6), np.uint32(3))
    assert got.tolist() == expected.tolist()


SLOPPY = {
    "an implicit int": "twice(x) { return 2 * x; } KERNEL { const n = 2; *out = twice(n); }",
    "a number for a pointer": "KERNEL { global int *p = (size_t)out; *p = 4; }",
    "a pointer to another type": "KERNEL { global float *p = out; *p = as_float(4); }",
    "half without its pragma": "KERNEL { half h = 2; *out = h * h; }",
    "a name that OpenCL C 3.0 reserves": "KERNEL { int pipe = 4; *out = pipe; }",
}


@pytest.mark.parametrize("name", SLOPPY)
def test_what_some_driver_takes_is_taken(run, name):
    need_clang()
    source = SLOPPY[name].replace("KERNEL", "kernel void k(global int *out)")
    assert run(source, (1,), np.zeros(1, np.int32), strategy="buffer") == [4]


def test_its_warning_is_an_error_if_that_is_asked_for(context):
    need_clang()
    with pytest.raises(spirkit.BuildError, match="type specifier missing"):
        spirkit.Program(context, "kernel void k() { const n = 2; }").build("-Werror")


def test_the_default_language_is_the_drivers(queue, run):
    need_clang()
    source, out = "kernel void k(global int *out) { *out = __OPENCL_C_VERSION__; }", np.int32([0])
    expected = launch(cl.Program(queue.context, source).build().k, queue, (1,), out)
    assert run(source, (1,), out, strategy="buffer") == expected
