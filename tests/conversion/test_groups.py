"""Sub-groups and collectives give what the specification says, whoever supplies them."""

import math
from functools import reduce
from operator import add, and_, mul, or_, xor

import numpy as np
import pytest
from support import (
    BOTH_PRODUCERS,
    launch,
    opcodes,
    produce_with_care,
    sampled,
    small_input,
    spirv_val,
)

import spirkit

pytestmark = pytest.mark.also_on("pocl7")

OLD = spirkit.Target().without(["Groups"])
OPERATORS = {"add": (add, 0), "min": (min, 2**31 - 1), "max": (max, -(2**31))}
MORE_OPERATORS = {"mul": (mul, 1), "and": (and_, -1), "or": (or_, 0), "xor": (xor, 0)}


def scans(prefix, operators):
    """Each oracle takes the active members' values by their ids, an id, and the full size."""
    spans = {"reduce": math.inf, "scan_inclusive": 1, "scan_exclusive": 0}
    return {
        f"{prefix}{kind}_{name}(x)": lambda v, i, m, operator=operator, more=more: reduce(
            operator[0], (v[j] for j in v if j < i + more), operator[1]
        )
        for name, operator in operators.items()
        for kind, more in spans.items()
    }


def ballot(v):
    return sum(1 << j for j in v if v[j] > 0)


