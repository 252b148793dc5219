"""Programs, launches and their arguments."""

import gc
import re
import sys
import weakref
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from support import (
    BOTH_PRODUCERS,
    driver_image,
    from_device,
    kernel_text,
    launch,
    need_clang,
    printed_by,
    produce,
    reference_queue,
    spirv_as,
)

import spirkit
from spirkit.engine.code import Code
from spirkit.runtime.device import driver as driver_module
from spirkit.strategies import registry

pytestmark = pytest.mark.also_on("pocl7", "pocl3")

SOURCE = """
typedef struct { char tag; float3 where; short counts[2]; } Item;
kernel void numbers(global float *out, float f, uchar c, int i, ulong l, float3 v, Item item) {
    float all[] = {f, c, i, l >> 60, v.z, item.tag, item.where.y, item.counts[1]};
    for (int n = 0; n < 8; n++) out[n] = all[n]; }
kernel void mixed(read_only image2d_t src, sampler_t sampler, global float *out, local int *scratch) {
    if (out) *out = read_imagef(src, sampler, (float2)(1.0f, 0.5f)).x; }
kernel void ids(global int *out) { out[get_global_id(0) - get_global_offset(0)] = get_global_id(0); }
__attribute__((reqd_work_group_size(2, 1, 1)))
kernel void build(global int *out) { out[get_global_id(0)] = get_local_size(0); }
kernel void counts(read_only image2d_t src, sampler_t s, global uint *out) {
    *out = read_imageui(src, s, (float2)(0)).x; }
"""
NUMBERS = [2, -1, 2**32 - 1, -1, (1, 2, 3), (7, [4, 5, 6], np.array([8, 9]))]


@pytest.fixture(scope="module")
def program(context):
    return spirkit.Program(context, produce(SOURCE)).build()


@pytest.fixture
def image(queue):
    return spirkit.Image.from_array(queue, np.array([[1, 3]], np.float32))


def test_signatures_come_from_the_module():
    kernels = produce(SOURCE).kernels
    assert [(a.name, a.type, a.access) for a in kernels["mixed"]][:3] == [
        ("src", "image2d_t", "read_only"),
        ("sampler", "sampler_t", None),
        ("out", "global float*", "read_write"),
    ]
    assert kernels["build"].local_size == (2, 1, 1)


@pytest.mark.oclgrind
def test_numbers_are_converted_to_the_declared_types(program, queue):
    (out,) = launch(program.numbers, queue, (1,), np.zeros(8, np.float32), *NUMBERS)
    assert out.tolist() == [2, 255, -1, 15, 3, 7, 5, 9]


def test_pyopencl_vectors_and_numpy_structs(program, queue):
    float3 = cl.cltypes.float3
    item = np.array(
        (7, (4, 5, 6, 0), (8, 9)), [("tag", "i1"), ("where", float3), ("counts", "i2", 2)]
    )
    arguments = (
        np.int32(2),
        np.uint8(1),
        True,
        np.uint64(2**63),
        cl.cltypes.make_float3(1, 2, 3),
        item[()],
    )
    (out,) = launch(program.numbers, queue, (1,), np.zeros(8, np.float32), *arguments)
    assert out.tolist() == [2, 1, 1, 8, 3, 7, 5, 9]


@pytest.mark.parametrize(
    ("index", "given", "message"),
    [
        (0, "1", r"argument 1 \('f'\) takes float, but got a str"),
        (0, 1e39, "too large"),
        (1, 256, "takes uchar, from -128 to 255, but got 256"),
        (1, -129, "from -128 to 255"),
        (2, 1.0, r"\('i'\) takes int, but got the float 1.0"),
        (2, np.float32(1), "takes int, but got the numpy.float32"),
        (4, (1, 2), "takes float3, which is 3 values, but got 2"),
        (4, 1.0, "takes float3: a sequence"),
        (5, (7.5, (4, 5, 6), (8, 9)), "whose part 0 takes char"),
    ],
)
def test_a_wrong_number_is_named(program, queue, index, given, message):
    numbers = [given if i == index else number for i, number in enumerate(NUMBERS)]
    with pytest.raises(spirkit.ArgumentError, match=f"kernel 'numbers': .*{message}"):
        program.numbers(queue, (1,), None, None, *numbers)


