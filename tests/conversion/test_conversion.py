"""Targets, the type converter, and the ways in which opaque values travel."""

import numpy as np
import pyopencl as cl
import pytest
from support import PRODUCERS, instructions, kernel_text, opcodes, produce, spirv_as, spirv_val

import spirkit
from opaque_types import SAMPLERS, Format, Sampler
from spirkit.conversion.convert import convert
from spirkit.conversion.type_converter import TypeConverter
from spirkit.ir import Array, ModuleBuilder, f32, f64, i32, opaque, pointer
from spirkit.ir.requirements import declare_requirements
from spirkit.ir.values import Constant, constant
from spirkit.strategies import Strategy

STRATEGIES = ("native", "buffer", "i32-sampler", "tiled")
BASIC = ["Addresses", "Kernel", "Int64", "Int16", "Int8", "Linkage"]
COPY = """kernel void copy(read_only image2d_t src, sampler_t s, write_only image2d_t dst) {
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(dst, p, read_imagef(src, s, convert_float2(p))); }"""
TRAVELS = """
constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
__attribute__((noinline)) float at(read_only image2d_t i, sampler_t s, float x) {
    return read_imagef(i, s, (float2)(x, 0.5f)).x; }
__attribute__((noinline)) float twice(read_only image2d_t i, sampler_t s, float x) {
    return at(i, s, x) + at(i, s, x + 1); }
kernel void k(read_only image2d_t a, read_only image2d_t b, sampler_t s, global float *out) {
    int i = get_global_id(0);
    if (i == 0) out[i] = twice(a, s, 1.5f);
    else if (i == 1) out[i] = twice(a, border, 1.5f);
    else if (i == 2) out[i] = twice(b, s, 1.5f);
    else out[i] = twice(b, border, 1.5f); }"""


@pytest.mark.parametrize("producer", PRODUCERS)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_opaque_values_pass_through_helpers_and_variables(run, queue, producer, strategy):
    a = spirkit.Image.from_array(queue, np.array([[1, 2]], np.float32))
    b = spirkit.Image.from_array(queue, np.array([[0, 255]], np.uint8))
    module = produce(TRAVELS, producer)
    assert spirv_val(spirkit.lower(module, strategy=strategy).module) == ""
    (out,) = run(module, (4,), a, b, Sampler(), np.zeros(4, np.float32), strategy=strategy)
    assert out.tolist() == [4, 2, 2, 1]


def choosing():
    """Swaps two images in a loop, and selects a sampler: no OpenCL C says this, but SPIR-V does."""
    module, image = ModuleBuilder(), opaque("image2d_t")
    with module.kernel("k", a=image, c=image, s=opaque("sampler_t"), out=pointer(f32)) as (
        b,
        a,
        c,
        s,
        out,
    ):
        i = b.global_id(0).to(i32)
        this, other = b.variable(image, a), b.variable(image, c)
        with b.for_range(0, i):
            first, second = this.load(), other.load()
            this.store(second)
            other.store(first)
        sampler = b.select(i < 2, s, b(Constant(s.type, Sampler(addressing="clamp"))))
        out[i] = b.read_image(this.load(), b.vector(2.5, 0.5), sampler)[0] + b.image_size(
            this.load()
        )[0].to(f32)
    return spirkit.Module(module.finish())


@pytest.mark.oclgrind
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_opaque_values_pass_through_phis_and_selects(run, queue, strategy):
    a = spirkit.Image.from_array(queue, np.array([[10, 20]], np.float32))
    c = spirkit.Image.from_array(queue, np.array([[255]], np.uint8))
    assert spirv_val(spirkit.lower(choosing(), strategy=strategy).module) == ""
    (out,) = run(choosing(), (4,), a, c, Sampler(), np.zeros(4, np.float32), strategy=strategy)
    assert out.tolist() == [22, 2, 2, 1]


@pytest.mark.parametrize("sampler", SAMPLERS, ids=str)
def test_no_test_of_a_bound_format_or_sampler_is_left(sampler):
    bindings = {"src": Format("RG", "UNORM_INT16"), "s": sampler, 2: Format("RGBA", "HALF_FLOAT")}
    lowered = spirkit.lower(produce(COPY), strategy="buffer", bindings=bindings)
    ops = [each.op for each in instructions(lowered.module)]
    assert ops.count("BranchConditional") == 1  # It drops a write outside the image.
    assert not {"Switch", "FunctionCall", "Phi"} & set(ops)
    assert [each.type for each in lowered.module.kernels["copy"]] == [
        "global char*",
        "int",
        "int",
    ] * 2


