"""A module fitted to a lesser target gives what it gives on a device that lacks nothing."""

import re

import numpy as np
import pytest
from random_programs import OUTPUTS, random_program
from support import (
    BOTH_PRODUCERS,
    build_every_kernel,
    data_files,
    data_folder,
    kernel_text,
    need_clang,
    produce,
    spirv_as,
    spirv_val,
)

import spirkit
from spirkit.conversion.target import KERNEL_CAPABILITIES
from spirkit.grammar import implied_capabilities

pytestmark = pytest.mark.once

DATA = np.random.default_rng(0).integers(0, 256, 4096, np.uint8)
NARROW = """typedef struct __attribute__((packed)) { char c; short s; int i; } Packed;
constant uchar table[5] = {9, 250, 3, 128, 77};
__attribute__((noinline)) short4 stir(char4 x, ushort y) {
    return upsample(x, as_uchar4(x).wzyx) + (short)rotate(y, (ushort)x.x); }
kernel void k(global uchar *bytes, global short *shorts, global Packed *packed) {
    local char shared[32]; int i = get_global_id(0); uchar own[3] = {bytes[i], table[i % 5], 7};
    shared[i] = own[i % 3]; barrier(CLK_LOCAL_MEM_FENCE);
    char4 v = vload4(i + 64, (global char *)bytes);
    bytes[i] = shared[31 - i] + clz(own[0]) + mad_sat(v.x, v.y, v.z) + sub_sat(own[0], own[1]) + (uchar)as_int(v) / 3;
    vstore4(stir(v, shorts[i + 512]), i, shorts + 1);
    packed[i].s = convert_short_sat(packed[i].i >> 14) + convert_uchar_sat(packed[i].c * 3.5f)
        + mul_hi(packed[i].s, (short)v.w); }"""
