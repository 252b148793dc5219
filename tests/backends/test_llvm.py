"""LLVM IR out and in."""

import ctypes
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from conversion.test_conversion import ASYNC, COPY
from piglit import Suite
from random_programs import random_program
from real_kernels.test_darktable import COMPARED, IN_CI, PROGRAMS, mismatches, source_of
from real_kernels.test_piglit import FILES, failing
from support import BOTH_PRODUCERS, data_folder, launch, produce, produce_file, sampled, tool

import spirkit
from backends.test_opencl_c import CTS, NEEDS_LINKING, complete
from backends.test_opencl_c import PROGRAMS as SMALL_PROGRAMS
from spirkit.ir import ModuleBuilder, f32, i32, pointer, vector

pytestmark = pytest.mark.also_on("pocl3")

llvm = pytest.importorskip("llvmlite.binding")
EDGES = np.array(
    [0, -0.0, 0.5, -2.5, 1e-30, 7.25, 100, -1e30, np.inf, -np.inf, np.nan, 3e38], np.float32
)
WHOLE = np.array([0, 1, -1, 5, -20, 127, -149, 300, 2**31 - 1, -(2**31), 2, 3], np.int32)


def back(text, suffix=".ll"):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"k{suffix}").write_bytes(text if isinstance(text, bytes) else text.encode())
        return spirkit.load(Path(folder, f"k{suffix}"))


def assert_verifies(text):
    llvm.parse_assembly(text, llvm.create_context()).verify()
    assert "define spir_kernel void" in text


@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
@pytest.mark.parametrize("program", sampled(PROGRAMS, IN_CI))
def test_darktable_passes_llvms_verifier(program, producer):
    for strategy in ("native", "buffer"):
        assert_verifies(
            spirkit.lower(produce_file(source_of(program), producer), strategy=strategy).llvm()
        )


@pytest.mark.parametrize("name", [name for name in CTS if Path(name).stem not in NEEDS_LINKING])
def test_conformance_modules_pass_llvms_verifier(name):
    module = spirkit.load(data_folder("SPIRKIT_CTS") / name)
    assert spirkit.lower(module).llvm().count("define spir_kernel") == len(module.kernels)


@pytest.mark.parametrize("program", sampled(COMPARED, {"bspline.cl"}))
@pytest.mark.only_on("intel", reason="the results were measured there")
def test_darktable_after_llvm_and_back(queue, program):

    def compile(path, name):
        return back(spirkit.lower(produce_file(path, BOTH_PRODUCERS[0]), name).llvm())

    assert mismatches(queue, program, compile, "native") == {}


@pytest.mark.parametrize("name", sampled(list(FILES)[::16], ["missing", *list(FILES)[80::160]]))
@pytest.mark.only_on("intel", reason="the results were measured there")
def test_piglit_after_llvm_and_back(queue, name):
    suite = Suite(data_folder("SPIRKIT_PIGLIT") / name)
    if not suite.cases or not suite.suits(queue.device):
        pytest.skip("it has no case for this device")
    module = produce(suite.source, "clang19-O0", *suite.options)
    before, after = (
        failing(queue, suite.cases, spirkit.lower(each).module.to_bytes(), [])
        for each in (module, back(spirkit.lower(module).llvm()))
    )
    assert after.keys() <= before.keys(), next(iter(after.values()))


@pytest.mark.parametrize("name", SMALL_PROGRAMS)
def test_small_programs_after_llvm_and_back(run, il, name):
    module, data = produce(complete(name), "clang19-O0"), np.resize(WHOLE[:8], 24)
    results = (
        run(each, (8,), data, data * 0, local=(8,))[1]
        for each in (module, back(spirkit.lower(module).llvm()))
    )
    np.testing.assert_array_equal(*results)


def jit(module, *arrays, optimize=False):
    """Calls the kernel `k` on the host."""
    text = re.sub(
        r"spir_(kernel|func) |^target .*", "", spirkit.lower(module).llvm(optimize), flags=re.M
    )
    text = text.replace(
        "declare i64 @_Z13get_global_idj(i32)",
        "define i64 @_Z13get_global_idj(i32) { ret i64 0 } ;",
    )
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    with llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine) as engine:
        engine.finalize_object()
        ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))(engine.get_function_address("k"))(
            *(a.ctypes.data for a in arrays)
        )
    return text


