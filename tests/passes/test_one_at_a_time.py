"""Each pass is given a few lines of assembly."""

import pytest
from support import body_of, named, small_input, unit_of

import spirkit
from spirkit import lowering
from spirkit.ir.types import Array
from spirkit.lowering.job import Job, of_unit, run
from spirkit.passes.cleanup import cleanup
from spirkit.passes.expand import expand
from spirkit.passes.globals import hoist_globals
from spirkit.passes.inline import inline
from spirkit.passes.numbering import number_values
from spirkit.passes.promote import promote
from spirkit.passes.symbols import internalize
from spirkit.passes.unroll import unroll_loops_with
from spirkit.passes.widen import Request
from spirkit.passes.widen.analyse.analysis import analyse
from spirkit.passes.widen.emit.order import order_for_registers
from spirkit.passes.widen.mask.divergence import find_divergence
from spirkit.passes.widen.mask.linearize import linearize

PRIVATE = "%private = OpTypePointer Function %int"
DIAMOND = """%test = OpSLessThan %bool %x %2_
    OpBranchConditional %test %low %merge
    %low = OpLabel
    {}
    OpBranch %merge
    %merge = OpLabel
"""
DOUBLE = """%double = OpFunction %int None %unary
    %a = OpFunctionParameter %int
    %start = OpLabel
    %twice = OpIAdd %int %a %a
    OpReturnValue %twice
    OpFunctionEnd"""


def test_cleanup_folds_constants_and_drops_what_is_dead():
    unit = unit_of("""%x = OpLoad %int %data
        %three = OpIAdd %int %1_ %2_
        %same = OpIMul %int %x %1_
        %unused = OpISub %int %x %three
        %sum = OpIAdd %int %same %three
        OpStore %data %sum""")
    cleanup(unit)
    assert body_of(unit) == ["Load data", "IAdd x 3", "Store data sum", "Return"]


def body_after_numbering(body):
    unit = unit_of(body)
    number_values(unit, unit.kernel.function, Request(16).is_fixed)
    return body_of(unit)


def test_numbering_computes_a_sum_once_but_loads_again():
    assert body_after_numbering("""%x = OpLoad %int %data
        %next = OpIAdd %int %x %1_
        %far = OpIAdd %int %x %2_
        OpStore %data %far
        %same = OpIAdd %int %next %1_
        %again = OpLoad %int %data
        %product = OpIMul %int %same %again
        OpStore %data %product""") == [
        *("Load data", "IAdd x 2", "Store data far", "Load data"),
        *("IMul far again", "Store data product", "Return"),
    ]


def test_numbering_takes_no_value_from_a_way_that_may_be_skipped():
    square = "%{0} = OpIMul %int %x %x\nOpStore %data %{0}"
    body = "%x = OpLoad %int %data\n" + DIAMOND.format(square.format("a")) + square.format("b")
    assert body_after_numbering(body).count("IMul x x") == 2


def test_the_order_finishes_one_result_before_the_next_and_keeps_loads_before_stores():
    unit = unit_of("""%x = OpLoad %int %data
        %y = OpLoad %int %data
        %a = OpIMul %int %x %x
        %b = OpISub %int %0_ %x
        %c = OpIAdd %int %a %1_
        %d = OpIAdd %int %b %x
        OpStore %data %c
        OpStore %data %d
        OpStore %data %y""")
    order_for_registers(unit.kernel.function, Request(16).is_fixed)
    assert body_of(unit) == [
        *("Load data", "IMul x x", "IAdd a 1", "Load data", "Store data c"),
        *("ISub 0 x", "IAdd b x", "Store data d", "Store data y", "Return"),
    ]


def test_cleanup_takes_a_known_branch():
    body = "%x = OpCopyObject %int %1_\n" + DIAMOND.format("OpStore %data %0_")
    cleanup(unit := unit_of(body))
    assert body_of(unit) == ["Store data 0", "Return"]


def test_cleanup_keeps_a_volatile_load():
    cleanup(unit := unit_of("%x = OpLoad %int %data Volatile\n%y = OpLoad %int %data"))
    assert body_of(unit) == ["Load data frozenset({'Volatile'})", "Return"]


def test_promote_places_a_phi():
    body = "%v = OpVariable %private Function %0_\n%x = OpLoad %int %data\n"
    body += DIAMOND.format("OpStore %v %x") + "%y = OpLoad %int %v\nOpStore %data %y"
    promote(unit := unit_of(body, PRIVATE), lambda _: True)
    assert body_of(unit)[-3:] == ["Phi 0 _ x low", "Store data v", "Return"]


def test_promote_leaves_a_variable_whose_address_is_used():
    body = "%v = OpVariable %private Function\n%at = OpConvertPtrToU %int %v\nOpStore %data %at"
    promote(unit := unit_of(body, PRIVATE), lambda _: True)
    assert body_of(unit)[0] == "Variable Function"