def test_a_wrong_object_is_named(program, queue, image):
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 64)
    elsewhere = cl.CommandQueue(spirkit.create_context(queue.device))
    good = [image, spirkit.Sampler(), buffer, cl.LocalMemory(4)]
    for index, given, message in [
        (0, buffer, "takes an image2d_t: a spirkit.Image or a cl.Image, but got a pyopencl.Buffer"),
        (0, spirkit.Image.empty(queue, (2, 2, 2), np.float32, "image3d_t"), "but got an image3d_t"),
        (0, spirkit.Image.empty(elsewhere, (2, 2), np.float32), "another context"),
        (1, np.int64(0), "takes a sampler_t"),
        (2, np.zeros(3), "takes global float.*but got a NumPy array"),
        (2, image, "but got a spirkit.Image"),
        (2, 0, "but got the int 0"),
        (3, buffer, "cl.LocalMemory"),
    ]:
        with pytest.raises(
            spirkit.ArgumentError, match=f"kernel 'mixed': argument {index} .*{message}"
        ):
            program.mixed(queue, (1,), None, *good[:index], given, *good[index + 1 :])
    with pytest.raises(spirkit.ArgumentError, match="takes 4 arguments, but got 3"):
        program.mixed(queue, (1,), None, *good[:3])
    with pytest.raises(spirkit.ArgumentError, match="queue belongs to another context"):
        program.mixed(elsewhere, (1,), None, *good)


@pytest.mark.parametrize(
    ("size", "local", "message"),
    [
        ((), None, "global_size takes one to three integers"),
        ((2.0,), None, "global_size takes"),
        ((-1,), None, "global_size takes"),
        ((4,), (2, 2), "as many axes"),
        ((4,), (0,), "has a zero"),
        ((1 << 20,), (1 << 20,), "above the device's limit"),
    ],
)
def test_a_wrong_size_is_named(program, queue, size, local, message):
    with pytest.raises(spirkit.Error, match=message):
        program.ids(queue, size, local, None)


def test_offsets_required_sizes_and_empty_launches(program, queue):
    out = np.zeros(4, np.int32)
    assert launch(program.ids, queue, (3,), out, global_offset=(5,))[0].tolist() == [5, 6, 7, 0]
    assert launch(program.ids, queue, (0,), out)[0].tolist() == [0] * 4
    assert launch(program["build"], queue, (4,), out)[0].tolist() == [2] * 4
    with pytest.raises(spirkit.ArgumentError, match=r"requires the local size \(2, 1, 1\)"):
        program["build"](queue, (4,), (4,), None)


def test_pyopencl_arrays_with_an_offset(program, queue):
    whole = cl.array.to_device(queue, np.zeros(1024, np.int32))
    program.ids(queue, (3,), None, whole[512:])
    assert np.flatnonzero(whole.get()).tolist() == [513, 514]
    with pytest.raises(spirkit.ArgumentError, match="run backwards"):
        program.ids(queue, (3,), None, whole[::-1])


@pytest.mark.needs("SVM")
def test_shared_virtual_memory(program, queue):
    shared = cl.csvm_empty(queue.context, 3, np.int32)
    program.ids(queue, (3,), None, cl.SVM(shared)).wait()
    with cl.SVM(shared).map_ro(queue) as mapped:
        assert mapped.tolist() == [0, 1, 2]


def test_the_drivers_own_images_and_samplers(context, queue, image):
    pixels, scratch = np.array([[[1] * 4, [3] * 4]], np.float32), cl.LocalMemory(4)
    own = driver_image(queue, pixels, spirkit.Format("RGBA", "FLOAT"))
    linear = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.LINEAR)
    auto, buffer = (
        spirkit.Program(context, produce(SOURCE), name).build() for name in ("auto", "buffer")
    )
    assert launch(auto.mixed, queue, (1,), own, linear, np.zeros(1, np.float32), scratch) == [2]
    assert launch(buffer.mixed, queue, (1,), image, linear, np.zeros(1, np.float32), scratch) == [2]
    with pytest.raises(
        spirkit.UnsupportedError, match=r"strategy 'buffer' cannot take argument 0.*cl\.Image"
    ):
        buffer.mixed(queue, (1,), None, own, linear, None, scratch)


