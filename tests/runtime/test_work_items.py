"""A launch runs exactly its work-items, and each sees what it would see under the driver."""

import numpy as np
import pyopencl as cl
import pytest
from conversion.test_vulkan import compiled
from support import (
    BOTH_PRODUCERS,
    ROOT,
    has_feature,
    kernel_text,
    launch,
    printed_by,
    produce,
    refused_unless,
    small_input,
    spirv_as,
)

import spirkit
from spirkit.runtime.device.description import describe_device

pytestmark = pytest.mark.also_on("pocl7", "pocl3")

PER_AXIS = "global_id global_size global_offset local_id local_size group_id num_groups"
SINCE_OPENCL_2 = "get_global_linear_id() get_local_linear_id() get_work_dim()"
OF_SUB_GROUPS = """sub_group_size max_sub_group_size num_sub_groups enqueued_num_sub_groups
    sub_group_id sub_group_local_id"""


def reporter(expressions):
    """Each work-item writes a row of their values."""
    stores = "".join(f"*row++ = {each};" for each in expressions)
    return f"""kernel void k(global long *out, int axis) {{
        size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
        global long *row = out + (y * 32 + x) * {len(expressions)}; {stores} }}"""


def reported(program, queue, count, size, local):
    out = np.full((8, 32, count), -1, np.int64)
    return launch(program.k, queue, size, out, np.int32(1), local=local, global_offset=(3, 2))[0]


