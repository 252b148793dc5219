"""Valid modules that some driver fails on as they are."""

import numpy as np
import pytest
from support import kernel_text, produce, small_input, spirv_as, spirv_val

import spirkit

pytestmark = pytest.mark.also_on("pocl7")

WORDS = np.arange(2, 6, dtype=np.int32)
INPUTS = {
    "alias_hints.spvasm": (WORDS, [3, 3, 4, 5]),
    "allow_contract.spvasm": (np.float32([2, 3]), [4, 3]),
    "construct_from_vector.spvasm": (np.float32([1, 2, 3, 4]), [3, 4, 1, 1]),
    "shift_mixed_width.comp": (np.uint8([0, 80, 0, 0]), [5, 80, 0, 0]),
}
TYPES = """%char = OpTypeInt 8 0
%int2 = OpTypeVector %int 2
%long4 = OpTypeVector %long 4"""
INSTRUCTIONS = {
    "a shift by a longer count": (
        "%n = OpUConvert %long4 %in\n%out = OpShiftLeftLogical %int4 %in %n",
        [8, 24, 64, 160],
    ),
    "a shift by a shorter count": (
        "%l = OpUConvert %long4 %in\n%s = OpShiftLeftLogical %long4 %l %in\n%out = OpUConvert %int4 %s",
        [8, 24, 64, 160],
    ),
    "a count of bits in another width": (
        "%l = OpUConvert %long4 %in\n%out = OpBitCount %int4 %l",
        [1, 2, 1, 2],
    ),
    "a shuffle of unequal vectors": (
        "%low = OpVectorShuffle %int2 %in %in 0 1\n%out = OpVectorShuffle %int4 %low %in 5 1 2 0",
        [5, 3, 2, 2],
    ),
    "a vector of two vectors": (
        "%high = OpVectorShuffle %int2 %in %in 3 2\n%out = OpCompositeConstruct %int4 %high %high",
        [5, 4, 5, 4],
    ),
}


@pytest.mark.parametrize("name", INPUTS)
def test_small_inputs(run, route, name):
    given, expected = INPUTS[name]
    assert run(small_input(name), (1,), given, route=route)[0].tolist() == expected


@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_instructions(run, route, name):
    lines, expected = INSTRUCTIONS[name]
    body = f"%p = OpBitcast %int4_p %data\n%in = OpLoad %int4 %p\n{lines}\nOpStore %p %out"
    binary = spirv_as(kernel_text(body, TYPES, capabilities="Int8"))
    assert spirv_val(binary) == ""
    assert run(binary, (1,), WORDS, route=route)[0].tolist() == expected


@pytest.mark.parametrize(
    ("parameter", "read"),
    [
        ("%array", "OpCompositeExtract %int %given 2"),
        ("%struct", "OpCompositeExtract %int %given 2"),
        ("%array_p", "OpInBoundsAccessChain %private %given %2_\n%x = OpLoad %int %y"),
    ],
)
def test_an_array_or_a_struct_by_value(run, route, parameter, read):
    types = """%3_ = OpConstant %int 3
    %array = OpTypeArray %int %3_
    %struct = OpTypeStruct %int %int %int
    %array_p = OpTypePointer Function %array
    %private = OpTypePointer Function %int"""
    is_pointer = parameter == "%array_p"
    text = kernel_text(
        f"{'%y' if is_pointer else '%x'} = {read}\nOpStore %data %x",
        types,
        "OpDecorate %given FuncParamAttr ByVal" * is_pointer,
    )
    text = text.replace("%void %int_p", f"%void %int_p {parameter}")
    text = text.replace("%entry =", f"%given = OpFunctionParameter {parameter}\n%entry =")
    assert run(spirv_as(text), (1,), WORDS, (7, 8, 9), route=route)[0][0] == 9


def test_poison_at_module_scope(run, route, tmp_path):
    body = "%x = OpCompositeInsert %int4 %1_ %poison 0\n%y = OpCompositeExtract %int %x 0\nOpStore %data %y"
    text = kernel_text(body, "%poison = OpPoisonKHR %int4", capabilities="PoisonFreezeKHR")
    (tmp_path / "k.spvasm").write_text(
        text.replace("%std =", 'OpExtension "SPV_KHR_poison_freeze"\n%std =')
    )
    assert run(spirkit.load(tmp_path / "k.spvasm"), (1,), WORDS, route=route)[0][0] == 1


def test_decorations_with_id_operands_are_kept():
    text = kernel_text(
        "OpStore %data %1_", "%16_ = OpConstant %int 16", "OpDecorateId %data AlignmentId %16_"
    )
    assert "Alignment 16" in str(spirkit.lower(spirkit.load(spirv_as(text))).module)


@pytest.mark.parametrize("name", ["alias_hints.spvasm", "allow_contract.spvasm"])
def test_a_hint_that_the_target_lacks_is_dropped(name):
    lowered = spirkit.lower(small_input(name), target=spirkit.Target(extensions=())).module
    assert "INTEL" not in str(lowered)
    assert spirv_val(lowered, "--target-env", "opencl2.2") == ""


@pytest.mark.parametrize("producer", ["clang19-O0", "clang19-O2", "clang22-O2"])
@pytest.mark.parametrize("strategy", ["native", "buffer"])
def test_an_image_kernel_with_debug_information(run, queue, producer, strategy):
    source = """float4 at(read_only image2d_t image, sampler_t s) { return read_imagef(image, s, (int2)(1, 0)); }
    kernel void k(read_only image2d_t image, sampler_t s, global float *out) { *out = at(image, s).x; }"""
    image, out = spirkit.Image.from_array(queue, np.float32([[2, 4]])), np.zeros(1, np.float32)
    module = produce(source, producer, "-g")
    assert run(module, (1,), image, spirkit.Sampler(), out, strategy=strategy) == [4]