@pytest.mark.parametrize("strategy", ["native", "buffer"])
def test_a_format_that_does_not_fit_the_access_suggests_another(context, queue, strategy):
    program = spirkit.Program(context, produce(SOURCE), strategy).build()
    normalized, integers = (
        spirkit.Image.empty(queue, (1, 1, 4), dtype) for dtype in (np.uint8, np.uint32)
    )
    with pytest.raises(spirkit.ArgumentError, match=r"'src'.*read as integers.*format="):
        program.counts(queue, (1,), None, normalized, spirkit.Sampler(), None)
    with pytest.raises(spirkit.ArgumentError, match=r"read as floats.*format="):
        out = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
        program.mixed(queue, (1,), None, integers, spirkit.Sampler(), out, cl.LocalMemory(4))
    with pytest.raises(spirkit.ArgumentError, match="cannot be read with linear filtering"):
        program.counts(queue, (1,), None, integers, spirkit.Sampler(filter="linear"), None)


@pytest.mark.parametrize(
    ("target", "first"),
    [
        (spirkit.Target(is_cpu=True), "buffer"),
        (spirkit.Target(), "native"),
        (spirkit.Target(capabilities=["Kernel"]), "buffer"),
    ],
)
def test_what_auto_prefers(target, first):
    assert registry.preferences(target)[0][0].name == first


def test_unknown_names_list_the_known_ones(context, program):
    with pytest.raises(spirkit.Error, match=r"no strategy 'fast'.*buffer, i32-sampler, native"):
        spirkit.Program(context, b"", "fast")
    with pytest.raises(spirkit.Error, match="no kernel 'blur'; the module has numbers, mixed"):
        program.blur  # noqa: B018
    with pytest.raises(spirkit.Error, match=r"call program\.build"):
        spirkit.Program(context, b"")["k"]
    with pytest.raises(spirkit.Error, match="no device matches 'abacus'"):
        spirkit.create_context("abacus")
    assert not hasattr(program, "blur")


def test_source_text_files_and_options(context, queue, tmp_path):
    need_clang()
    folder = tmp_path / "my headers"
    folder.mkdir()
    (folder / "two.h").write_text("#define TWO 2")
    source = '#include "two.h"\nkernel void k(global int *out) { *out = TWO * FACTOR; }'
    (tmp_path / "-K.CL").write_bytes(b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode())
    for code, options in [
        (source, f'-I "{folder}" -DFACTOR=3'),
        (tmp_path / "-K.CL", ["-I", f'"{folder}"', "-D FACTOR=3"]),
    ]:
        program = spirkit.Program(context, code).build(options)
        assert launch(program.k, queue, (1,), np.zeros(1, np.int32)) == [6]
    with pytest.raises(spirkit.BuildError, match=r"<source>:1:19: error: use of undeclared"):
        spirkit.Program(context, "kernel void k() { oops; }").build()


def test_specialization_constants(run):
    module = spirkit.load(
        spirv_as(
            kernel_text(
                "OpStore %data %sum",
                "%a = OpSpecConstant %int 1\n%b = OpSpecConstant %int 20\n%sum = OpSpecConstantOp %int IAdd %a %b",
                'OpName %b "tens"\nOpDecorate %a SpecId 7\nOpDecorate %b SpecId 8',
            )
        )
    )
    out = np.zeros(1, np.int32)
    assert run(module, (1,), out) == [21]
    assert run(module, (1,), out, constants={7: -3, "tens": 50}) == [47]
    for constants, message in [
        ({9: 1}, "no specialization constant 9.*7, 8, 'tens'"),
        ({7: 0.5}, "7 takes int"),
    ]:
        with pytest.raises(spirkit.ArgumentError, match=message):
            run(module, (1,), out, constants=constants)


