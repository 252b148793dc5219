"""Ranges, pointers, uniformity and the traits of opcodes."""

import itertools
import random

import numpy as np
import pytest
from support import named, unit_of

from spirkit.analysis import pointers
from spirkit.analysis.ranges import may_trap, value_range
from spirkit.analysis.uniformity import varying
from spirkit.grammar import traits
from spirkit.ir import ModuleBuilder, i8, i16

EVERY_CHAR = np.arange(-128, 128, dtype=np.int8)


def random_expression(b, x, chance, depth):
    """With its value for every x, from NumPy."""
    if depth == 0:
        number = chance.choice([-128, -3, -1, 0, 1, 2, 7, 100, None, None, None])
        return (
            (x, EVERY_CHAR)
            if number is None
            else (b.constant(i8, number), np.full(256, number, np.int8))
        )
    (left, lefts), (right, rights) = (random_expression(b, x, chance, depth - 1) for _ in range(2))
    unsigned = lefts.view(np.uint8) % np.maximum(rights.view(np.uint8), 1)
    choices = [
        (left + right, lefts + rights),
        (left - right, lefts - rights),
        (left * right, lefts * rights),
        (left & right, lefts & rights),
        (b.math("s_min", left, right), np.minimum(lefts, rights)),
        (b.math("s_max", left, right), np.maximum(lefts, rights)),
        (b.select(x > 0, left, right), np.where(EVERY_CHAR > 0, lefts, rights)),
        ((left.to(i16) * right.to(i16)).to(i8), lefts * rights),
        ((left.unsigned.to(i16).signed - 200).to(i8), lefts - np.int8(-56)),
    ]
    choices += [(b.op("UMod", i8, left, right), unsigned.view(np.int8))] * bool(rights.all())
    return chance.choice(choices)


def test_a_range_holds_every_value():
    chance, narrowed = random.Random(0), 0
    with ModuleBuilder().kernel("k", x=i8) as (b, x):
        b.folds = False
        for depth in (1, 2, 3) * 150:
            expression, values = random_expression(b, x, chance, depth)
            low, high = value_range(expression.value)
            assert low <= values.min() <= values.max() <= high
            narrowed += (low, high) != (-128, 127)
    assert narrowed > 150


def test_which_divisions_may_trap():
    with ModuleBuilder().kernel("k", x=i8) as (b, x):
        minus_one, small = b.constant(i8, -1), x & 7

        def traps(op, *operands):
            return may_trap(b.op(op, i8, *operands).value)

        assert [traps("SDiv", x, each) for each in (x, small, small + 1, minus_one)] == [1, 1, 0, 1]
        assert not traps("SDiv", small, minus_one)
        assert not traps("UDiv", x, minus_one)


def test_where_a_pointer_comes_from():
    types = """%pair = OpTypeStruct %int %int4
        %pair_p = OpTypePointer CrossWorkgroup %pair"""
    values = named(
        unit_of(
            """%n = OpLoad %int %data
        %pairs = OpBitcast %pair_p %data
        %member = OpPtrAccessChain %int4_p %pairs %2_ %1_
        %lane = OpAccessChain %int_p %member %1_
        %any = OpPtrAccessChain %int_p %lane %n
        %test = OpIEqual %bool %n %0_
        %either = OpSelect %int_p %test %lane %data
        %same = OpPtrAccessChain %int_p %data %0_
        %x = OpLoad %int %any""",
            types,
        )
    )
    assert [pointers.root(values[name]).name for name in ("any", "either")] == ["data", "either"]
    offsets = [pointers.offset_from_root(values[name], 64) for name in ("member", "lane", "any")]
    assert offsets == [80, 84, None]
    assert pointers.indices_from_root(values["same"]) == []
    assert pointers.indices_from_root(values["lane"]) is None
    assert [each.name for each in pointers.sources(values["either"])] == ["lane", "data"]
    assert {each.name for each in pointers.final_uses(values["pairs"])} == {"either", "x"}


def test_what_differs_between_neighbours():
    ids = "%long3 = OpTypeVector %long 3\n%input = OpTypePointer Input %long3\n%gid = OpVariable %input Input"
    body = """%ids = OpLoad %long3 %gid
        %x = OpCompositeExtract %long %ids 0
        %y = OpCompositeExtract %long %ids 1
        %sum = OpIAdd %long %x %y
        %pattern = OpUMod %long %x %y
        %row = OpPtrAccessChain %int_p %data %y
        %shared = OpLoad %int %row
        %at = OpPtrAccessChain %int_p %data %sum
        %own = OpLoad %int %at"""
    kernel = unit_of(body, ids, "OpDecorate %gid BuiltIn GlobalInvocationId").kernel.function
    assert {each.name for each in varying(kernel)} == {"x", "sum", "pattern", "at", "own"}


def test_traits_that_exclude_each_other():
    kinds = (traits.PURE, traits.READS_MEMORY, traits.STORES | traits.VECTOR_STORES, traits.ATOMICS)
    for one, other in itertools.combinations([*kinds, traits.CONVERGENT, traits.TERMINATORS], 2):
        assert not one & other
    assert traits.LANE_WISE < traits.PURE


def test_a_misspelt_trait_is_an_error():
    with pytest.raises(LookupError, match="IAddd"):
        traits._named("IAdd IAddd")
