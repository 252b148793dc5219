"""What the verifier refuses, and in which words."""

import tracemalloc

import numpy as np
import pytest
from passes.test_repair import DEFECTS, defective
from support import kernel_text, launch, produce, spirv_as, spirv_val

import spirkit
from spirkit.base import limits
from spirkit.codec.assemble import assemble
from spirkit.grammar import INSTRUCTIONS
from spirkit.ir import ModuleBuilder, f32, i32, pointer, vector
from spirkit.ir.rules import _SIGNATURES

IMAGES = """%sampler = OpTypeSampler
    %out_t = OpTypeImage %void 2D 0 0 0 0 Unknown WriteOnly\n%in_t = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly
    %pair_t = OpTypeSampledImage %in_t\n%int2 = OpTypeVector %int 2\n%origin = OpConstantNull %int2
    %zero = OpConstant %float 0\n%helper_t = OpTypeFunction %void %in_t %out_t
    %linear = OpConstantSampler %sampler Clamp 0 Linear\n%repeat = OpConstantSampler %sampler Repeat 0 Nearest"""
VALUES = "%ones = OpConstantComposite %float4 %one %one %one %one\n%two_floats = OpTypeStruct %float %float"


def with_images(body):
    helper = f"""%helper = OpFunction %void None %helper_t
        %in = OpFunctionParameter %in_t\n%out = OpFunctionParameter %out_t
        %start = OpLabel\n{body}\nOpReturn\nOpFunctionEnd"""
    return kernel_text("", IMAGES, capabilities="ImageBasic LiteralSampler", functions=helper)


def with_glsl(body):
    return kernel_text(body, VALUES).replace(
        "%std =", '%glsl = OpExtInstImport "GLSL.std.450"\n%std ='
    )


FAULTS = {
    "mistyped-store": kernel_text(
        "OpLine %file 12 5\nOpStore %data %one", "", '%file = OpString "filters.cl"'
    ),
    "undefined-id": kernel_text("OpStore %data %nothing"),
    "mixed-arithmetic": kernel_text("%x = OpIAdd %int %1_ %one"),
    "ldexp": with_glsl("%x = OpExtInst %float4 %glsl Ldexp %ones %1_"),
    "frexp-struct": with_glsl("%x = OpExtInst %two_floats %glsl FrexpStruct %one"),
    "fmax": kernel_text("%x = OpExtInst %float4 %std fmax %ones %one", VALUES),
    "extract": kernel_text("%x = OpCompositeExtract %float %ones 4", VALUES),
    "dominance": kernel_text(
        "OpSwitch %1_ %a 0 %b\n%a = OpLabel\n%x = OpLoad %int %data\nOpBranch %b\n%b = OpLabel\nOpStore %data %x"
    ),
    "phi": kernel_text(
        "OpSwitch %1_ %a 0 %b\n%a = OpLabel\nOpBranch %b\n%b = OpLabel\n%x = OpPhi %int %1_ %a"
    ),
    "unterminated-block": kernel_text("%a = OpLabel"),
    "branch-to-value": kernel_text("OpBranch %1_\n%a = OpLabel"),
    "recursion": kernel_text("%x = OpFunctionCall %void %k %data", "", 'OpName %k "k"'),
    "call": kernel_text("%x = OpFunctionCall %void %k %one"),
    "layout": kernel_text("", 'OpName %k "late"'),
    "read-write-only": with_images("%x = OpImageRead %float4 %out %origin"),
    "built-in-type": kernel_text(
        "%x = OpLoad %int %id",
        "%input = OpTypePointer Input %int\n%id = OpVariable %input Input",
        "OpDecorate %id BuiltIn GlobalInvocationId",
    ),
    "text-unknown-instruction": kernel_text("%x = OpIAd %int %1_ %1_"),
    "text-missing-operand": kernel_text("%x = OpIAdd %int %1_"),
    "text-surplus-operand": kernel_text("OpReturn %1_"),
    "text-enumerant": kernel_text("", "%p = OpTypePointer Workgroop %int"),
    "text-number": kernel_text("", "%big = OpConstant %int 4294967296"),
    "text-string": kernel_text("", "", 'OpName %k "open'),
}


def from_text(text):
    return spirkit.Module(assemble(text, "k.spvasm"))


@pytest.mark.parametrize("name", FAULTS)
def test_error_texts(snapshot, name):
    with pytest.raises(
        spirkit.ReadError if name.startswith("text") else spirkit.VerifyError
    ) as caught:
        spirkit.verify(from_text(FAULTS[name]))
    snapshot(f"errors/{name}.txt", f"{caught.value}\n")


def test_every_extended_instruction_has_a_rule():
    assert [op for op in INSTRUCTIONS if "." in op and op not in _SIGNATURES] == []


def test_the_builder_applies_the_same_rules_at_the_line_that_breaks_them():
    with pytest.raises(spirkit.VerifyError, match="Ldexp needs `exp` to be") as caught:  # noqa: SIM117
        with ModuleBuilder().kernel("k", x=vector(f32, 4), n=i32) as (b, x, n):
            b.op("glsl.Ldexp", x.type, x, n)
    assert any("glsl.Ldexp" in str(entry.statement) for entry in caught.traceback[:1])