def test_a_failed_build_shows_the_log_and_saves_the_code(context, device, driver, il):
    module = produce("void absent(void); kernel void k() { absent(); }")
    with pytest.raises(spirkit.BuildError, match="absent") as caught:
        driver_module.build(context, device, Code(module.to_bytes(), "k"))
    saved = Path(re.search(r"saved as (\S+)\. ", str(caught.value))[1])
    assert saved.read_bytes() == module.to_bytes()
    saved.unlink()


@pytest.mark.parametrize(
    "expression",
    [
        "convert_uint4((uchar4)(x)).y + convert_int4((short4)(x)).z + convert_long((char)x)",
        "convert_short4_sat((int4)(x * 999)).x + convert_uchar_sat(x)",
        "convert_char_sat((uint)x) + convert_ulong_sat_rte(x)",
        "convert_int2_sat_rtp((float2)(x * 0.3f)).y + ldexp((float4)(x), 3).w",
        "(float)(x > 0 ? -1 : 0) * 2.5f",
        "as_int(vloada_half3(1, (global half *)data).x)",
    ],
)
def test_source_means_what_it_does_to_the_driver_despite_clangs_faults(queue, expression):
    need_clang()
    source = f"""kernel void k(global int *data, global long *out) {{
        int i = get_global_id(0), x = data[i]; out[i] = {expression}; }}"""
    arguments = np.array([-200, -10, -1, 0, 5, 200, 70000], np.int32), np.zeros(7, np.int64)
    makers = {spirkit.Program: queue, cl.Program: reference_queue()[1]}
    kernels = ((make(on.context, source).build().k, on) for make, on in makers.items())
    np.testing.assert_array_equal(*(launch(*each, (7,), *arguments)[1] for each in kernels))


def test_a_local_array_keeps_its_size_despite_clangs_fault(context, device):
    need_clang()
    source = """float at(local float *tile, int i) { return tile[i]; }
    kernel void k(global float *out, int n) {
        local float tile[196];
        for (int y = 0; y < n + (int)get_local_size(1); y++)
            for (int x = 0; x < n + (int)get_local_size(0); x++) tile[x + y * 14] = x * y;
        barrier(CLK_LOCAL_MEM_FENCE);
        float sum = 0;
        for (int y = 0; y < n; y++) sum += at(tile, y * 15);
        out[get_global_id(0)] = sum; }"""
    kernel = spirkit.Program(context, source).build().k
    assert kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device) == 196 * 4


@pytest.mark.parametrize("route", ["auto", "source"])
@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
def test_a_recurrence_that_crashes_intel_s_vectoriser(run, producer, route):
    source = """kernel void fibonacci(global int *data) {
        int a = 0, b = 1, n = data[get_global_id(0)];
        for (int i = 0; i < n; i++) { int sum = a + b; a = b; b = sum; }
        data[get_global_id(0)] = a;
    }"""
    (got,) = run(produce(source, producer), (8,), np.arange(8, dtype=np.int32), route=route)
    assert got.tolist() == [0, 1, 1, 2, 3, 5, 8, 13]


@pytest.mark.only_on("intel", reason="the fault is Intel's")
@pytest.mark.parametrize(("step", "is_scalar"), [("a + b", True), ("2 * x * b - a", False)])
def test_only_a_recurrence_that_all_work_items_share_stays_scalar(device, step, is_scalar):
    source = f"""kernel void k(global float *data, int n) {{
        float x = data[get_global_id(0)], a = 0, b = 1, sum = 0;
        for (int i = 0; i < n; i++) {{ float next = {step}; a = b; b = next; sum += a * x; }}
        data[get_global_id(0)] = sum; }}"""
    lowered = spirkit.lower(produce(source), target=spirkit.device_target(device))
    assert bool(lowered.plans["k"].workarounds) == is_scalar


