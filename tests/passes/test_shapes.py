"""The vectoriser's analysis alone: which shape and method a few lines of assembly get."""

import pytest
from support import named, unit_of

from spirkit.passes.widen import Request
from spirkit.passes.widen.analyse.analysis import analyse
from spirkit.passes.widen.analyse.rules import Method
from spirkit.passes.widen.analyse.shapes import (
    Indexed,
    Packed,
    Ramp,
    Run,
    Slope,
    Split,
    Trend,
    Uniform,
    Varying,
)

IDS = """%long3 = OpTypeVector %long 3
%input = OpTypePointer Input %long3
%gid = OpVariable %input Input
%9_ = OpConstant %int 9"""
START = """%ids = OpLoad %long3 %gid
%long_x = OpCompositeExtract %long %ids 0
%x = OpUConvert %int %long_x
%n = OpLoad %int %data
"""
AT_X = "%p = OpPtrAccessChain %int_p %data %x\n"


def analysed(lines):
    unit = unit_of(START + lines, IDS, "OpDecorate %gid BuiltIn GlobalInvocationId")
    return analyse(unit.kernel.function, Request(16)), named(unit)


@pytest.mark.parametrize(
    ("lines", "shape", "method"),
    [
        ("%it = OpCompositeExtract %long %ids 1", Uniform(), Method.REARRANGE),
        ("%it = OpIMul %int %n %n", Uniform(), Method.ONCE),
        ("%it = OpIAdd %int %x %n", Ramp(1), Method.ON_FIRST_LANE),
        ("%it = OpISub %int %n %x", Ramp(-1), Method.ON_FIRST_LANE),
        ("%it = OpISub %int %x %x", Uniform(), Method.ON_FIRST_LANE),
        ("%it = OpShiftLeftLogical %int %x %2_", Ramp(4), Method.ON_FIRST_LANE),
        ("%it = OpIMul %int %x %9_", Ramp(9), Method.ON_FIRST_LANE),
        ("%it = OpIMul %int %x %n", Slope(), Method.ON_SLOPES),
        ("%it = OpIMul %int %x %x", Varying(Trend.POSITIONAL), Method.ON_VECTORS),
        ("%it = OpSLessThan %bool %x %n", Uniform(is_assumed=True), Method.ASSUME_SAME_SIDE),
        ("%it = OpExtInst %int %std s_min %n %x", Ramp(1), Method.ASSUME_UNCLAMPED),
        (
            "%it = OpExtInst %int %std s_clamp %n %x %9_",
            Varying(Trend.NEAR_RAMP),
            Method.ON_VECTORS,
        ),
        ("%f = OpConvertSToF %float %x\n%it = OpConvertFToS %int %f", Ramp(1), Method.ASSUME_RAMP),
        ("%it = OpPtrAccessChain %int_p %data %x", Run(4), Method.ASSUME_NO_WRAP),
        (
            "%y = OpIMul %int %x %2_\n%it = OpPtrAccessChain %int_p %data %y",
            Run(8),
            Method.ASSUME_NO_WRAP,
        ),
        (
            "%y = OpIMul %int %x %n\n%it = OpPtrAccessChain %int_p %data %y",
            Indexed(4, is_signed=True, trend=Trend.NONE),
            Method.INDEX,
        ),
        (AT_X + "%it = OpLoad %int %p", Varying(), Method.LOAD),
        (AT_X + "%q = OpBitcast %int4_p %p\n%it = OpLoad %int4 %q", Packed(), Method.LOAD),
        (
            "%it = OpCompositeConstruct %int4 %x %n %n %x",
            Split((Ramp(1), Uniform(), Uniform(), Ramp(1))),
            Method.REARRANGE,
        ),
    ],
)
def test_an_instruction(lines, shape, method):
    analysis, values = analysed(lines)
    assert analysis.steps[values["it"]][:2] == (method, shape)


@pytest.mark.parametrize(
    ("step", "shape"),
    [("OpIAdd %int %it %n", Ramp(1)), ("OpIAdd %int %it %x", Varying(Trend.POSITIONAL))],
)
def test_a_phi_keeps_its_shape_only_if_the_loop_does(step, shape):
    analysis, values = analysed(f"""OpBranch %loop
        %loop = OpLabel
        %it = OpPhi %int %x %entry %next %loop
        %next = {step}
        %more = OpSLessThan %bool %n %2_
        OpBranchConditional %more %loop %end
        %end = OpLabel""")
    assert analysis.shape(values["it"]) == analysis.shape(values["next"]) == shape


@pytest.mark.parametrize(
    ("most", "rest", "methods"),
    [
        ("%1_", "", [Method.FIRST_TWIN, Method.SECOND_TWIN]),
        ("%9_", "", [Method.LOAD] * 2),
        ("%1_", "OpControlBarrier %2_ %2_ %0_", [Method.LOAD] * 2),
    ],
)
def test_gathers_of_neighbours_are_twins_where_a_guard_can_fall_back(most, rest, methods):
    lines = f"""%left = OpIMul %int %x %n
        %distance = OpBitwiseAnd %int %left {most}
        %right = OpIAdd %int %left %distance
        %p = OpPtrAccessChain %int_p %data %left
        %first = OpLoad %int %p
        %q = OpPtrAccessChain %int_p %data %right
        %second = OpLoad %int %q
        {rest}"""
    unit = unit_of(START + lines, IDS, "OpDecorate %gid BuiltIn GlobalInvocationId")
    values = named(unit)
    data, width = values["data"], values["n"]
    analysis = analyse(unit.kernel.function, Request(16, unwritten=[data], widths={data: width}))
    assert [analysis.steps[values[name]].method for name in ("first", "second")] == methods
    assert analysis.widths_of_twins == ([width] if Method.FIRST_TWIN in methods else [])
