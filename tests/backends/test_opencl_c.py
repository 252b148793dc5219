"""The route through generated OpenCL C."""

import re

import numpy as np
import pyopencl as cl
import pytest
from random_programs import OUTPUTS, random_program
from support import (
    BOTH_PRODUCERS,
    build_every_kernel,
    data_files,
    data_folder,
    kernel_text,
    launch,
    produce,
    spirv_as,
)

import spirkit
from spirkit.ir import ModuleBuilder, f32, i32, pointer
from spirkit.runtime.device.targets import il_version

pytestmark = pytest.mark.also_on("pocl3")

CTS = data_files("SPIRKIT_CTS", "*/*.spvasm")
NEEDS_LINKING = {
    "opaque",
    "linkage_import",
    "linkage_linkonce_odr_main",
    "linkage_linkonce_odr_noa_main",
}


@pytest.fixture
def as_source(run):
    def as_source(module, *arguments, size=(1,), **keywords):
        return [each.tolist() for each in run(module, size, *arguments, route="source", **keywords)]

    return as_source


def ints(*values):
    return np.array(values, np.int32)


def assembled(*parts, **more):
    return spirkit.load(spirv_as(kernel_text(*parts, **more), "1.4"))


@pytest.mark.parametrize("is_clang", [True, False])
def test_a_lane_of_a_long_vector_is_picked_in_one_step(context, queue, is_clang):
    module = produce("""kernel void k(global float16 *from, global int *at, global float *to) {
        to[get_global_id(0)] = (from[0] * from[1])[at[get_global_id(0)]]; }""")
    text = spirkit.lower(module).opencl_c()
    assert "?" not in text
    kernel = cl.Program(context, "#undef __clang__\n" * (not is_clang) + text).build("-w").k
    values, at = np.arange(32, dtype=np.float32), ints(15, 0, 9, 3)
    got = launch(kernel, queue, (4,), values, at, np.zeros(4, np.float32))[2]
    np.testing.assert_array_equal(got, values[at] * values[at + 16])


def test_the_route_follows_what_the_device_says(context, device):
    module = assembled("")
    assert spirkit.Program(context, module).build().route == (
        "il" if il_version(device) else "source"
    )
    assert spirkit.Program(context, module, route="source").build().route == "source"
    if not il_version(device):
        with pytest.raises(spirkit.UnsupportedError, match="takes no SPIR-V"):
            spirkit.Program(context, module, route="il").build()


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(6, 100))]
)
def test_random_programs_give_the_same_by_both_routes(run, il, seed):
    random = np.random.default_rng(seed)
    inputs = random.integers(-(2**63), 2**63, 128) >> random.choice([0, 0, 32, 48, 56, 62], 128)
    arguments = random_program(seed), (64,), inputs, np.zeros((64, OUTPUTS), np.int64)
    np.testing.assert_array_equal(
        run(*arguments, route="source")[1], run(*arguments, route="il")[1]
    )


@pytest.mark.parametrize("name", CTS)
@pytest.mark.only_on("intel", reason="no other has every feature that they use")
def test_conformance_modules_build(context, name):
    path = data_folder("SPIRKIT_CTS") / name
    module = spirkit.load(spirv_as(path.read_text(), name[3:6]))
    if path.stem in NEEDS_LINKING:
        with pytest.raises(spirkit.UnsupportedError, match=r"the import '\w+' is unresolved"):
            build_every_kernel(context, module, "native", "source")
    else:
        build_every_kernel(context, module, "native", "source")


@pytest.mark.oclgrind
def test_phis_are_parallel_copies(as_source):
    body = """%n = OpLoad %int %data\nOpBranch %loop
        %loop = OpLabel
        %a = OpPhi %int %1_ %entry %b %loop
        %b = OpPhi %int %2_ %entry %a %loop
        %i = OpPhi %int %1_ %entry %next %loop
        %next = OpIAdd %int %i %1_
        %again = OpSLessThan %bool %i %n
        OpBranchConditional %again %loop %done
        %done = OpLabel
        %r = OpCompositeConstruct %int4 %a %b %i %next
        %out = OpBitcast %int4_p %data\nOpStore %out %r"""
    assert as_source(assembled(body), ints(4, 0, 0, 0)) == [[2, 1, 4, 5]]


def test_irreducible_control_flow(as_source):
    body = """%n = OpLoad %int %data
        %odd = OpBitwiseAnd %int %n %1_\nOpSwitch %odd %add 1 %double
        %add = OpLabel
        %x = OpPhi %int %n %entry %twice %double
        %more = OpIAdd %int %x %1_\nOpBranch %double
        %double = OpLabel
        %y = OpPhi %int %n %entry %more %add
        %twice = OpIMul %int %y %2_
        %small = OpSLessThan %bool %twice %limit\nOpBranchConditional %small %add %done
        %done = OpLabel\nOpStore %data %twice"""
    module = assembled(body, "%limit = OpConstant %int 20")
    assert [as_source(module, ints(n))[0][0] for n in (3, 4)] == [30, 22]


