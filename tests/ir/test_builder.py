import operator

import numpy as np
import pytest
from support import opcodes, spirv_val

import spirkit
from spirkit.conversion.half import float_to_half, half_to_float
from spirkit.ir import (
    ModuleBuilder,
    Struct,
    constant_table,
    f32,
    i32,
    local_memory,
    pointer,
    vector,
)

INTS = np.array([-(2**31) + 1, -100, -7, -1, 0, 1, 7, 100, 2**31 - 1], np.int32)
OPERATORS = [
    "add",
    "sub",
    "mul",
    "floordiv",
    "mod",
    "and_",
    "or_",
    "xor",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
]


def elementwise(compute, *types):
    """A kernel that applies `compute` to each input's element. The last type is the output's."""
    module = ModuleBuilder()
    with module.kernel("k", **{f"a{i}": pointer(t) for i, t in enumerate(types)}) as (
        b,
        *inputs,
        out,
    ):
        i = b.global_id(0)
        out[i] = compute(*(each[i] for each in inputs))
    return spirkit.Module(module.finish())


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
def test_operators_mean_what_they_do_in_numpy(run, dtype):
    x, y = (each.ravel().astype(dtype) for each in np.meshgrid(INTS, INTS[INTS != 0]))

    def compute(x, y):
        x = x.unsigned if dtype is np.uint32 else x
        results = [getattr(operator, name)(x, y).to(i32) for name in OPERATORS]
        return x.builder.vector(*results, x >> 3, ~x << 1)

    expected = [getattr(operator, name)(x, y) for name in OPERATORS] + [x >> 3, ~x << 1]
    *_, got = run(
        elementwise(compute, i32, i32, vector(i32, 16)),
        x.shape,
        x,
        y,
        np.zeros((len(x), 16), dtype),
    )
    np.testing.assert_array_equal(got, np.stack(expected, axis=-1).astype(dtype))


@pytest.mark.parametrize("name", OPERATORS)
def test_constants_fold_to_what_numpy_gives(name):
    with ModuleBuilder().kernel("k") as (b,), np.errstate(over="ignore"):
        for x in INTS:
            for y in INTS[INTS != 0]:
                folded = getattr(operator, name)(b.constant(i32, x), y).known
                assert folded == int(getattr(operator, name)(x, y)) % 2**32
        assert b.block.body == []


@pytest.mark.oclgrind
def test_structured_control_flow(run):
    module = ModuleBuilder()
    with module.function("collatz", i32, n=i32) as (b, n):
        value, steps = b.variable(i32, n), b.variable(i32, 0)
        with b.loop() as loop:
            loop.break_unless(value.load() != 1)
            with b.if_(value.load() % 2 == 0) as otherwise:
                value.store(value.load() // 2)
                otherwise()
                value.store(3 * value.load() + 1)
            steps.store(steps.load() + 1)
        b.return_(steps.load())
    collatz = b.function
    with module.kernel("k", out=pointer(i32)) as (b, out):
        with b.for_range(7, 0, -2) as n:
            out[n] = b.call(collatz, n)
        with b.if_(out[1] == 0):
            b.return_()
        out[0] = 99
    assert run(spirkit.Module(module.finish()), (1,), np.zeros(8, np.int32))[0].tolist() == [
        0,
        0,
        0,
        7,
        0,
        5,
        0,
        16,
    ]


def with_memory():
    module = ModuleBuilder()
    with module.kernel("k", out=pointer(f32), pair=Struct((i32, f32))) as (b, out, pair):
        table, shared = b(constant_table(f32, [1, 2, 4])), b(local_memory(f32))
        shared.store(table.field(pair.field(0).load()).load())
        out[0] = b.math("sqrt", shared.load()) * pair.field(1).load()
    return spirkit.Module(module.finish())


def test_tables_local_memory_and_structs(run):
    assert run(with_memory(), (1,), np.zeros(1, np.float32), (2, 1.5))[0] == 3


def test_built_modules_are_valid():
    assert spirv_val(with_memory(), "--target-env", "opencl2.2") == ""
    assert "cl.sqrt" in opcodes(with_memory())


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda x, n: x + n, "expected float, got int; convert it"),
        (lambda x, n: n + 0.5, "0.5 is not a value of type int"),
        (lambda x, n: n / 2, "/ does not apply to int"),
        (lambda x, n: x if x > 0 else -x, "not known while Python builds it"),
        (lambda x, n: x.load(), "float is not a pointer"),
        (lambda x, n: x.builder.op("Frobnicate", f32), "no instruction 'Frobnicate'"),
    ],
)
def test_mistakes_are_refused_where_they_are_made(compute, message):
    with pytest.raises(spirkit.VerifyError, match=message):
        elementwise(compute, f32, i32, f32)


def test_every_half_converts_to_float(run):
    bits = np.arange(2**16, dtype=np.int32)
    _, got = run(
        elementwise(half_to_float, i32, f32), bits.shape, bits, np.zeros(2**16, np.float32)
    )
    np.testing.assert_array_equal(got, bits.astype(np.uint16).view(np.float16).astype(np.float32))


def test_floats_round_to_the_nearest_even_half(run):
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves + np.append(halves[1:], np.float32(65536))) / 2
    others = np.array([np.inf, np.nan, 1e30, 1e-30], np.float32)
    values = np.concatenate(
        [halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), others]
    )
    values = np.concatenate([values, -values])
    _, got = run(
        elementwise(float_to_half, f32, i32), values.shape, values, np.zeros(len(values), np.int32)
    )
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(got, values.astype(np.float16).view(np.uint16))