def test_what_is_not_bound_stays_a_run_time_value():
    lowered = spirkit.lower(
        produce(COPY), strategy="buffer", bindings={"dst": Format("R", "FLOAT")}
    )
    plan = lowered.plans["copy"]
    parts = [tuple(each.holds for _, each in plan.made_from(source)) for source in range(3)]
    assert parts == [
        ("texels", "width", "height", "format"),
        ("sampler_bits",),
        ("texels", "width", "height"),
    ]
    assert "Switch" in opcodes(lowered.module)


def test_a_target_without_images_takes_buffer_and_names_what_native_needs():
    target = spirkit.Target((1, 2), BASIC, (), 64, name="the MI300")
    assert spirv_val(spirkit.lower(produce(COPY), target=target, strategy="buffer").module) == ""
    with pytest.raises(
        spirkit.UnsupportedError, match=r"OpSampledImage.*ImageBasic, which the MI300 lacks"
    ):
        spirkit.lower(produce(COPY), "copy", target=target, strategy="native")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (
            spirkit.Target(capabilities=BASIC),
            r"OpConvertSToF, for the type double, needs the capability Float64",
        ),
        (spirkit.Target(address_bits=32), "64-bit addresses and the target has 32-bit ones"),
    ],
)
def test_legality_names_the_instruction_and_what_is_lacking(target, message):
    body = "%x = OpLoad %int %data\n%d = OpConvertSToF %double %x\n%y = OpConvertFToS %int %d\nOpStore %data %y"
    module = spirkit.load(
        spirv_as(kernel_text(body, "%double = OpTypeFloat 64", capabilities="Float64"))
    )
    with pytest.raises(spirkit.UnsupportedError, match=message):
        spirkit.lower(module, target=target)


def test_a_target_refuses_what_does_not_exist():
    with pytest.raises(spirkit.Error, match="no capability 'Float65'"):
        spirkit.Target(capabilities=["Float65"])


def test_a_devices_target_follows_its_queries(device):
    target = spirkit.device_target(device)
    assert target.address_bits == device.address_bits
    assert ("Float16" in target.capabilities) == ("cl_khr_fp16" in device.extensions)
    assert target.has_images == bool(device.image_support)


def test_one_type_becomes_two_in_calls_returns_variables_phis_and_selects(run):
    module = ModuleBuilder()
    with module.function("add", f64, x=f64, y=f64) as (b, x, y):
        b.return_(x + y)
    add = b.function
    with module.kernel("k", out=pointer(f32)) as (b, out):
        i = b.global_id(0).to(i32)
        pair = b.variable(Array(f64, 2))
        pair.field(i).store(b.select(i == 0, b.constant(f64, 1.25), 2.5))
        (chosen,) = b.match(
            i, {0: lambda: [b.constant(f64, 10.5)], 1: lambda: [pair.field(i).load()]}
        )
        out[i] = b.call(add, chosen, pair.field(i).load()).to(f32)

    converter = TypeConverter(
        lambda type: [i32, f32] if type is f64 else None,
        lambda value: [constant(i32, int(value.real)), constant(f32, value.real % 1)],
    )
    patterns = {
        "FAdd": lambda b, old, operands: [x + y for x, y in zip(*operands, strict=True)],
        "FConvert": lambda b, old, operands: [operands[0][0].to(f32) + operands[0][1]],
    }
    convert(module.unit, converter, patterns, "the test")
    declare_requirements(module.unit)
    assert "Float64" not in module.unit.capabilities
    assert run(spirkit.Module(module.unit), (2,), np.zeros(2, np.float32))[0].tolist() == [11.75, 5]


# The other opaque types

OTHERS = """kernel void k(read_only pipe int in, queue_t queue, global int *out) {
    reserve_id_t id = reserve_read_pipe(in, 1);
    if (is_valid_reserve_id(id)) { read_pipe(in, id, 0, out); commit_read_pipe(in, id); }
    clk_event_t event = create_user_event();
    enqueue_marker(queue, 1, &event, 0);
    release_event(event); }"""