def test_wrapping_adds_no_undefined_behaviour(as_source):
    body = """%x = OpLoad %int %data\n%y = OpIAdd %int %x %1_\n%wrapped = OpSLessThan %bool %y %x
        %s = OpUConvert %short %x\n%square = OpIMul %short %s %s\n%wide = OpUConvert %int %square
        %r = OpSelect %int %wrapped %wide %0_\nOpStore %data %r"""
    assert as_source(
        assembled(body, "%short = OpTypeInt 16 0", capabilities="Int16"), ints(2**31 - 1)
    ) == [[1]]


def test_type_punning_is_not_reordered(as_source):
    module = ModuleBuilder()
    with module.kernel("k", data=pointer(i32)) as (_, data):
        index = data[1]
        data[0] = 7
        data.pointing_to(f32)[index] = 1.0
        data[1] = data[0]
    assert as_source(spirkit.Module(module.finish()), ints(0, 0)) == [[0x3F800000] * 2]


@pytest.mark.parametrize(
    ("op", "x", "y", "z", "expected"),
    [
        ("SMod %int %x %y", -7, 3, 0, 2),
        ("BitFieldSExtract %int %x %y %z", 0x00F0, 4, 4, -1),
        ("BitFieldUExtract %int %x %y %z", -1, 0, 32, -1),
        ("BitFieldInsert %int %x %1_ %y %z", -1, 4, 8, -4065),
        ("BitReverse %int %x", 6, 0, 0, 0x60000000),
        ("BitCount %int %x", -2, 0, 0, 31),
        ("ExtInst %int %std ctz %x", 0, 0, 0, 32),
    ],
)
def test_instructions_that_opencl_c_lacks(as_source, op, x, y, z, expected):
    loads = "".join(f"%{n} = OpCompositeExtract %int %v {i}\n" for i, n in enumerate("xyz"))
    body = (
        f"%p = OpBitcast %int4_p %data\n%v = OpLoad %int4 %p\n{loads}%r = Op{op}\nOpStore %data %r"
    )
    module = assembled(body, capabilities="BitInstructions")
    assert as_source(module, ints(x, y, z, 0))[0][0] == expected


# Each writes `out` from `in`, and is compared with the driver's own build of it.
PROGRAMS = {
    "structs": """
        typedef struct __attribute__((packed)) { char c; int i; short s[2][3]; } Packed;
        typedef struct { char c; long l; Packed p; } Padded;
        __attribute__((noinline)) Padded change(Padded x, int i) { x.p.s[i & 1][2] += x.p.i; return x; }
        KERNEL { Padded x = {1, 2, {3, in[i], {{4, 5, 6}, {7, 8, 9}}}}, y = change(x, i);
            out[i] = x.p.s[i & 1][2] + 100 * y.p.s[i & 1][2] + ((global Packed *)in)[i & 3].i + sizeof y; }""",
    "tables": """constant short table[2][4] = {{1, -2, 3}, {5, 6, 7, 8}};
        constant float2 pair = (float2)(1.5f, -INFINITY);
        KERNEL { out[i] = table[i & 1][i / 2] + (pair.y < in[i]) * pair.x * 2; }""",
    "local memory": """void fill(local int *p, int i, int v) { p[i] = v; barrier(CLK_LOCAL_MEM_FENCE); }
        KERNEL { local int shared[8]; fill(shared, i, in[i]); out[i] = shared[7 - i]; }""",
    "atomics": """KERNEL { atomic_add(out, in[i]); atomic_min(out + 1, in[i]);
        atomic_max((global uint *)out + 2, in[i]);
        atomic_inc(out + 3); atomic_cmpxchg(out + 4, 0, 5); atomic_xchg((global float *)out + 5, 2.0f); }""",
    "rounding": """KERNEL { float x = in[i] / 4.0f; out[i] = convert_int_rte(x) + 3 * convert_int_rtn(x)
        + 5 * convert_uchar_sat_rtp(x) + convert_short2_sat((float2)(x * 1e4f)).y; }""",
    "half storage": """KERNEL { ushort h[4]; vstore_half4_rtz((float4)(in[i] * 1.001f), 0, (half *)h);
        out[i] = h[i & 3] + vload_half(1, (half *)h); }""",
    "double": """KERNEL { double whole; out[i] = (long)(modf(in[i] * 1e-3 + 1e9, &whole) * 1e6) + (int)whole; }""",
    "library": """KERNEL { int2 e; float2 m = frexp((float2)(in[i], 3), &e); int4 v = vload4(0, in + i);
        out[i] = e.x + ldexp(m, e).x + select(v, -v, v > 0).y + upsample((short)in[i], (ushort)1)
            + abs_diff(v, v.wzyx).x + shuffle(v, (uint4)(i)).x + mad24(v.x, v.y, 1); }""",
}


