"""OpenCL C where the PATH has no clang."""

import signal

import numpy as np
import pytest
from support import instructions, intels_compiler, launch, tool

import spirkit
from spirkit.frontends import clang
from spirkit.frontends.clang import opencl_clang
from spirkit.frontends.clang.dialect import Dialect

pytestmark = pytest.mark.once


@pytest.fixture(autouse=True)
def without_clang(tmp_path, monkeypatch):
    (tmp_path / "ld").symlink_to(tool("ld"))  # For Debian's PoCL.
    monkeypatch.setenv("PATH", str(tmp_path))
    assert list(clang.toolchains()) == [intels_compiler()]


@pytest.mark.needs("lowering")
def test_an_image_kernel_runs_widened(queue):
    source = """kernel void k(image2d_t src, write_only image2d_t dst, float channel) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(dst, at, read_imagef(src, at) * channel); }"""
    pixels = np.random.default_rng(0).random((3, 70), np.float32)
    src, dst = (spirkit.Image.from_array(queue, pixels) for _ in range(2))
    kernel = spirkit.Program(queue.context, source).build().k
    kernel(queue, (70, 3), None, src, dst, 2)
    np.testing.assert_array_equal(dst.get(), pixels * 2)
    assert "16 pixels" in repr(spirkit.explain(kernel, queue, (70, 3), None, src, dst, 2))


def test_options_reach_it_as_they_reach_clang(queue, tmp_path):
    (folder := tmp_path / "a folder").mkdir()
    source = """#include "n.h"
        kernel void k(global int *a) {
            a[0] = N; a[1] = TEXT[2]; a[2] = ONE; a[3] = __OPENCL_C_VERSION__;
        #ifdef GONE
            oops
        #endif
        }"""
    options = f"""-I "{folder}" '-DTEXT="a b"' -D ONE -DGONE -U GONE -cl-std=CL2.0 -O3"""
    for n in (5, 6):
        (folder / "n.h").write_text(f"#define N {n}")
        kernel = spirkit.Program(queue.context, source, route="source").build(options).k
        assert launch(kernel, queue, (1,), np.zeros(4, np.int32))[0].tolist() == [n, 98, 1, 200]


def test_a_barrier_with_run_time_flags_has_a_fence():
    source = "kernel void k(uint flags) { barrier(flags); barrier(CLK_LOCAL_MEM_FENCE); }"
    module = spirkit.lower(spirkit.load(clang.compile_text(source).binary)).module
    barriers = [each for each in instructions(module) if each.op == "ControlBarrier"]
    local, global_ = 0x100, 0x200
    assert [b.operands[2].data & (local | global_) for b in barriers] == [local | global_, local]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("\nkernel void k() { oops; }", [], "failed:\n<source>:2:19: error: use of undeclared"),
        ("\ufeffkernel void k() {", [], "failed:\n<source>:1:18: error: expected '}'"),
        ("kernel void k() {}", ["-bogus"], "unknown argument: '-bogus'"),
        ("kernel void k() {}", ['-Ia"b'], "no quote or newline"),
    ],
)
def test_a_fault_is_named(source, options, message):
    with pytest.raises(spirkit.BuildError, match=message):
        clang.compile_text(source, options)


def test_it_preprocesses():
    assert (
        b"int a = 7;"
        in clang.compile_text("int a = N;", ["-DN=7"], None, clang.preprocess_file).binary
    )
    with pytest.raises(spirkit.BuildError, match="error: no way"):
        clang.compile_text("#error no way", [], None, clang.preprocess_file)


def test_its_crash_is_a_failed_build(tmp_path, monkeypatch):
    (crashing := tmp_path / "crash.py").write_text("import os; os.abort()")
    monkeypatch.setattr(opencl_clang, "_CALLER", crashing)
    with pytest.raises(spirkit.BuildError, match=f"ended with status -{signal.SIGABRT}"):
        clang.compile_text("kernel void k() {}")


@pytest.mark.parametrize("bits", [32, 64])
def test_it_compiles_for_the_device(bits):
    source = "kernel void k(global int *a) { *a = __OPENCL_VERSION__ + sizeof(size_t); }"
    compiled = clang.compile_text(source, [], Dialect(120, address_bits=bits))
    (store,) = (each for each in instructions(spirkit.load(compiled.binary)) if each.op == "Store")
    assert store.operands[1].data == 120 + bits // 8


def test_a_header_that_an_option_includes_sees_the_macros(tmp_path):
    (header := tmp_path / "first.h").write_text("constant char text[] = TEXT;")
    options = ['-DTEXT="a"', "-D__OPENCL_VERSION__=120", "-include", str(header), "-Werror"]
    compiled = clang.compile_text("kernel void k(global char *a) { *a = text[0]; }", options)
    assert compiled.included == (str(header),)