ASYNC = """kernel void k(read_only image2d_t image, global float *data, local float *shared) {
    event_t events[2];
    events[0] = async_work_group_copy(shared, data, 2, 0);
    events[1] = async_work_group_copy(shared + 2, data + 2, 2, 0);
    wait_group_events(2, events);
    int i = get_local_id(0);
    data[i] = shared[3 - i] + read_imagef(image, (int2)(i, 0)).x; }"""


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_pipes_queues_and_device_events_pass_through(strategy):
    lowered = spirkit.lower(
        produce(OTHERS, "clang19-O2", "-cl-std=CL2.0"), strategy=strategy
    ).module
    assert [argument.type for argument in lowered.kernels["k"]][:2] == ["pipe", "queue_t"]
    assert {"ReservedReadPipe", "CreateUserEvent", "EnqueueMarker"} <= opcodes(lowered)
    assert spirv_val(lowered) == ""


@pytest.mark.oclgrind
@pytest.mark.parametrize("producer", ["clang22-O2", "clang19-O0"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_asynchronous_copies_work_under_every_strategy(run, queue, strategy, producer):
    image = spirkit.Image.from_array(queue, np.full((1, 4), 10, np.float32))
    arguments = image, np.arange(4, dtype=np.float32), cl.LocalMemory(16)
    (data,) = run(produce(ASYNC, producer), (4,), *arguments, local=(4,), strategy=strategy)
    assert data.tolist() == [13, 12, 11, 10]


class CountingPipes(Strategy):
    name = "counting"

    def convert_type(self, type):
        return [i32, i32] if type.name == "pipe" else None

    def patterns(self):
        return {"GetNumPipePackets": lambda b, old, operands: [operands[0][1] - operands[0][0]]}

    def bind(self, type, argument):
        return [np.int32(argument.start), np.int32(argument.stop)]


def pipe_kernel(op):
    module = ModuleBuilder()
    with module.kernel("k", pipe=opaque("pipe"), out=pointer(i32)) as (b, pipe, out):
        out[0] = b.op(op, i32, pipe, b.constant(i32, 4), b.constant(i32, 4))
    return spirkit.Module(module.finish())


def test_a_plugin_lowers_a_pipe(run):
    assert run(
        pipe_kernel("GetNumPipePackets"),
        (1,),
        range(3, 10),
        np.zeros(1, np.int32),
        strategy=CountingPipes(),
    ) == [7]


def test_a_missing_pattern_is_named():
    with pytest.raises(
        spirkit.UnsupportedError,
        match="'counting' cannot lower OpGetMaxPipePackets of read_only pipe",
    ):
        spirkit.lower(pipe_kernel("GetMaxPipePackets"), strategy=CountingPipes())


@pytest.mark.parametrize(
    "name", ["event_t", "clk_event_t", "reserve_id_t", "queue_t", "struct handle"]
)
def test_a_plugin_lowers_any_other_type(name):
    class Integers(Strategy):
        def convert_type(self, type):
            return [i32]

    module = ModuleBuilder()
    with module.kernel("k", slots=pointer(opaque(name))) as (_, slots):
        slots[1] = slots[0]
    built = spirkit.Module(module.finish())
    assert spirkit.lower(built).module.kernels["k"][0].type == f"global {name}*"
    assert spirkit.lower(built, strategy=Integers()).module.kernels["k"][0].type == "global int*"


@pytest.mark.parametrize(
    ("parameter", "read", "refusing", "message"),
    [
        ("image2d_msaa_t", "(int2)(0), 1", STRATEGIES[1:], "cannot lower image2d_msaa_t"),
        ("image2d_t", "s, (float2)(0), *out", ["i32-sampler"], "cannot hold a mipmapped image2d_t"),
    ],
)
def test_what_a_strategy_cannot_store_passes_through_native(parameter, read, refusing, message):
    source = f"""#pragma OPENCL EXTENSION cl_khr_gl_msaa_sharing : enable
        kernel void k(read_only {parameter} i, sampler_t s, global float *out) {{ *out = read_imagef(i, {read}).x; }}"""
    module = produce(source, "clang19-O2", "-cl-std=CL2.0")
    assert spirkit.lower(module).module.kernels["k"][0].type == parameter
    for strategy in refusing:
        with pytest.raises(spirkit.UnsupportedError, match=message):
            spirkit.lower(module, strategy=strategy)


def test_an_image_that_was_never_set_is_refused():
    module = ModuleBuilder()
    with module.kernel("k", out=pointer(i32)) as (b, out):
        out[0] = b.image_size(b.variable(opaque("image2d_t")).load())[0]
    with pytest.raises(
        spirkit.VerifyError,
        match="OpImageQuerySizeLod uses an image or a sampler that is undefined",
    ):
        spirkit.lower(spirkit.Module(module.finish()))
