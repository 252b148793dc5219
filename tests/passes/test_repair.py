"""Each defect fails spirv-val as it is, passes once lowered, and computes what was meant."""

import numpy as np
import pytest
from support import kernel_text, opcodes, produce, spirv_as, spirv_val

import spirkit
from spirkit.ir import ModuleBuilder, i32, pointer

pytestmark = pytest.mark.also_on("pocl7")

LOAD = "%vectors = OpBitcast %int4_p %data\n%v = OpLoad %int4 %vectors\n%x = OpLoad %int %data\n"
START = [5, -1, -2, -3]
DEFECTS = {
    "a scalar condition on vectors": (
        "%c = OpINotEqual %bool %x %0_\n%n = OpSNegate %int4 %v\n%r = OpSelect %int4 %c %n %v\nOpStore %vectors %r",
        "",
        [-5, 1, 2, 3],
    ),
    "a block before its dominator": (
        """OpBranch %first
        %second = OpLabel\nOpStore %data %sum\nOpBranch %last
        %first = OpLabel\n%sum = OpIAdd %int %x %x\nOpBranch %second
        %last = OpLabel""",
        "",
        [10, -1, -2, -3],
    ),
    "any of integers": (
        "%c = OpAny %bool %v\n%r = OpSelect %int %c %1_ %0_\nOpStore %data %r",
        "",
        [1, -1, -2, -3],
    ),
    "all of integers": (
        "%c = OpAll %bool %v\n%r = OpSelect %int %c %1_ %0_\nOpStore %data %r",
        "",
        [0, -1, -2, -3],
    ),
    "a vector of one component": (
        """%a = OpCompositeInsert %int1 %x %unit 0
        %b = OpIAdd %int1 %a %unit
        %c = OpVectorShuffle %int4 %b %v 0 1 0 4
        %d = OpCompositeExtract %int %b 0
        %r = OpCompositeInsert %int4 %d %c 1
        OpStore %vectors %r""",
        "%int1 = OpTypeVector %int 1\n%unit = OpConstantComposite %int1 %1_",
        [6, 6, 6, -3],
    ),
    "a phi that lists a parent twice": (
        """OpSwitch %x %other 5 %join 6 %join
        %other = OpLabel\nOpBranch %join
        %join = OpLabel\n%r = OpPhi %int %2_ %entry %2_ %entry %1_ %other\nOpStore %data %r""",
        "",
        [2, -1, -2, -3],
    ),
    "a phi that lists a block with no edge to it": (
        """OpBranch %next
        %next = OpLabel\nOpBranch %join
        %join = OpLabel\n%r = OpPhi %int %1_ %entry %2_ %next\nOpStore %data %r""",
        "",
        [2, -1, -2, -3],
    ),
    "a bitcast of booleans": (
        """%c = OpSLessThan %bool4 %v %zeros
        %wide = OpVectorShuffle %bool8 %c %c 0 1 2 3 1 0 0 0
        %mask = OpBitcast %char %wide
        %r = OpUConvert %int %mask
        OpStore %data %r""",
        "%char = OpTypeInt 8 0\n%bool8 = OpTypeVector %bool 8\n%zeros = OpConstantNull %int4",
        [0b11110, -1, -2, -3],
    ),
    "a type declared twice": (
        "%r = OpIAdd %again %x %1_\nOpStore %data %r",
        "%again = OpTypeInt 32 0",
        [6, -1, -2, -3],
    ),
}


def defective(name):
    body, declarations, _ = DEFECTS[name]
    return spirkit.load(
        spirv_as(kernel_text(LOAD + body, declarations, capabilities="Int8 Vector16"))
    )


@pytest.mark.parametrize("name", DEFECTS)
def test_lowering_makes_it_valid_and_loading_does_not(name):
    module = defective(name)
    lowered = spirkit.lower(module).module
    assert spirv_val(module) != ""
    assert spirv_val(lowered) == ""


@pytest.mark.parametrize("name", DEFECTS)
def test_it_computes_what_was_meant(run, name):
    assert run(defective(name), (1,), np.array(START, np.int32))[0].tolist() == DEFECTS[name][2]


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("IAddCarry", [1, 1]),
        ("ISubBorrow", [5, 1]),
        ("UMulExtended", [-6, 2]),
        ("SMulExtended", [-6, -1]),
    ],
)
def test_two_result_arithmetic_is_spelled_out(run, op, expected):
    body = f"""%next = OpPtrAccessChain %int_p %data %1_
        %x = OpLoad %int %data\n%y = OpLoad %int %next
        %both = Op{op} %pair %x %y
        %low = OpCompositeExtract %int %both 0\n%high = OpCompositeExtract %int %both 1
        OpStore %data %low\nOpStore %next %high"""
    module = spirkit.load(spirv_as(kernel_text(body, "%pair = OpTypeStruct %int %int")))
    assert op not in opcodes(spirkit.lower(module).module)
    assert run(module, (1,), np.array([3, -2], np.int32))[0].tolist() == expected