UNIFORM = {
    **scans("sub_group_", OPERATORS),
    "!!sub_group_all(x > -9)": lambda v, i, m: min(v.values()) > -9,
    "!!sub_group_any(x > 8)": lambda v, i, m: max(v.values()) > 8,
    "sub_group_broadcast(x, get_sub_group_size() - 1)": lambda v, i, m: v[max(v)],
    "sub_group_reduce_max((uint)x) >> 1": lambda v, i, m: max(e % 2**32 for e in v.values()) >> 1,
    "sub_group_reduce_add(x * 0.5f) * 2": lambda v, i, m: sum(v.values()),
    "sub_group_scan_exclusive_min((char)x)": lambda v, i, m: min([127, *map(v.get, range(i))]),
    "sub_group_broadcast((long2)(0, x), 0).y": lambda v, i, m: v[0],
}
INTELS = {
    "intel_sub_group_shuffle((float2)(0, x), i / 2).y": lambda v, i, m: v[i // 2],
    "intel_sub_group_shuffle_xor(x, 1)": lambda v, i, m: v.get(i ^ 1),
    "intel_sub_group_shuffle_down(x, -x, 1)": lambda v, i, m: v.get(i + 1) if i + 1 < m else -v[0],
    "intel_sub_group_shuffle_up(x, x, 1)": lambda v, i, m: v.get((i - 1) % m),
    "intel_sub_group_block_read2((global uint *)numbers).y": lambda v, i, m: (
        i + m if len(v) == m else None
    ),
}
NON_UNIFORM = {
    **scans("sub_group_non_uniform_", {"add": OPERATORS["add"], **MORE_OPERATORS}),
    "!!sub_group_elect()": lambda v, i, m: i == min(v),
    "!!sub_group_non_uniform_all(x > -9)": lambda v, i, m: min(v.values()) > -9,
    "!!sub_group_non_uniform_any(x > 8)": lambda v, i, m: max(v.values()) > 8,
    "!!sub_group_non_uniform_all_equal(x > 8)": lambda v, i, m: (
        len({e > 8 for e in v.values()}) == 1
    ),
    "!!sub_group_non_uniform_reduce_logical_xor(x > 0)": lambda v, i, m: ballot(v).bit_count() % 2,
    "sub_group_non_uniform_reduce_min((short)x)": lambda v, i, m: min(v.values()),
    "sub_group_broadcast_first(x)": lambda v, i, m: v[min(v)],
    "sub_group_non_uniform_broadcast(x, 0)": lambda v, i, m: v.get(0),
    "sub_group_shuffle(x, i / 2)": lambda v, i, m: v.get(i // 2),
    "sub_group_shuffle_xor((double)x, 1)": lambda v, i, m: v.get(i ^ 1),
    "sub_group_shuffle_up(x, 2)": lambda v, i, m: v.get(i - 2),
    "sub_group_shuffle_down((char)x, 1)": lambda v, i, m: v.get(i + 1),
}
BALLOTS = {
    "BALLOT.x": lambda v, i, m: ballot(v),
    "!!sub_group_inverse_ballot(BALLOT)": lambda v, i, m: v[i] > 0,
    "!!sub_group_ballot_bit_extract(BALLOT, i / 2)": lambda v, i, m: ballot(v) >> i // 2 & 1,
    "sub_group_ballot_bit_count(BALLOT)": lambda v, i, m: ballot(v).bit_count(),
    "sub_group_ballot_exclusive_scan(BALLOT)": lambda v, i, m: (ballot(v) % 2**i).bit_count(),
    "sub_group_ballot_find_lsb(BALLOT)": lambda v, i, m: min(
        (j for j in v if v[j] > 0), default=None
    ),
    "sub_group_ballot_find_msb(BALLOT)": lambda v, i, m: max(
        (j for j in v if v[j] > 0), default=None
    ),
    "get_sub_group_eq_mask().x": lambda v, i, m: 1 << i,
    "get_sub_group_le_mask().x": lambda v, i, m: (2 << i) - 1,
    "get_sub_group_gt_mask().x & 3": lambda v, i, m: -(2 << i) & 3 if len(v) > 1 else None,
}
CLUSTERED = {
    "sub_group_clustered_reduce_add(x, 4)": lambda v, i, m: sum(
        v[j] for j in v if j // 4 == i // 4
    ),
    "sub_group_rotate(x, 3)": lambda v, i, m: v.get((i + 3) % m),
    "sub_group_clustered_rotate(x, 1, 4)": lambda v, i, m: v.get(i // 4 * 4 + (i + 1) % 4),
}
KINDS = {
    "uniform": (UNIFORM, "true"),
    "intels": (INTELS, "true"),
    "non-uniform": (NON_UNIFORM, "true"),
    "ballots": (BALLOTS, "true"),
    "clustered": (CLUSTERED, "true"),
    "some sub-groups": (UNIFORM, "get_sub_group_id() % 2 == 0"),
    "some members": (NON_UNIFORM | BALLOTS, "x % 3"),
}
LACKS = {
    "nothing": [],
    "sub-groups": ["Groups"],
    "all but shuffles": [
        *("GroupNonUniformArithmetic", "GroupNonUniformClustered", "GroupNonUniformVote"),
        *("GroupNonUniformShuffleRelative", "GroupNonUniformRotateKHR", "SubgroupShuffleINTEL"),
        "SubgroupBufferBlockIOINTEL",
    ],
}
FACTS = ["get_sub_group_id()", "i", "get_max_sub_group_size()", "get_sub_group_size()"]
FACTS += ["get_num_sub_groups()"]


def module_of(calls, condition="true", attribute="", producer="clang19-O2", facts=FACTS):
    first, last = (
        "".join(f"out[{n}] = {call};" for n, call in enumerate(each, start))
        for each, start in ((facts, 0), (["1", *calls], len(facts)))
    )
    source = f"""#define BALLOT sub_group_ballot(x > 0)
    {attribute} kernel void k(global int *given, global int *numbers, global int *out) {{
        size_t item = get_global_id(1) * get_global_size(0) + get_global_id(0);
        int x = given[item];
        uint i = {"get_sub_group_local_id()" if facts else 0};
        out += item * {len(facts) + 1 + len(calls)};
        {first} if ({condition}) {{ {last} }} }}"""
    return produce_with_care(source, producer, "-cl-std=CL2.0")


def results(run, module, columns, group, route="auto"):
    """By work-group and work-item: what it was given, and what it wrote."""
    size = group[0], group[1] * 2
    given = np.random.default_rng(0).integers(-9, 10, math.prod(size), np.int32)
    out, numbers = np.zeros((len(given), columns), np.int32), np.arange(512, dtype=np.int32)
    *_, out = run(module, size, given, numbers, out, local=group, route=route)
    return given.reshape(2, -1), out.reshape(2, -1, columns)


def assert_follows(oracles, values, rows, width):
    """`values` and `rows` are by the ids of the active members."""
    wrong = {
        call: (id, got, expected)
        for id, row in rows.items()
        for (call, oracle), got in zip(oracles.items(), row, strict=True)
        if (expected := oracle(values, id, width)) is not None and (got - expected) % 2**32
    }
    assert wrong == {}


def check_sub_groups(run, oracles, module, group, route="auto"):
    """Returns the size of a full sub-group."""
    for given, out in zip(
        *results(run, module, len(FACTS) + 1 + len(oracles), group, route), strict=True
    ):
        numbers, ids, widths, sizes, counts, is_active = out[:, : len(FACTS) + 1].T
        assert is_active.any()
        assert {*counts} == {len({*numbers})}
        for members in (numbers == number for number in {*numbers}):
            assert sorted(ids[members]) == [*range(members.sum())]
            assert {*sizes[members]} == {members.sum()}
            active = members & (is_active == 1)
            values, rows = (
                dict(zip(ids[active].tolist(), each[active].tolist(), strict=True))
                for each in (given, out[:, len(FACTS) + 1 :])
            )
            assert_follows(oracles, values, rows, int(widths[0]))
    return widths[0]


@pytest.mark.parametrize("lacks", sampled(LACKS, ["nothing", "sub-groups"]))
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("producer", sampled(["clang19-O2", *BOTH_PRODUCERS], ["clang19-O2"]))
def test_a_sub_group(run, take_away, route, kind, lacks, producer):
    take_away(*LACKS[lacks])
    oracles, condition = KINDS[kind]
    width = check_sub_groups(
        run, oracles, module_of(oracles, condition, "", producer), (8, 5), route
    )
    if lacks == "sub-groups":
        assert width == (32 if condition == "true" else 1)


@pytest.mark.only_on("intel", reason="no other has shuffles where members part ways")
def test_the_devices_sub_group_stays_where_shuffles_can_do_the_rest(run, take_away):
    take_away(*LACKS["all but shuffles"])
    module = module_of(NON_UNIFORM, "x % 3")
    assert check_sub_groups(run, NON_UNIFORM, module, (32, 2)) > 1


@pytest.mark.parametrize(("required", "group"), [(2, (7, 1)), (64, (550, 2))])
def test_a_required_size_is_honoured(run, take_away, required, group):
    take_away(*["Groups"] * (required == 64))
    oracles = scans("sub_group_", {"add": OPERATORS["add"]})
    attribute = f"__attribute__((intel_reqd_sub_group_size({required})))"
    assert check_sub_groups(run, oracles, module_of(oracles, "true", attribute), group) == required


@pytest.mark.parametrize(
    ("calls", "attribute", "size"),
    [(UNIFORM, "__attribute__((intel_reqd_sub_group_size(8)))", 8), (CLUSTERED, "", 4)],
)
def test_a_size_that_cannot_be_honoured_is_refused(calls, attribute, size):
    with pytest.raises(spirkit.UnsupportedError, match=f"requires a sub-group size of {size}, "):
        spirkit.lower(module_of(calls, "x", attribute), target=OLD)


@pytest.mark.parametrize(
    ("condition", "width"),
    [
        ("get_group_id(0) % 2 && *numbers", 32),
        ("({ int n = 0; while (numbers[n]) n++; n; })", 32),
        ("({ int n = 0; while (given[n] != x) n++; n; })", 1),
        ("({ int own[4] = {0}; own[*numbers] = x; own[numbers[1]]; })", 1),
        ("({ int own[4] = {0}; own[*numbers] = 1; own[numbers[1]]; })", 32),
        ("({ int n = 0; if (x) n = *numbers; n; })", 1),
        ("atomic_inc(numbers)", 1),
        ("({ if (x) return; true; })", 1),
    ],
)
@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
def test_sub_groups_meet_only_where_the_work_group_stays_together(condition, width, producer):
    module = module_of(["sub_group_reduce_add(x)"], condition, producer=producer)
    lowered = spirkit.lower(module, target=OLD)
    assert spirv_val(lowered.module) == ""
    assert lowered.plans["k"].launch.sub_group == width
    assert ("ControlBarrier" in opcodes(lowered.module)) == (width > 1)


OF_WORK_GROUPS = {
    **scans("work_group_", {"add": OPERATORS["add"], "min": OPERATORS["min"]}),
    "work_group_reduce_max(x * 0.5) * 2": lambda v, i, m: max(v.values()),
    "!!work_group_all(x > -9)": lambda v, i, m: min(v.values()) > -9,
    "!!work_group_any(x > 8)": lambda v, i, m: max(v.values()) > 8,
    "work_group_broadcast(x, 2, 1)": lambda v, i, m: v[m + 2],
}


@pytest.mark.parametrize("group", [(3, 2), (13, 5), pytest.param((370, 3), marks=pytest.mark.once)])
@pytest.mark.parametrize("lacks", ["nothing", "sub-groups"])
def test_a_work_group(run, take_away, group, lacks):
    take_away(*LACKS[lacks])
    module = module_of(OF_WORK_GROUPS, facts=[])
    for given, out in zip(*results(run, module, len(OF_WORK_GROUPS) + 1, group), strict=True):
        rows = dict([*enumerate(out[:, 1:].tolist())][:: len(out) // 50 + 1])
        assert_follows(OF_WORK_GROUPS, dict(enumerate(given.tolist())), rows, group[0])


def test_a_product_over_a_work_group(run, route):
    module, words = small_input("group_imul.spvasm"), np.int32([2, 3])
    assert run(module, (4,), words, local=(4,), route=route)[0][0] == 16


def test_the_size_of_a_sub_group(run, route):
    assert run(small_input("subgroup_size.spvasm"), (1,), np.int32([0]), route=route)[0][0] >= 1


def test_a_required_size_holds_in_a_kernel_that_is_not_optimised(queue, device):
    if 8 not in spirkit.device_target(device).sub_group_sizes:
        pytest.skip("this driver cannot be asked for sub-groups of 8")
    source = """__attribute__((intel_reqd_sub_group_size(8))) kernel void k(global int *p) {
        p[get_global_id(0)] = mad_sat(sub_group_reduce_add(1), 1, p[get_global_id(0)]); }"""
    kernel = spirkit.Program(queue.context, source).build("-cl-std=CL2.0 -cl-opt-disable").k
    assert (launch(kernel, queue, (16,), np.zeros(16, np.int32), local=(16,))[0] == 8).all()
