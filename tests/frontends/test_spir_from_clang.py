"""LLVM IR in which opaque types are pointers: from clang 15, and from spirkit's own SPIR 1.2."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from real_kernels.test_darktable import COMPARED, mismatches
from support import (
    instructions,
    launch,
    output_of,
    produce,
    produce_file,
    produce_with_care,
    sampled,
    spirv_val,
    tool,
)

import spirkit
from spirkit.ir import work_items as w

pytest.importorskip("llvmlite")
WAYS = {
    "typed bitcode -O0": ("-no-opaque-pointers", "-c", "-O0", "-g"),
    "opaque text -O2": ("-opaque-pointers", "-S", "-O2", "-g"),
    "typed bitcode -O2": ("-no-opaque-pointers", "-c", "-O2"),
    "typed text -O0": ("-no-opaque-pointers", "-S", "-O0"),
    "opaque bitcode -O0": ("-opaque-pointers", "-c", "-O0"),
    "typed text -O2": ("-no-opaque-pointers", "-S", "-O2", "-g"),
}
IN_CI = list(WAYS)[:2]
ROUND_TRIP = "spirkit --spir-1.2"
every_way = pytest.mark.parametrize("way", sampled([*WAYS, ROUND_TRIP], [*IN_CI, ROUND_TRIP]))
clangs_ways = pytest.mark.parametrize("way", sampled(WAYS, IN_CI))


def loaded(data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "k.bc" if data.startswith(b"BC") else "k.ll")
        path.write_bytes(data)
        return spirkit.load(path)


@cache
def compiled(source, way, *options):
    if way == ROUND_TRIP:
        module = produce(source, "clang19-O0", *options)
        return loaded(spirkit.lower(module).llvm(spir_1_2=True).encode())
    command = [tool("clang-15"), "--target=spir64", "-x", "cl", "-cl-std=CL1.2", "-fgnu89-inline"]
    command += ["-cl-kernel-arg-info", "-emit-llvm", "-Xclang", *WAYS[way], *options]
    return loaded(output_of([*command, "-o", "-", "-"], source.encode()))


def kernel_of(queue, module, name):
    assert spirv_val(spirkit.lower(module, name).module) == ""
    return spirkit.Program(queue.context, module).build()[name]


SOURCE = """
constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
typedef sampler_t Way;
__attribute__((noinline)) float at(read_only image2d_t m, Way s, float x) {
    return read_imagef(m, s, (float2)(x, 0.5f)).x; }
__attribute__((noinline)) float beyond(Way s, read_only image2d_t m, int x) { return at(m, s, x + 1); }

kernel __attribute__((reqd_work_group_size(2, 1, 1)))
void samplers(read_only image2d_t src, Way given, read_only image3d_t unused, global float *out) {
    const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    int x = get_global_id(0);
    out += 4 * x;
    out[0] = beyond(border, src, x);
    out[1] = beyond(edge, src, x);
    out[2] = beyond(given, src, x);
    if (x) out[3] = at(src, given, 1); else out[3] = at(src, edge, 1);
}

kernel void kinds(read_only image1d_t a, read_only image1d_array_t b, read_only image1d_buffer_t c,
        read_only image2d_array_t d, read_only image3d_t e, write_only image2d_t f, global int *out) {
    write_imagef(f, (int2)(0, 0), read_imagef(a, border, 1) + read_imagef(b, (int2)(0, 1)));
    write_imagef(f, (int2)(1, 0), read_imagef(c, 2) + read_imagef(d, border, (int4)(1, 2, 3, 0)));
    out[0] = read_imagei(e, (int4)(3, 2, 1, 0)).y;
    out[1] = get_image_width(a) + 10 * get_image_array_size(b) + 100 * get_image_width(c);
    out[2] = get_image_dim(d).y + 10 * get_image_array_size(d) + 100 * get_image_depth(e);
    out[3] = get_image_width(f) + 10 * get_image_height(f);
    out[4] = get_image_channel_order(f) == CLK_RGBA && get_image_channel_data_type(e) == CLK_SIGNED_INT32;
}