def as_unsigned(function):
    return lambda x, y: function(x.view(np.uint32), y.view(np.uint32)).view(np.int32)


MATHS = {
    **{
        f"glsl.{name}": (name.lower(), getattr(np, name.lower()), EDGES)
        for name in (
            "Floor",
            "Ceil",
            "FAbs",
            "Sqrt",
            "Sin",
            "Cos",
            "Tan",
            "Tanh",
            "Exp",
            "Log",
            "Trunc",
        )
    },
    "glsl.InverseSqrt": ("sqrt", lambda x: 1 / np.sqrt(x), EDGES),
    "glsl.RoundEven": ("rint", np.rint, EDGES),
    "glsl.Fma": (
        "fma",
        lambda x, y, z: (x.astype(float) * y + z).astype(np.float32),
        EDGES,
        EDGES[::-1],
        EDGES,
    ),
    "glsl.Ldexp": ("ldexp", np.ldexp, EDGES, WHOLE),
    "glsl.Frexp": ("frexp", np.frexp, EDGES),
    "glsl.NMax": ("maxnum", np.fmax, EDGES, EDGES[::-1]),
    "cl.fmin": ("minnum", np.fmin, EDGES, EDGES[::-1]),
    "glsl.SMax": ("smax", np.maximum, WHOLE, WHOLE[::-1]),
    "cl.s_min": ("smin", np.minimum, WHOLE, WHOLE[::-1]),
    "cl.u_max": ("umax", as_unsigned(np.maximum), WHOLE, WHOLE[::-1]),
    "glsl.UMin": ("umin", as_unsigned(np.minimum), WHOLE, WHOLE[::-1]),
}


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize("op", MATHS)
def test_maths_becomes_intrinsics_that_agree_with_numpy(op, lanes):
    intrinsic, function, *inputs = MATHS[op]
    inputs = [each.copy() for each in inputs]
    with np.errstate(all="ignore"):
        expected = function(*inputs)
    expected = list(expected) if isinstance(expected, tuple) else [expected]
    results, module = [np.zeros_like(each) for each in expected], ModuleBuilder()
    scalars = {
        f"a{i}": f32 if each.dtype == np.float32 else i32 for i, each in enumerate(inputs + results)
    }
    with module.kernel(
        "k", **{name: pointer(vector(type, lanes)) for name, type in scalars.items()}
    ) as (b, *arrays):
        out, *second = arrays[len(inputs) :]
        with b.for_range(0, len(EDGES) // lanes) as i:
            out[i] = b.op(
                op,
                out.type.pointee,
                *(each[i] for each in arrays[: len(inputs)]),
                *(each.at(i) for each in second),
            )
    assert f"@llvm.{intrinsic}." in jit(spirkit.Module(module.finish()), *inputs, *results)
    np.testing.assert_allclose(
        results[0], expected[0], rtol=3e-7 * (results[0].dtype == np.float32)
    )
    numbers = expected[0] == expected[0]
    assert (np.signbit(results[0]) == np.signbit(expected[0]))[numbers].all()
    for got, wanted in zip(results[1:], expected[1:], strict=True):
        np.testing.assert_array_equal(got[np.isfinite(inputs[0])], wanted[np.isfinite(inputs[0])])


def test_a_literal_sampler_leaves_no_trace_under_i32_sampler():
    source = """kernel void k(read_only image2d_t src, global float4 *out, float2 at) {
        const sampler_t literal = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_LINEAR;
        *out = read_imagef(src, literal, at); }"""
    bindings = {"src": spirkit.Format("RGBA", "FLOAT")}
    native, packed = (
        spirkit.lower(produce(source), strategy=s, bindings=bindings).llvm(True)
        for s in ("native", "i32-sampler")
    )
    assert 'target("spirv.Sampler")' in native
    assert "sampler" not in packed.lower()
    assert not re.search(r"^\s+(br|switch) ", packed, re.M)
    assert len(re.findall(r"call .*@_Z11read_imagef14ocl_image2d_roDv2_i", packed)) == 4


def test_opaque_types_follow_the_strategy():
    def head(strategy, **options):
        return re.search(
            r"@copy\((.*)\) conv", spirkit.lower(produce(COPY), strategy=strategy).llvm(**options)
        )[1]

    assert re.sub(" %[^,]*", "", head("native")).startswith(
        'target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0), target("spirv.Sampler"),'
    )
    assert (
        re.sub(" %[^,]*", "", head("native", spir_1_2=True))
        == "ptr addrspace(1), i32, ptr addrspace(1)"
    )
    assert "target" not in head("buffer")
    old = spirkit.lower(produce(COPY)).llvm(spir_1_2=True)
    assert '!"opencl.image2d_t"' in old
    assert str(back(old).kernels["copy"]) == str(produce(COPY).kernels["copy"])


def from_clang(source, *flags):
    command = [
        tool("clang-19"),
        "--target=spir64",
        "-x",
        "cl",
        "-cl-std=CL1.2",
        "-emit-llvm",
        *flags,
        "-o",
        "-",
        "-",
    ]
    return subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout


def test_names_are_mangled_as_clang_mangles_them():
    source = (
        COPY
        + ASYNC
        + """kernel void m(global float4 *v, constant half *h, global int4 *n) { float4 w;
        *v = remquo(*v, fract(*v, &w), n) + mix(w, *v, vload_half4(0, h));
        *n = mad_sat(*n, *n, convert_int4_sat_rte(w)); }"""
    )
    ours = spirkit.lower(produce(source, "clang19-O2")).llvm()
    theirs = from_clang(
        source.replace("group_copy(", "group_strided_copy(").replace("2, 0)", "2, 1, 0)"),
        "-S",
        "-O0",
    ).decode()
    assert set(re.findall(r"@_Z\w+", theirs)) ^ set(re.findall(r"@_Z\w+", ours)) == {
        "@_Z14convert_float2Dv2_i"
    }


@pytest.mark.parametrize(("suffix", "flag"), [(".ll", "-S"), (".BC", "-c")])
def test_clangs_ir_is_loaded_and_means_what_its_source_does(context, queue, suffix, flag):
    source = """kernel void k(global int *data, global long *out) { int i = get_global_id(0), x = data[i];
        out[i] = convert_uint4((uchar4)(x)).y + convert_short4_sat((int4)(x * 999)).x + convert_uchar_sat(x)
            + (long)((float)(x > 0 ? -1 : 0) * 2.5f) + as_int(vloada_half3(1, (global half *)data).x); }"""
    arguments = WHOLE[:8], np.zeros(8, np.int64)
    programs = (
        spirkit.Program(context, back(from_clang(source, flag, "-O2"), suffix)),
        cl.Program(context, source),
    )
    np.testing.assert_array_equal(
        *(launch(each.build().k, queue, (8,), *arguments)[1] for each in programs)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("this is no IR", "expected top-level entity"),
        ('target triple = "x86_64-unknown-linux"', "not spir64 or spirv64"),
        (
            'target triple = "spir64"\ndefine spir_kernel void @k(ptr addrspace(1) %p) {\n'
            "%v = load <5 x i32>, ptr addrspace(1) %p\n%w = mul <5 x i32> %v, %v\n%r = call i32 @llvm.get.rounding()\n"
            "store i32 %r, ptr addrspace(1) %p\nret void }",
            "LLVM ERROR",
        ),
    ],
)
def test_what_llvm_refuses_or_dies_of_is_an_error(text, message):
    with pytest.raises(spirkit.BuildError, match=message):
        back(text)


def test_without_llvmlite_both_features_name_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    (tmp_path / "k.ll").write_text("")
    lowered = spirkit.lower(random_program(0))
    assert "kernel void k" in lowered.opencl_c()
    for feature in (lowered.llvm, lambda: spirkit.load(tmp_path / "k.ll")):
        with pytest.raises(spirkit.Error, match="`llvm` extra"):
            feature()