def with_a_call():
    body = "%x = OpLoad %int %data\n%y = OpFunctionCall %int %double %x\nOpStore %data %y"
    names = 'OpName %double "sqrt"\nOpName %twice "twice"'
    return unit_of(body, "%unary = OpTypeFunction %int %int", names, functions=DOUBLE)


def test_inline_copies_the_callee_and_removes_it():
    inline(unit := with_a_call(), lambda _: True)
    cleanup(unit)
    assert body_of(unit) == ["Load data", "IAdd x x", "Store data twice", "Return"]
    assert len(unit.functions) == 1


def test_internalize_renames_what_a_driver_would_take_for_its_own():
    internalize(unit := with_a_call())
    assert "FunctionCall sqrt_fn x" in body_of(unit)


def test_expand_gives_a_shift_a_count_of_its_own_type():
    body = "%x = OpLoad %int %data\n%n = OpUConvert %long %x\n%y = OpShiftLeftLogical %int %x %n"
    expand(unit := unit_of(body))
    assert body_of(unit)[2:4] == ["UConvert n", "ShiftLeftLogical x _"]


def test_hoist_globals_makes_a_parameter():
    variable = "%count = OpVariable %int_p CrossWorkgroup %2_"
    unit = unit_of("OpStore %count %1_", variable, 'OpName %count "count"')
    (shared,) = hoist_globals(unit)
    assert (shared.size, shared.initial) == (4, bytes([2, 0, 0, 0]))
    assert [each.name for each in unit.kernel.function.parameters] == ["data", "count"]
    assert not unit.global_variables()


def test_unroll_repeats_a_short_loop_with_a_barrier():
    unit = unit_of("""OpBranch %loop
        %loop = OpLabel
        %i = OpPhi %int %0_ %entry %next %loop
        OpControlBarrier %2_ %2_ %0_
        OpStore %data %i
        %next = OpIAdd %int %i %1_
        %more = OpSLessThan %bool %next %2_
        OpBranchConditional %more %loop %end
        %end = OpLabel""")
    unroll_loops_with("ControlBarrier", unit, unit.kernel.function, largest=4000)
    barrier = "ControlBarrier 2 2 0"
    assert body_of(unit) == [barrier, "Store data 0", barrier, "Store data 1", "Return"]


@pytest.mark.parametrize(
    ("arm", "is_harmless"),
    [
        ("%y = OpIMul %int %x %x", True),
        ("%y = OpSDiv %int %x %2_", True),
        (
            "%odd = OpBitwiseAnd %int %x %2_\n%d = OpIAdd %int %odd %1_\n%y = OpSDiv %int %2_ %d",
            True,
        ),
        ("%y = OpSDiv %int %2_ %x", False),
        ("%y = OpLoad %int %data", False),
        ("%y = OpIMul %int %x %x\nOpStore %data %y", False),
    ],
)
def test_only_what_could_do_harm_gets_a_mask(arm, is_harmless):
    ids = "%long3 = OpTypeVector %long 3\n%input = OpTypePointer Input %long3\n%gid = OpVariable %input Input"
    start = """%ids = OpLoad %long3 %gid
        %id = OpCompositeExtract %long %ids 0
        %at = OpPtrAccessChain %int_p %data %id
        %x = OpLoad %int %at
    """
    body = start + DIAMOND.format(arm) + "%z = OpPhi %int %x %entry %y %low\nOpStore %at %z"
    unit = unit_of(body, ids, "OpDecorate %gid BuiltIn GlobalInvocationId")
    regions, _ = find_divergence(analyse(unit.kernel.function, Request(16)))
    masks = linearize(unit, unit.kernel.function, regions, ())
    assert [each.name for each in masks.values()] == ([] if is_harmless else ["test"])
    assert (len(unit.kernel.function.blocks) == 1) == is_harmless
    assert not is_harmless or "Select test y x" in body_of(unit)


def test_the_switch_names_the_pass_that_breaks_a_unit():
    def retype(unit):
        named(unit)["x"].type = Array(named(unit)["x"].type, 2)

    unit = unit_of("%x = OpLoad %int %data\n%y = OpIAdd %int %x %x\nOpStore %data %y")
    with pytest.raises(AssertionError, match="the pass retype broke the unit: OpLoad"):
        run([of_unit(cleanup), of_unit(retype)], Job(unit, spirkit.Target()))


def test_the_switch_notices_a_parameter_that_the_plan_lacks(monkeypatch):
    def add_parameter(unit):
        parameters = unit.kernel.function.parameters
        parameters.append(type(parameters[0])(parameters[0].type))

    monkeypatch.setitem(lowering.STAGES, "tune", [of_unit(add_parameter)])
    with pytest.raises(AssertionError, match="after the pass add_parameter, the plan lacks"):
        spirkit.lower(small_input("alias_hints.spvasm"))