__attribute__((noinline)) void await(event_t *events, int count) { wait_group_events(count, events); }
kernel void copies(global const uint *in, global uint *out) {
    local uint tile[12];
    int i = get_local_id(0);
    event_t events[3];
    for (int n = 0; n < 3; n++) events[n] = async_work_group_copy(tile + 4 * n, in + 8 - 4 * n, 4, 0);
    await(events, 3);
    atomic_max(&tile[0], tile[4 + i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t back = async_work_group_strided_copy(out, tile, 6, 2, 0);
    back = async_work_group_strided_copy(out + 1, tile + 6, 6, 2, back);
    wait_group_events(1, &back);
}"""


@every_way
def test_samplers_reach_their_reads_through_helpers_and_variables(queue, way):
    kernel = kernel_of(queue, compiled(SOURCE, way), "samplers")
    src = spirkit.Image.from_array(queue, np.float32([[[10] * 4, [20] * 4]]))
    unused = spirkit.Image.empty(queue, (2, 2, 2, 4), np.float32, "image3d_t")
    given = spirkit.Sampler(False, "clamp", "linear")
    (out,) = launch(kernel, queue, (2,), src, given, unused, np.zeros((2, 4), "f4"), local=(2,))
    assert out.tolist() == [[20, 20, 15, 20], [0, 20, 10, 15]]


@clangs_ways
def test_the_signature_is_the_one_that_the_source_declares(way):
    signature = compiled(SOURCE, way).kernels["samplers"]
    assert [str(each) for each in signature] == [
        *("read_only image2d_t src", "sampler_t given"),
        *("read_only image3d_t unused", "global float* out"),
    ]
    assert signature.local_size == (2, 1, 1)


@every_way
def test_each_kind_of_image_is_read_and_queried(queue, way):
    shapes = {
        "image1d_t": (2,),
        "image1d_array_t": (3, 2),
        "image1d_buffer_t": (5,),
        "image2d_array_t": (4, 3, 2),
        "image3d_t": (2, 3, 4),
        "image2d_t": (1, 2),
    }
    random = np.random.default_rng(0)
    a, b, c, d, e, _ = arrays = [
        random.integers(99, size=(*shape, 4)).astype("i4" if type == "image3d_t" else "f4")
        for type, shape in shapes.items()
    ]
    images = [spirkit.Image.from_array(queue, *each) for each in zip(arrays, shapes, strict=True)]
    kernel = kernel_of(queue, compiled(SOURCE, way), "kinds")
    (out,) = launch(kernel, queue, (1,), *images, np.zeros(5, np.int32))
    assert out.tolist() == [e[1, 2, 3, 1], 532, 243, 12, 1]
    np.testing.assert_array_equal(images[-1].get(), [[a[1] + b[1, 0], c[2] + d[3, 2, 1]]])


@every_way
def test_events_pass_through_arrays_and_pointers(queue, way):
    given = np.uint32([0, 1, 2, 3, 4, 2**31 + 5, 6, 7, 8, 9, 10, 11])
    kernel = kernel_of(queue, compiled(SOURCE, way), "copies")
    _, out = launch(kernel, queue, (4,), given, given * 0, local=(4,))
    assert out.tolist() == [2**31 + 5, 6, 9, 7, 10, 0, 11, 1, 4, 2, 2**31 + 5, 3]


@pytest.mark.parametrize("producer", ["clang22-O2", "clang22-O0"])
def test_a_copy_counts_the_elements_that_the_source_names(run, producer):
    """LLVM's back end would count whole arrays here, and then single numbers."""
    source = """kernel void k(global int *data) {
        local int tile[8] __attribute__((aligned(16)));
        tile[get_local_id(0)] = get_local_id(0) + 1;
        data[15] = -1;
        barrier(CLK_LOCAL_MEM_FENCE);
        event_t both[2] = {async_work_group_copy(data, tile, 2, 0),
            async_work_group_copy((global int4 *)(data + 4), (local int4 *)tile, 2, 0)};
        wait_group_events(2, both); }"""
    (out,) = run(produce_with_care(source, producer), (8,), np.zeros(16, np.int32), local=(8,))
    assert out.tolist() == [1, 2, 0, 0, *range(1, 9), 0, 0, 0, -1]


VERSION_2 = """
__attribute__((noinline)) void count(atomic_uint *n, memory_order order, memory_scope scope) {
    atomic_fetch_add_explicit(n, 1, order, scope); }
__attribute__((noinline)) int doubled(int *p) { return 2 * *p; }
kernel void k(read_write image2d_t both, read_only image2d_depth_t deep, global atomic_uint *n, global int *out) {
    int x = get_global_id(0), own = x + 10;
    write_imagef(both, (int2)(x, 0), read_imagef(both, (int2)(x, 0)) * read_imagef(deep, (int2)(x, 0)));
    count(n, memory_order_acq_rel, memory_scope_device);
    atomic_fetch_max_explicit(n + 1, x == 1 ? 0x80000000u : x, memory_order_relaxed);
    uint seen = atomic_load_explicit(n + 2, memory_order_acquire);
    while (!atomic_compare_exchange_strong_explicit(n + 2, &seen, seen + x,
        memory_order_release, memory_order_relaxed));
    out[x] = doubled(x & 1 ? (int *)to_global(out + x) : (int *)&own);
}"""


@clangs_ways
def test_what_opencl_2_added(queue, way):
    module = compiled(VERSION_2, way, "-cl-std=CL2.0")
    both = spirkit.Image.from_array(queue, np.full((1, 4, 4), 2, np.float32))
    deep = spirkit.Image.from_array(queue, np.float32([[0.5, 0.25, 1, 0]]), "image2d_depth_t")
    kernel = kernel_of(queue, module, "k")
    n, out = launch(kernel, queue, (4,), both, deep, np.zeros(3, np.uint32), np.int32([1, 2, 3, 4]))
    assert (n.tolist(), out.tolist()) == ([4, 2**31, 6], [20, 4, 24, 8])
    assert both.get()[0, :, 0].tolist() == [1, 0.5, 2, 0]


ORDERED = """kernel void k(global atomic_int *n, global int *seen) {
    seen[0] = atomic_load_explicit(n, memory_order_acquire, memory_scope_work_group);
    atomic_store_explicit(n, 7, memory_order_release, memory_scope_all_svm_devices);
    seen[1] = atomic_load(n);
    seen[2] = atomic_exchange_explicit(n, 9, memory_order_acq_rel); }"""


@pytest.mark.parametrize(
    ("compile", "way"), [(compiled, IN_CI[1]), (produce_with_care, "clang22-O2")]
)
def test_an_atomic_keeps_its_order_and_its_scope(run, compile, way):
    module = compile(ORDERED, way, "-cl-std=CL2.0")
    lowered = instructions(spirkit.lower(module).module)
    atomics = (each.operands for each in lowered if each.op.startswith("Atomic"))
    assert [(scope.data, order.data & w.ORDERS) for _, scope, order, *_ in atomics] == [
        *((w.WORK_GROUP, w.ACQUIRE), (w.ALL_DEVICES, w.RELEASE)),
        *((w.DEVICE, w.SEQUENTIAL), (w.DEVICE, w.ACQUIRE_RELEASE)),
    ]
    n, seen = run(module, (1,), np.int32([5]), np.zeros(3, np.int32))
    assert (n.tolist(), seen.tolist()) == ([9], [5, 7, 7])


@pytest.mark.parametrize(
    ("source", "feature"),
    [
        ("kernel void k(read_only pipe int p, global int *x) { read_pipe(p, x); }", "pipes"),
        (
            "kernel void k(global int *x) { enqueue_kernel(get_default_queue(), "
            "CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ *x = 1; }); }",
            "device-side enqueue",
        ),
    ],
)
def test_pipes_and_queues_are_refused_by_name(source, feature):
    with pytest.raises(spirkit.BuildError, match=f"it uses {feature} in the form of SPIR 2.0"):
        compiled(source, IN_CI[0], "-cl-std=CL2.0")


def test_a_module_for_32_bits_keeps_its_addresses(context):
    module = compiled(SOURCE, IN_CI[0], "--target=spir")
    assert spirv_val(spirkit.lower(module, strategy="buffer").module) == ""
    with pytest.raises(spirkit.Error, match="has 32-bit addresses"):
        spirkit.Program(context, module).build()


@pytest.mark.parametrize("way", ["typed bitcode -O2", "opaque bitcode -O0", ROUND_TRIP])
@pytest.mark.parametrize("program", sampled(COMPARED, ()))
def test_darktable_matches_the_drivers_build_of_its_source(queue, program, way):
    def compile(path, name):
        if way != ROUND_TRIP:
            return compiled(f'#include "{path}"', way)
        lowered = spirkit.lower(produce_file(path, "clang22-O2"), name)
        return loaded(lowered.llvm(spir_1_2=True).encode())

    assert mismatches(queue, program, compile, "auto") == {}