def test_a_repeated_launch_notices_every_change_and_keeps_no_image(queue):
    source = """kernel void k(read_only image2d_t src, sampler_t s, global float *out, float add) {
        out[get_global_id(0)] = read_imagef(src, s, (int2)(get_global_id(0), 0)).x + add; }"""
    kernel = spirkit.Program(queue.context, produce(source)).build().k
    edge, border = (spirkit.Sampler(addressing=each) for each in ("clamp_to_edge", "clamp"))
    short, long = (spirkit.Image.from_array(queue, np.float32([range(1, n)])) for n in (3, 4))
    for size, image, sampler, add, expected in [
        (3, short, edge, 0, [1, 2, 2]),
        (3, short, edge, 10, [11, 12, 12]),
        (3, short, border, 10, [11, 12, 10]),
        (3, long, border, 10, [11, 12, 13]),
        (2, long, border, 10, [11, 12, 0]),
    ]:
        (got,) = launch(kernel, queue, (size,), image, sampler, np.zeros(3, "f"), add)[-1:]
        assert got.tolist() == expected
    with pytest.raises(spirkit.ArgumentError, match="argument 3"):
        kernel(queue, (2,), None, long, border, None, "ten")
    alive = weakref.ref(long)
    del image, long
    gc.collect()
    assert alive() is None
    with pytest.raises(spirkit.ArgumentError, match="argument 0"):
        kernel(queue, (2,), None, None, border, None, 0)


def test_a_launch_outlives_its_program(context):
    script = """
        import gc
        queue = cl.CommandQueue(spirkit.create_context())
        src, dst = (spirkit.Image.from_array(queue, np.float32([[[n] * 4 for n in (1, 2)]])) for _ in "ab")
        program = spirkit.Program(queue.context, ROOT / "examples/c_host/shift.cl", "native").build()
        gate = cl.UserEvent(queue.context)
        program.shift(queue, (2, 1), None, src, spirkit.Sampler(), dst, 1, wait_for=[gate])
        del program
        gc.collect()
        gate.set_status(cl.command_execution_status.COMPLETE)
        print(dst.get()[0, :, 0])"""
    overwriting_freed = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    assert printed_by(script, **overwriting_freed) == "[2. 2.]"


def test_a_sampler_outlasts_its_program_while_a_launch_waits_and_no_longer(context, queue):
    own = driver_image(queue, np.float32([[[1] * 4, [3] * 4]]), spirkit.Format("RGBA", "FLOAT"))
    out, gate = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4), cl.UserEvent(context)
    program = spirkit.Program(context, produce(SOURCE)).build()
    arguments = own, spirkit.Sampler(filter="linear"), out, cl.LocalMemory(4)
    event = program.mixed(queue, (1,), None, *arguments, wait_for=[gate])
    (binder,) = program.mixed.launcher.chooser.binders._known.values()
    (sampler,) = binder.samplers.made
    del program, binder
    gc.collect()
    while_waiting = sys.getrefcount(sampler)
    gate.set_status(cl.command_execution_status.COMPLETE)
    event.wait()
    assert from_device(queue, out, np.zeros(1, np.float32)) == [2]
    another = spirkit.Program(context, produce(SOURCE)).build()
    another.mixed(queue, (1,), None, *arguments).wait()
    assert sys.getrefcount(sampler) < while_waiting


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_a_process_may_end_while_launches_with_a_drivers_sampler_wait(context):
    script = """
        import gc, os
        queue = cl.CommandQueue(spirkit.create_context())
        own = driver_image(queue, np.ones((1, 2, 4), np.float32), spirkit.Format("RGBA", "FLOAT"))
        source = "kernel void k(image2d_t m, sampler_t s, global float4 *o) { *o = read_imagef(m, s, (int2)(0)); }"
        out, gate = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 16), cl.UserEvent(queue.context)
        kernel = spirkit.Program(queue.context, produce(source)).build().k
        kernel(queue, (1,), None, own, spirkit.Sampler(), out).wait()
        threads = len(os.listdir("/proc/self/task"))
        for _ in range(200):
            kernel(queue, (1,), None, own, spirkit.Sampler(), out, wait_for=[gate])
        del kernel
        gc.collect()
        print(len(os.listdir("/proc/self/task")) < threads + 50)
        gate.set_status(cl.command_execution_status.COMPLETE)"""
    assert printed_by(script) == "True"