def complete(name):
    head = "kernel void k(global int *in, global int *out) { int i = get_global_id(0);"
    return PROGRAMS[name].replace("KERNEL {", head)


@pytest.mark.oclgrind
@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_match_the_drivers_build(queue, as_source, name, producer):
    source = complete(name)
    arguments = np.resize(ints(-1030, -6, -2, 0, 3, 10, 999, 2047), 24), np.zeros(8, np.int32)
    _, expected = launch(
        cl.Program(queue.context, source).build().k, queue, (8,), *arguments, local=(8,)
    )
    assert (
        as_source(produce(source, producer), *arguments, size=(8,), local=(8,))[1]
        == expected.tolist()
    )


def test_group_operations(as_source, device):
    if "cl_khr_subgroup_ballot" not in device.extensions:
        pytest.skip("the device has no group operations")
    source = """kernel void k(global int *out) { int i = get_local_id(0);
        out[i] = work_group_scan_inclusive_add(i) + 10 * work_group_reduce_min(i - 2) + 100 * work_group_any(i == 3)
            + 1000 * (sub_group_broadcast(i, 0) + get_sub_group_local_id() == i); }"""
    module = produce(source, "clang19-O2", "-cl-std=CL2.0")
    assert as_source(module, ints(0, 0, 0, 0), size=(4,), local=(4,)) == [[1080, 1081, 1083, 1086]]


@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
def test_printf_and_its_strings_stay_data(as_source, producer, capfd):
    source = r"""kernel void k(global int *x) {
        printf("\"); ?\?/ \\ é %d%% %s %v2hlf\n", *x, "*/", (float2)(1, 2)); }"""
    as_source(produce(source, producer), ints(-5))
    assert capfd.readouterr().out == '"); ??/ \\ é -5% */ 1.000000,2.000000\n'


@pytest.mark.parametrize("route", ["auto", "source"])
@pytest.mark.parametrize(
    "name", ["main", "a.b", "float4", "sqrt", "M_PI", "größe", "", "../k(){}\n#error */"]
)
def test_any_name_is_launched_by_that_name(queue, name, route):
    module = ModuleBuilder()
    with module.function(name, i32, **{name: i32}) as (b, x):
        b.return_(x + 1)
    helper = b.function
    with module.kernel(name, **{name: pointer(i32), "int": i32}) as (b, out, x):
        out[0] = b.call(helper, b.call(helper, x))
    program = spirkit.Program(queue.context, spirkit.Module(module.finish()), route=route).build()
    assert launch(program[name], queue, (1,), ints(0), 5) == [7]


def test_kernels_keep_their_names_where_opencl_c_allows():
    module = ModuleBuilder()
    for name in ("blur", "rotate", "a.b", "a_b_", "get_global_id"):
        with module.kernel(name):
            pass
    text = spirkit.lower(spirkit.Module(module.finish())).opencl_c()
    assert re.findall(r"kernel void (\w+)", text) == [
        "blur",
        "rotate_",
        "a_b_",
        "a_b2_",
        "get_global_id_",
    ]


GENERIC = """
__attribute__((noinline)) void add(int *to, const int *from) { if (from) *to += *from; }
kernel void k(global int *out) { local int shared; int own = 3; shared = 4;
    add(out, &own); add(&own, &shared); add(out + 1, &own); add(out, 0); out[2] = 1 + !!to_global(out); }"""


@pytest.mark.parametrize("producer", ["clang19-O0", "clang19-O2"])
def test_generic_pointers_run_with_or_without_a_generic_address_space(as_source, producer):
    assert as_source(produce(GENERIC, producer, "-cl-std=CL2.0"), ints(10, 20, 0)) == [[13, 27, 2]]


def test_kernels_share_program_scope_variables(queue):
    source = """global int counts[2] = {10, 20};
        kernel void bump() { counts[1]++; } kernel void read(global int *out) { *out = counts[0] + counts[1]; }"""
    program = spirkit.Program(queue.context, produce(source, "clang19-O2", "-cl-std=CL2.0")).build()
    for _ in range(3):
        program.bump(queue, (1,), None)
    assert launch(program.read, queue, (1,), ints(0)) == [33]


def test_the_output_reads_like_the_module(snapshot):
    module = ModuleBuilder()
    with module.kernel("total", values=pointer(f32), count=i32) as (b, values, count):
        sum = b.variable(f32, 0, "sum")
        with b.for_range(0, count) as i:
            sum.store(sum.load() + values[i])
        values[0] = sum.load()
    snapshot("code/total.cl", spirkit.lower(spirkit.Module(module.finish())).opencl_c())