@pytest.mark.parametrize("producer", ["clang22-O2", "clang19-O0"])
@pytest.mark.parametrize("strategy", ["native", "buffer"])
def test_format_queries_give_the_constants_that_the_source_means(run, queue, producer, strategy):
    source = """kernel void k(read_only image2d_t image, global int *out) {
        out[0] = get_image_channel_order(image) == CLK_RGBA;
        out[1] = get_image_channel_data_type(image) == CLK_UNORM_INT8; }"""
    image = spirkit.Image.empty(queue, (2, 2, 4), np.uint8)
    (out,) = run(produce(source, producer), (1,), image, np.zeros(2, np.int32), strategy=strategy)
    assert out.tolist() == [1, 1]


IDS = """%id3 = OpTypeVector {id} 3
%array = OpTypeArray {id} %2_
%to_ids = OpTypePointer {storage} %id3
%to_id = OpTypePointer {storage} {id}
%to_array = OpTypePointer {storage} %array
%to_address = OpTypePointer Function %to_ids
%of_address = OpTypeFunction {id} %to_ids
%global = OpVariable %to_ids {storage}
%local = OpVariable %to_ids {storage}"""
FIRST_ID = """%first = OpFunction {id} DontInline %of_address
%address = OpFunctionParameter %to_ids
%start = OpLabel
%lane = OpInBoundsAccessChain %to_id %address %0_
%loaded = OpLoad {id} %lane
OpReturnValue %loaded
OpFunctionEnd"""
WAYS_TO_AN_ID = {
    "casts that change nothing": (
        "%p = OpBitcast %to_ids %local\n%q = OpAccessChain %to_id %p %0_\n%r = OpCopyObject %to_id %q",
        [0, 1, 0, 1],
    ),
    "a lane chosen at run time": (
        "%axis = OpShiftRightLogical {id} %i %1_\n%r = OpAccessChain %to_id %global %axis",
        [0, 1, 0, 0],
    ),
    "a cast to its first lane": ("%r = OpBitcast %to_id %local", [0, 1, 0, 1]),
    "a cast to an array": (
        """%axis = OpShiftRightLogical {id} %i %1_
        %p = OpBitcast %to_array %global\n%r = OpAccessChain %to_id %p %axis""",
        [0, 1, 0, 0],
    ),
    "a choice that is kept in a variable, and a helper": (
        """%last = OpUGreaterThan %bool %x %2_
        %p = OpSelect %to_ids %last %local %global
        OpStore %kept %p\n%q = OpLoad %to_ids %kept
        %it = OpFunctionCall {id} %first %q""",
        [0, 1, 2, 1],
    ),
}


@pytest.mark.parametrize(
    ("way", "id", "storage"),
    [
        *((way, id, "Input") for way in WAYS_TO_AN_ID for id in ("%int", "%long")),
        ("a lane chosen at run time", "%int", "UniformConstant"),
    ],
)
def test_an_id_of_either_width_is_read_through_any_pointer(run, route, way, id, storage):
    lines, expected = WAYS_TO_AN_ID[way]
    lines += "\n%it = OpLoad {id} %r" * ("%it" not in lines)
    narrowed = "OpUConvert" if id == "%long" else "OpCopyObject"
    body = f"""%kept = OpVariable %to_address Function
        %ids = OpLoad %id3 %global\n%i = OpCompositeExtract {id} %ids 0\n%x = {narrowed} %int %i
        {lines}
        %out = OpPtrAccessChain %int_p %data %i\n%result = {narrowed} %int %it\nOpStore %out %result"""
    builtins = """OpDecorate %global BuiltIn GlobalInvocationId
        OpDecorate %local BuiltIn LocalInvocationId"""
    text = kernel_text(body, IDS, builtins, functions=FIRST_ID).format(id=id, storage=storage)
    module = spirkit.load(spirv_as(text))
    assert spirv_val(spirkit.lower(module).module) == ""
    (out,) = run(module, (4,), np.full(4, -1, np.int32), local=(2,), route=route)
    assert out.tolist() == expected


def test_a_helper_named_like_an_intrinsic_stays_a_helper(run):
    source = """kernel void k(global uint *v) {
        v[0] = v[0] << 9 | v[0] >> 23; v[1] = v[1] << 11 | v[1] >> 21; }"""
    assert run(produce(source), (1,), np.array([2**31 + 1, 2**31], np.uint32))[0].tolist() == [
        768,
        1024,
    ]


def test_two_helpers_with_one_name_stay_two(run):
    module, helpers = ModuleBuilder(), []
    for amount in (1, 100):
        with module.function("add", i32, x=i32) as (b, x):
            b.return_(x + amount)
        helpers += [b.function] * 2
    with module.kernel("k", out=pointer(i32)) as (b, out):
        out[0] = sum(b.call(helper, out[0]) for helper in helpers)
    assert run(spirkit.Module(module.finish()), (1,), np.zeros(1, np.int32)) == [202]


def test_a_division_that_clang_moves_above_its_test_does_not_decide_that_test(run, route):
    module = produce("""kernel void k(global uint *out, uint n) {
        uint y = get_global_id(0), m = y ? n % y : 5;
        out[y] = m ? (out[y] & 1 ? y : out[y + 8]) / (y ? n % y : 5) : 77; }""")
    (out,) = run(
        module, (8,), np.arange(0, 320, 20, dtype=np.uint32) + 10, np.uint32(6), route=route
    )
    remainders = [5, *(6 % y for y in range(1, 8))]
    assert out[:8].tolist() == [(170 + 20 * y) // m if m else 77 for y, m in enumerate(remainders)]
