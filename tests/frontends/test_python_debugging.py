"""`print` and `check_bounds` in Python kernels."""

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from python_support import kernel_of
from support import launch

import spirkit
from spirkit import lang as k

NAME = 'a "100%d" \\n'


@spirkit.kernel
def talk(n: int, u: k.ulong, x: float):
    print(NAME, n, k.uint(n), u, x, k.float2(x, 2), (k.char(n), n < 0), 1.5)
    print(f"{n:4d}|{x:.2f}|{k.uchar(n):x}|{x:+.1e}", f"{NAME[0]!r}", sep="_", end=None, flush=True)


def test_print(queue, route, capfd):
    spirkit.Program(queue.context, talk, route=route).build().talk(
        queue, (1,), None, -3, 2**63, 0.25
    ).wait()
    queue.finish()
    assert capfd.readouterr().out.splitlines() == [
        f"{NAME} -3 {2**32 - 3} {2**63} 0.25 (0.25, 2) (-3, 1) 1.5",
        "  -3|0.25|fd|+2.5e-01_'a'",
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("print(out)", "can print numbers, vectors and text, not Global"),
        ("print(f'{out[0]:d}')", "cannot print float with the format 'd'"),
        ("print(f'{int(out[0]):x}')", "cannot print int with the format 'x'"),
        ("print(f'{int(out[0]):.1f}')", "cannot print int with the format '.1f'"),
        ("print(f'{out[0]:>8}')", "with the format '>8'"),
        ("print(f'{out[0]:.{out[1]}f}')", "has to be constant"),
        ("out[0] = f'{out[0]}'", "expected a number"),
    ],
)
def test_what_cannot_be_printed_is_named(body, message):
    with pytest.raises(spirkit.BuildError, match=message):
        kernel_of("out: Global[float]", body)


@spirkit.kernel(check_bounds=True)
def access(out: k.Global[int], other: k.Global[int], weights: k.Constant[k.int2], way: int, i: int):
    tile, pair = k.local_array(int, (2, 3)), k.int2(1, 2)
    if way == 0:
        out[i] = 7
    elif way == 1:
        (out + 2)[i] = 7
    elif way == 2:
        out[0] = weights[i].x
    elif way == 3:
        tile[1, i] = 7
        out[0] = 1
    elif way == 4:
        out[0] = pair[i]
    elif way == 5:
        k.atomic_inc(out + i)
    else:
        (out if way == 6 else other)[i] = 7
    k.barrier()


@pytest.mark.parametrize(
    ("way", "last", "first_outside", "message", "line"),
    [
        (0, 3, 4, "4 is outside a length of 4", "out[i] = 7"),
        (0, 0, -1, "-1 is outside a length of 4", "out[i] = 7"),
        (1, 1, 2, "4 is outside a length of 4", "(out + 2)[i] = 7"),
        (1, -2, -3, "-1 is outside a length of 4", "(out + 2)[i] = 7"),
        (2, 1, 2, "2 is outside a length of 2", "out[0] = weights[i].x"),
        (3, 2, 3, "3 is outside a length of 3", "tile[1, i] = 7"),
        (4, 1, 2, "2 is outside a length of 2", "out[0] = pair[i]"),
        (5, 3, 10**9, "1000000000 is outside a length of 4", "k.atomic_inc(out + i)"),
        (6, 3, 5, "5 is outside a length of 4", "(out if way == 6 else other)[i] = 7"),
    ],
)
def test_an_index_that_is_outside_names_its_line(queue, way, last, first_outside, message, line):
    out, other, weights = (cl.array.zeros(queue, 4, np.int32) for _ in range(3))
    with pytest.raises(IndexError, match=f"kernel 'access': the index {message}") as caught:
        access(queue, (8,), None, out, other, weights, way, first_outside)
    assert isinstance(caught.value, spirkit.Error)
    assert f"\n    {line}\n" in str(caught.value)
    if way in (0, 1, 5, 6):
        assert not out.get().any()
    access(queue, (8,), None, out, other, weights, way, last)


def test_a_checked_kernel_is_called_like_any_other(queue):
    arrays = [np.zeros(4, np.int32)] * 3
    assert launch(access, queue, (1,), *arrays, 1, 1)[0].tolist() == [0, 0, 0, 7]
    with pytest.raises(spirkit.Error, match="takes 5 arguments, but got 3"):
        launch(access, queue, (1,), *arrays)


@spirkit.kernel(check_bounds=True)
def search(a: k.Global[int], key: int):
    i = 0
    while a[i] != key:
        i += 1
    a[0] = i


def test_a_search_that_runs_off_the_end_stops(queue):
    assert launch(search, queue, (1,), np.int32([4, 5, 6]), 6)[0].tolist() == [2, 5, 6]
    with pytest.raises(IndexError, match="3 is outside a length of 3"):
        launch(search, queue, (1,), np.int32([4, 5, 6]), 7)


@spirkit.kernel(check_bounds=True)
def waits(data: k.Global[int], out: k.Global[int]):
    i = 0
    while data[i] != 5:
        i += 1
    while True:
        found = data[i]
        if found == 5:
            break
    k.barrier()
    out[0] = found


def test_a_loop_that_waits_for_a_value_from_outside_ends(queue):
    data, out = (cl.array.zeros(queue, 4, np.int32) for _ in range(2))
    with pytest.raises(IndexError, match="the index 4 is outside a length of 4"):
        waits(queue, (2,), None, data, out)
    waits(queue, (2,), None, data + 5, out)
    assert out.get()[0] == 5