HALF = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF
typedef struct { half h; int i; } Pair;
kernel void k(global half *h, global half4 *v, global Pair *pairs, half by) {
    int i = get_global_id(0); half x = h[i], y = h[i + 64], whole; half4 w = v[i];
    h[i] = x < y ? x * by + y : -x / y; h[i + 128] = nextafter(x, y); h[i + 192] = modf(x, &whole) - whole;
    v[i] = fmax(w.wzyx, fabs(w)) + convert_half4_rtz(convert_float4(w) * 1.001f);
    pairs[i].h = pairs[i].i >> 20; pairs[i].i = isnormal(x) + 2 * convert_short_sat_rte(y); }"""
LONG = """typedef struct { char c; int8 v; } Wide;
__attribute__((noinline)) int16 stir(int8 x, int8 y) { return (int16)(x.s76543210 + y, select(x, y, x < y)); }
kernel void k(global int16 *v, global Wide *wide, global int *loose, int8 by) {
    int i = get_global_id(0); int16 x = stir(v[i].lo ^ by, wide[i].v);
    for (int n = 0; n < (i & 3); n++) x = x * 3 + shuffle(x, as_uint16(v[i]));
    v[i] = x + as_int16(as_long8(x) >> 5) + any(x > 0); wide[i].v.s5 = x[i & 15]; vstore8(x.odd, i, loose + 1); }"""


def lacking(*names, **settings):
    kept = [each for each in KERNEL_CAPABILITIES if not implied_capabilities([each]) & set(names)]
    return spirkit.Target(capabilities=kept, **settings)


def fitted(module, *names, **settings):
    lowered = spirkit.lower(module, target=lacking(*names, **settings)).module
    assert spirv_val(lowered) == ""
    assert not set(re.findall(r"OpCapability (\w+)", str(lowered))) & set(names)
    return lowered


@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
@pytest.mark.parametrize("names", [("Int8", "Int16"), ("Int8",), ("Int16",)], ids="+".join)
def test_narrow_integers(run, names, producer):
    module = produce(NARROW, producer)
    expected, got = (
        run(m, (32,), DATA, DATA, DATA, local=(32,)) for m in (module, fitted(module, *names))
    )
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("seed", range(3))
def test_random_programs_without_narrow_integers(run, seed):
    arguments = (64,), DATA.view(np.int64), np.zeros((64, OUTPUTS), np.int64)
    np.testing.assert_array_equal(
        run(fitted(random_program(seed), "Int8", "Int16"), *arguments)[1],
        run(random_program(seed), *arguments)[1],
    )


@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
@pytest.mark.parametrize("names", [("Float16",), ("Float16", "Int16", "Int8")], ids="+".join)
def test_half(run, device, names, producer):
    if "cl_khr_fp16" not in device.extensions:
        pytest.skip("it needs a device with half to compare with")
    module, finite = (
        produce(HALF, producer),
        np.where(np.isfinite(DATA.view("f2")), DATA.view("f2"), 0),
    )
    bits = np.float16(1.3).view(np.uint16)
    expected = run(module, (64,), finite, finite, DATA, 1.3)
    got = run(
        fitted(module, *names), (64,), finite, finite, DATA, [bits] if "Int16" in names else bits
    )
    for one, other in zip(got, expected, strict=True):
        np.testing.assert_array_equal(one, other)


def test_half_runs_on_any_device(run):
    need_clang()
    module = (
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
        "kernel void k(global half *h, half by) { h[get_global_id(0)] *= by; }"
    )
    values = np.array([1, 0.1, -65504, 6e-8, 3], np.float16)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(
            run(module, (4,), values, 1.3)[0], np.append(values[:4] * np.float16(1.3), 3)
        )


@pytest.mark.parametrize("name", data_files("SPIRKIT_CTS", "*/*half*.spvasm"))
@pytest.mark.only_on("pocl7", reason="it takes SPIR-V and has no half")
def test_conformance_modules_with_half_build_on_pocl(context, name):
    build_every_kernel(context, spirkit.load(data_folder("SPIRKIT_CTS") / name), "native", "il")


def test_double_is_an_error_unless_narrowing_is_asked_for(run):
    module = produce(
        "kernel void k(global double *d) { int i = get_global_id(0); d[i] = sqrt(d[i] * d[i]) * -0.1; }"
    )
    with pytest.raises(spirkit.UnsupportedError, match=r"Float64.*narrow_doubles=True"):
        fitted(module, "Float64")
    values = np.array([0, 1, -np.pi, 1e15, np.inf, np.nan, 1e300])
    (got,) = run(fitted(module, "Float64", narrow_doubles=True), (6,), values)
    np.testing.assert_allclose(got, [*np.abs(values[:6]) * -0.1, 1e300], rtol=3e-7)


@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
def test_long_vectors(run, producer):
    module, by, data = produce(LONG, producer), list(range(8)), np.tile(DATA, 2)
    expected = run(module, (32,), data, data, data, by)
    np.testing.assert_array_equal(
        run(fitted(module, "Vector16"), (32,), data, data, data, by), expected
    )


def test_vectors_of_a_length_that_no_device_has(run):
    declarations = (
        """%int5 = OpTypeVector %int 5\n%v = OpConstantComposite %int5 %0_ %1_ %2_ %1_ %2_"""
    )
    body = """%x = OpLoad %int %data\n%w = OpCompositeInsert %int5 %x %v 4\n%sum = OpIAdd %int5 %w %v
        %r = OpCompositeExtract %int %sum 4\nOpStore %data %r"""
    module = spirkit.load(spirv_as(kernel_text(body, declarations, capabilities="VectorAnyINTEL")))
    assert run(module, (1,), np.array([40], np.int32)) == [42]


@pytest.mark.parametrize(
    "name", [n for n in data_files("SPIRKIT_CTS", "spv1.[456]/*.spvasm") if "non_uniform" not in n]
)
def test_later_modules_come_down_to_version_1_0(name):
    module = spirkit.load(spirv_as((data_folder("SPIRKIT_CTS") / name).read_text(), name[3:6]))
    lowered = spirkit.lower(module, target=spirkit.Target((1, 0), extensions=())).module
    assert lowered.version == (1, 0)
    assert spirv_val(lowered, "--target-env", "spv1.0") == ""


def test_a_later_module_runs_as_spirv_and_what_cannot_come_down_is_named(context, run, il):
    body = (
        "%same = OpPtrEqual %bool %data %data\n%x = OpSelect %int %same %2_ %0_\nOpStore %data %x"
    )
    module = spirkit.load(spirv_as(kernel_text(body), "1.6"))
    assert spirkit.Program(context, module).build().route == "il"
    assert run(fitted(module, version=(1, 1)), (1,), np.zeros(1, np.int32)) == [2]
    waiting = kernel_text(
        "%x = OpNamedBarrierInitialize %barrier %2_\nOpMemoryNamedBarrier %x %2_ %0_",
        "%barrier = OpTypeNamedBarrier",
        capabilities="NamedBarrier",
    )
    with pytest.raises(spirkit.UnsupportedError, match=r"NamedBarrier, needs SPIR-V 1\.1"):
        spirkit.lower(spirkit.load(spirv_as(waiting, "1.3")), target=spirkit.Target((1, 0)))