@pytest.mark.parametrize("name", DEFECTS)
def test_a_repairable_defect_fails_only_when_strict(name):
    module = defective(name)
    before = module.to_bytes()
    spirkit.verify(module)
    with pytest.raises(spirkit.VerifyError, match="at instruction"):
        spirkit.verify(module, strict=True)
    spirkit.verify(spirkit.lower(module).module, strict=True)
    assert module.to_bytes() == before


def test_against_a_target():
    module = produce("kernel void k(global double *p) { *p += 1; }")
    spirkit.verify(module, spirkit.Target())
    with pytest.raises(spirkit.VerifyError, match="Float64, which the target lacks"):
        spirkit.verify(
            module, spirkit.Target(capabilities=["Kernel", "Addresses", "Linkage", "Int64"])
        )


def test_one_bad_kernel_does_not_block_the_others(queue):
    bad = """%bad = OpFunction %void None %signature\n%p = OpFunctionParameter %int_p
        %start = OpLabel\nOpStore %p %nothing\nOpReturn\nOpFunctionEnd"""
    module = from_text(
        kernel_text("OpStore %data %2_", "", 'OpEntryPoint Kernel %bad "bad"', functions=bad)
    )
    program = spirkit.Program(queue.context, module).build()
    with pytest.raises(spirkit.VerifyError, match=r"kernel 'bad'.*undefined"):
        program.bad(queue, (1,), None, None)
    assert launch(program.k, queue, (1,), np.zeros(1, np.int32)) == [2]


# The mistakes that crash drivers, or silently give wrong results. test_program.py has the arguments.

GOOD = kernel_text("OpStore %data %2_")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda good: good[: len(good) // 8 * 4], "truncated"),
        (lambda _: spirv_as(FAULTS["undefined-id"]), "which is undefined"),
        (lambda _: spirv_as(GOOD.replace("Physical64", "Physical32")), "32-bit addresses"),
        (
            lambda _: spirv_as(FAULTS["mistyped-store"]),
            "`Object` is float and `Pointer` is global int",
        ),
    ],
    ids=["cut in half", "undefined id", "32-bit module", "mistyped store"],
)
def test_a_mistake_is_an_error_before_the_driver_sees_it(run, make, message):
    with pytest.raises(spirkit.Error, match=message):
        run(make(spirv_as(GOOD)), (1,), np.zeros(1, np.int32))


def test_a_big_endian_module_runs(run):
    assert run(from_text(GOOD).to_bytes("big"), (1,), np.zeros(1, np.int32)) == [2]


# Limits


def nested_arrays(depth):
    types = "\n".join(f"%t{n + 1} = OpTypeArray %t{n} %1_" for n in range(depth))
    declarations = f"%t0 = OpTypeStruct %int\n{types}\n%p = OpTypePointer CrossWorkgroup %t{depth}"
    return from_text(
        kernel_text(
            f"%q = OpBitcast %p %data\n%v = OpLoad %t{depth} %q\nOpStore %q %v", declarations
        )
    )


def test_nesting_up_to_the_limit_works_and_past_it_is_refused():
    lowered = spirkit.lower(nested_arrays(limits.NESTING - 3))
    assert spirv_val(lowered.module) == ""
    assert lowered.opencl_c().count("at[1]") == limits.NESTING - 3
    with pytest.raises(spirkit.VerifyError, match="nested deeper than the limit of 100"):
        spirkit.verify(nested_arrays(limits.NESTING))


def test_a_module_past_the_size_limit_is_refused():
    with pytest.raises(spirkit.ReadError, match="larger than the limit of 64 MiB"):
        spirkit.load(from_text(GOOD).to_bytes() + bytes(limits.MODULE_BYTES))


def test_the_largest_bound_allocates_nothing():
    words = np.frombuffer(from_text(GOOD).to_bytes(), "<u4").copy()
    words[3] = limits.ID_BOUND
    spirkit.lower(from_text(GOOD))
    tracemalloc.start()
    spirkit.lower(spirkit.load(words.tobytes()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def calls(depth, each):
    module, callee = ModuleBuilder(), None
    for level in range(depth):
        with module.function(f"f{level}", i32, x=i32, s=spirkit.ir.opaque("sampler_t")) as (
            b,
            x,
            s,
        ):
            for _ in range(each if callee else 0):
                x = b.call(callee, x, s)
            b.return_(x + 1)
        callee = b.function
    with module.kernel("k", out=pointer(i32), s=spirkit.ir.opaque("sampler_t")) as (b, out, s):
        out[0] = b.call(callee, out[0], s)
    return spirkit.Module(module.finish())


def test_long_chains_of_calls_and_blocks_need_no_recursion():
    assert spirkit.lower(calls(3000, 1)).opencl_c().count(" + 1u") == 3000
    blocks = "".join(f"OpSwitch %x %b{n} {n} %end\n%b{n} = OpLabel\n" for n in range(3000))
    module = from_text(
        kernel_text(f"%x = OpLoad %int %data\n{blocks}OpBranch %end\n%end = OpLabel")
    )
    assert spirkit.lower(module).opencl_c().count("switch") == 3000


def test_inlining_that_would_explode_is_refused():
    with pytest.raises(spirkit.UnsupportedError, match="limit of 1,000,000 instructions"):
        spirkit.lower(calls(40, 2))