def by_the_specification(size, local):
    """The values of the functions in PER_AXIS on the first two axes, and then the linear ids."""
    rows = np.full((8, 32, 19), -1, np.int64)
    for y, x in np.ndindex(size[::-1]):
        axes = []
        for at, whole, part, offset in zip((x, y), size, local, (3, 2), strict=True):
            own = min(part, whole - at // part * part)
            axes.append(
                [at + offset, whole, offset, at % part, own, at // part, -(-whole // part), part]
            )
        linear = [y * size[0] + x, axes[1][3] * axes[0][4] + axes[0][3], 2]
        rows[y, x] = [*axes[0], *axes[1], *linear]
    return rows


@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
@pytest.mark.parametrize(("size", "local"), [((24, 6), (8, 2)), ((21, 5), (8, 2))])
def test_work_item_functions(queue, device, producer, route, size, local):
    names = [*PER_AXIS.split(), "enqueued_local_size"]
    calls = [f"get_{name}({axis})" for axis in ("0", "axis") for name in names]
    calls += SINCE_OPENCL_2.split()
    module = produce(reporter(calls), producer, "-cl-std=CL2.0")
    program = spirkit.Program(queue.context, module, route=route).build()
    with refused_unless(
        size[0] == 24 or describe_device(device).has_uneven_groups, "no non-uniform work-groups"
    ):
        got = reported(program, queue, len(calls), size, local)
        np.testing.assert_array_equal(got, by_the_specification(size, local))


@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
@pytest.mark.parametrize("axis", ["2", "3", "axis + 1", "axis + 2", "axis + 99"])
def test_an_axis_beyond_the_launch(queue, producer, route, axis):
    calls = [f"get_{name}({axis})" for name in PER_AXIS.split()]
    program = spirkit.Program(queue.context, produce(reporter(calls), producer), route=route)
    got = reported(program.build(), queue, len(calls), (2, 2), (2, 1))
    assert got[1, 1].tolist() == [0, 1, 0, 0, 1, 0, 1]


def test_sub_group_functions(context, queue, device, route):
    if not has_feature(device, "__opencl_c_subgroups"):
        pytest.skip("the driver has none to compare with; test_groups.py covers spirkit's own")
    calls = [f"get_{name}()" for name in OF_SUB_GROUPS.split()]
    program = spirkit.Program(context, reporter(calls), route=route).build("-cl-std=CL3.0")
    got = reported(program, queue, len(calls), (32, 2), (32, 1))
    driver = cl.Program(context, reporter(calls)).build("-cl-std=CL3.0")
    np.testing.assert_array_equal(got, reported(driver, queue, len(calls), (32, 2), (32, 1)))


@pytest.mark.parametrize("language", ["OpenCL_CPP 100000", "OpenCL_C 102000", "Unknown 0"])
def test_a_barrier_of_one_sub_group(run, route, language):
    text = (ROOT / "tests/data/inputs/subgroup_barrier.spvasm").read_text()
    module = spirv_as(text.replace("OpenCL_CPP 100000", language))
    (out,) = run(module, (64,), np.zeros(64, np.int32), local=(64,), route=route)
    first = np.count_nonzero(out == 1)
    assert first >= 1
    assert out.tolist() == [1] * first + [2] * (64 - first)


@pytest.mark.parametrize(
    "options", ["", "-cl-std=CL2.0", "-cl-std=CL2.0 -cl-uniform-work-group-size"]
)
def test_an_uneven_launch_never_runs_past_its_size(context, queue, route, options):
    source = "kernel void k(global int *out) { out[get_global_id(0)] = 1; }"
    program = spirkit.Program(context, source, route=route).build(options)
    (out,) = launch(program.k, queue, (21,), np.zeros(24, np.int32), local=(8,))
    assert out.tolist() == [1] * 21 + [0] * 3


@pytest.mark.parametrize(
    ("options", "reason"),
    [("", "OpenCL C 1.2"), ("-cl-std=CL2.0 -cl-uniform-work-group-size", "-cl-uniform")],
)
def test_uneven_groups_are_refused_where_the_driver_refuses_them(
    context, queue, route, options, reason
):
    source = "kernel void k(global int *out) { out[get_global_id(0)] = get_local_size(0); }"
    program = spirkit.Program(context, source, route=route).build(options)
    reason = reason if describe_device(queue.device).has_uneven_groups else "no non-uniform"
    with pytest.raises(
        spirkit.Error, match=rf"\(21,\) is not a multiple of local_size \(8,\).*{reason}"
    ):
        launch(program.k, queue, (21,), np.zeros(24, np.int32), local=(8,))


@pytest.mark.also_on("rusticl")
def test_a_work_item_function_left_as_an_import_sees_the_users_groups(run, device, route):
    text = kernel_text(
        "%size = OpFunctionCall %long %local_size %0_\n%n = OpUConvert %int %size\n"
        "%old = OpAtomicIAdd %int %data %1_ %0_ %n",
        "%of_axis = OpTypeFunction %long %int",
        'OpDecorate %local_size LinkageAttributes "_Z14get_local_sizej" Import',
        "Linkage",
    )
    declaration = "%local_size = OpFunction %long None %of_axis\n%axis = OpFunctionParameter %int\nOpFunctionEnd"
    binary = spirv_as(text.replace("%k = OpFunction", f"{declaration}\n%k = OpFunction"))
    assert run(binary, (8,), np.zeros(1, np.int32), local=(4,), route=route) == [8 * 4]
    with refused_unless(describe_device(device).has_uneven_groups, "no non-uniform"):
        assert run(binary, (7,), np.zeros(1, np.int32), local=(4,), route=route) == [4 * 4 + 3 * 3]


def test_a_shader_that_sees_its_groups_needs_whole_ones(run):
    module = compiled("""#version 450
        layout(local_size_x = 8) in; layout(binding = 0) buffer B { int a[]; };
        void main() { barrier(); a[gl_GlobalInvocationID.x] = 1; }""")
    with pytest.raises(spirkit.Error, match="a shader's work-groups all have one size"):
        run(module, (21,), np.zeros(24, np.int32))


def test_a_built_in_variable_of_32_bits(run, route):
    (out,) = run(small_input("builtin_32bit.spvasm"), (1, 3), np.full(3, 9, np.int32), route=route)
    assert out.tolist() == [0, 1, 2]


@pytest.mark.parametrize("size", [(100, 3), (2100, 2050)])
@pytest.mark.only_on("pocl7", "pocl3", reason="only PoCL's limit can be set")
def test_a_widened_launch_keeps_within_the_devices_groups(context, size):
    script = f"""
        queue = cl.CommandQueue(spirkit.create_context())
        pixels = np.random.default_rng(0).integers(0, 256, {size[::-1]}, np.uint8)
        src, dst = (spirkit.Image.from_array(queue, each) for each in (pixels, pixels * 0))
        kernel = spirkit.Program(queue.context, '''kernel void k(image2d_t a, write_only image2d_t b) {{
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imagef(b, at, read_imagef(a, at)); }}''').build().k
        kernel(queue, {size}, None, src, dst)
        is_wide = "16 pixels" in repr(spirkit.explain(kernel, queue, {size}, None, src, dst))
        print(queue.device.max_work_group_size, is_wide, (dst.get() == pixels).all())"""
    assert printed_by(script, POCL_MAX_WORK_GROUP_SIZE="32") == "32 True True"


def test_more_local_variables_than_the_device_has_room_for(run, device):
    module = produce(f"""kernel void k(global int *out) {{ local char all[{2 * device.local_mem_size}];
        all[*out] = 1; barrier(CLK_LOCAL_MEM_FENCE); *out = all[0]; }}""")
    with pytest.raises(spirkit.Error, match="bytes of local memory"):
        run(module, (1,), np.zeros(1, np.int32))


def test_more_local_memory_than_the_device_has(run, device):
    module = produce("""kernel void k(global int *out, local int *a, local int *b) {
        a[*out] = 1; b[*out] = 2; barrier(CLK_LOCAL_MEM_FENCE); *out = a[0] + b[0]; }""")
    most = cl.LocalMemory(device.local_mem_size * 3 // 4)
    assert run(module, (1,), np.zeros(1, np.int32), most, cl.LocalMemory(4)) == [3]
    with pytest.raises(spirkit.Error, match="bytes of local memory"):
        run(module, (1,), np.zeros(1, np.int32), most, most)
