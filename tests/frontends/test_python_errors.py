"""What `@spirkit.kernel` cannot compile is an error that shows the user's line."""

import runpy

import numpy as np
import pytest
from python_support import define, kernel_of

import spirkit
from spirkit import lang

PARAMETERS = (
    "out: Global[float], ints: Global[int], table: Constant[int], src: image2d_t, "
    "dst: WriteOnly[image2d_t], n: int, x: float, v: float4, byte: uchar, big: ulong"
)
# The last line of each body is at fault, or else the one that is marked.
MISTAKES = {
    "try:  # here\n    pass\nfinally:\n    pass": "cannot have `try`",
    "a = [i for i in range(3)]": "cannot have comprehensions",
    "def inner():  # here\n    pass": "nested functions",
    "assert n": "cannot have `assert`",
    "yield n": "cannot have `yield`",
    "input(n)": "cannot call input",
    "out[0] = np.sqrt(x)": "use spirkit.lang.sqrt",
    "x(1)": "cannot call float",
    "out[0] = missing": "`missing` is not defined",
    "out[0] = math.nothing": "has no attribute 'nothing'",
    "out[0] = 'text'": "expected a number or a vector, not a str",
    "out[0] = out": r"expected a number or a vector, not Global\[float\]",
    "ints[0] = x": r"expected int, not float: convert with int\(...\)",
    "out[0] = v": "expected float, not float4",
    "out[x] = 1": "an index is an integer, not float",
    "out[-1] = 1": "no end to count from",
    "out[n, n] = 1": "a pointer takes one index",
    "out[1:3] = 1": "an index is an integer, not a slice",
    "out[0] = v[4]": "outside a length of 4",
    "out[0] = n[0]": "int cannot be indexed",
    "out[0] = v.q": "float4 has no `.q`",
    "out[0] = v.xy.z": "float2 has no `.z`",
    "v.xx = (1, 2)": "each lane once",
    "table[0] = 1": "constant memory cannot be assigned",
    "TABLE[0] = 1": "captured",
    "TABLE[n] = 1": "constant memory cannot be assigned",
    "out[0] = RAGGED[n][0]": "rows need one length",
    "out[0] = HUGE[n]": "1,000,000 items, and the limit is 16,384",
    "out[0] = (x, n)[n]": "holds constants",
    "out[0] = len(out)": "has no length",
    "out[0] = byte + 300": "300 does not fit uchar",
    "out[0] = big + n": "no integer holds both int and ulong",
    "out[0] = x * 1e300": "does not fit float",
    "out[0] = n // 0": "division by zero",
    "out[0] = 1 / 0": "ZeroDivisionError",
    "out[0] = n << 32": "cannot be shifted by 32",
    "out[0] = x & 1": "does not apply to float",
    "out[0] = n**n": "has to be a constant",
    "a = v + v.xy": "vectors need one length",
    "a = (n, n) + (1, 1)": "cannot be joined",
    "a = [0.0] * 9": "private_array",
    "a = float4(1, 2)": "1 or 4 numbers, not 2",
    "if v > 0:  # here\n    pass": "use any",
    "if src:  # here\n    pass": "expected a number",
    "if n:\n    a = x\nout[0] = a": "not assigned on every path",
    "for i in range(n):\n    pass\nout[0] = i": "not assigned on every path",
    "a += 1": "used before it is assigned",
    "n = n / 2": "expected int, not float",
    "a = 0\nwhile n:\n    out[a] = 0  # here\n    a += 0.5": "an index is an integer, not float",
    "if n:\n    a = src\nelse:\n    a = x\nout[0] = a": "`a` differs between the paths",
    "a = src if n else x": "no one type",
    "a, b = v": "cannot unpack float4 into 2",
    "a: str = 1": "an annotation gives a name a type",
    "for i in range(x):  # here\n    pass": "range takes integers",
    "for i in range(0, n, 0):  # here\n    pass": "cannot be zero",
    "for i in out:  # here\n    pass": "expected a range",
    "return x": "a kernel returns nothing",
    "a = local_array(float, n)": "has to be a constant integer",
    "a = local_array(float, 0)": "at least 1",
    "a = private_array(float4, (1000, 1000))": "16,000,000 bytes, and the limit",
    "a = private_array(str, 4)": "expected a type of number",
    "a = get_global_id(3)": "0, 1 or 2",
    "a = sqrt(x, x)": r"sqrt\(x\): too many",
    "a = round(x, 2)": "round in a kernel: too many",
    "a = popcount(x)": "takes integers",
    "a = as_type(double, x)": "differ in size",
    "atomic_add(n, 1)": "element of global or local memory",
    "atomic_or(out[0], 1)": "takes integers",
    "write_imagef(src, (0, 0), v)": r"annotate it as WriteOnly\[image2d_t\]",
    "write_imagef(dst, (x, x), v)": "coordinates are integers",
    "write_imagef(dst, (0, 0), v.xyz)": "expected float4, not float3",
    "a = read_imagef(dst, (0, 0))": "cannot be read",
    "a = read_imagef(src, n)": "has 2 coordinates, not 1",
    "a = read_imagef(src, n, (n, n))": "expected sampler_t, not int",
    "a = read_imagef(src, spirkit.Sampler(filter='linear'), (n, n))": "needs float coordinates",
    "a = get_image_depth(src)": "has no depth",
    "a = min((x, 0), (x, 1))": "tuples cannot be ordered",
    "a = TABLE * n": "repeated",
    "a = [n, n]\na[0] = 1": "cannot be changed: use a vector or a private_array",
    "j = 0\nj = 7\na = v[j]": "outside a length of 4",
    "a = ENDLESS[n]": "at most 100 axes",
    "a = len(range(10**30))": "OverflowError",
    "a = 10**5000": "16,610 bits",
    "a = enumerate(range(n))": "directly in a `for`",
    "a = np.sum(TABLE)": "cannot call NumPy's sum",
    "OTHER(out)": "a function with no decorator",
    "atomic_add(element=ints[0], value=1)": "by position",
    "a = private_array(int, 2)\nwhile n:\n    c = private_array(int, 2)\n"
    "    c[0] = a[0]  # here\n    a = c": "each round makes anew",
    "a = " + " + ".join(["x"] * 600): "nested too deeply",
}
CAPTURED = {"TABLE": [1, 2], "RAGGED": [[1], [1, 2]], "HUGE": np.zeros(10**6), "ENDLESS": []}
CAPTURED["ENDLESS"].append(CAPTURED["ENDLESS"])
CAPTURED["OTHER"] = kernel_of("", "pass")


@pytest.mark.parametrize("body", MISTAKES, ids=lambda body: body[:50])
def test_a_mistake_names_its_cause_and_shows_its_line(body):
    with pytest.raises(spirkit.BuildError, match=MISTAKES[body]) as caught:
        kernel_of(PARAMETERS, body, **CAPTURED)
    lines = body.splitlines()
    index = next((i for i, line in enumerate(lines) if "# here" in line), len(lines) - 1)
    assert f"line {index + 3}, in k\n    {lines[index].strip()}\n" in str(caught.value)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("a", "`a` needs a type"),
        ("a: list", "`a` needs a type"),
        ("a: Global", "`a` needs a type"),
        ("a: Global[bool]", "expected a type of number"),
        ("a: WriteOnly[float]", "are for images"),
        ("a: 'nothing'", "NameError"),
        ("a: int = 1", "no defaults"),
        ("*a: int", "no defaults"),
    ],
)
def test_a_faulty_parameter(parameters, message):
    with pytest.raises(spirkit.BuildError, match=f"(?s){message}.*line 2, in k"):
        kernel_of(parameters, "pass")


def test_an_error_in_a_helper_shows_the_call_too():
    with pytest.raises(spirkit.BuildError) as caught:
        define("""
            def half_of(größe):
                return größe.w / 2

            @spirkit.kernel
            def k(out: Global[float], v: float2):
                out[0] = 1 + half_of(v)
        """)
    lines = [line.partition('", ')[2] or line for line in str(caught.value).splitlines()]
    assert lines == [
        "float2 has no `.w`",
        "line 2, in half_of",
        "    return größe.w / 2",
        "           ^^^^^^^",
        "line 6, in k",
        "    out[0] = 1 + half_of(v)",
        "                 ^^^^^^^^^^",
    ]


DOUBLING = "\n".join(f"def f{n}(x):\n    return f{n + 1}(x) + f{n + 1}(x)" for n in range(40))


@pytest.mark.parametrize(
    ("helpers", "message"),
    [
        ("def f0(x):\n    return f0(x - 1)", "no recursion"),
        ("def f0(x):\n    if x:\n        return 1", "the result differs between the paths.*None"),
        ("def f0(x) -> int:\n    pass", "ends without returning its int"),
        ("def f0(x):\n    while True:\n        pass", "never returns"),
        ("f0, f1 = lambda x: x, lambda x: -x", "several lambdas"),
        ("async def f0(x):\n    return x", "is `async`"),
        ("def f0(x, y):\n    return x", "missing a required argument"),
        ("def f0(x: int2):\n    return x", "expected int2, not float"),
        (DOUBLING + "\ndef f40(x):\n    return x", "limit of 10,000 statements"),
    ],
    ids=lambda text: text[:30],
)
def test_a_faulty_helper(helpers, message):
    with pytest.raises(spirkit.BuildError, match=rf"(?s){message}.*out\[0\] = f0"):
        kernel_of("out: Global[float]", "out[0] = f0(out[1])", f0=define(helpers)["f0"])


@pytest.mark.parametrize("edit", ["x + 1000", "x - 1", "1 + x"])
def test_a_helper_whose_file_has_changed(tmp_path, edit):
    path = tmp_path / "helpers.py"
    path.write_text("def g(x):\n    return x + 1\n")
    g = runpy.run_path(str(path))["g"]
    path.write_text(f"def g(x):\n    return {edit}\n")
    with pytest.raises(spirkit.BuildError, match="has changed since g was defined"):
        kernel_of("out: Global[int]", "out[0] = g(1)", g=g)


def test_an_annotation_in_text_does_not_take_a_global_for_a_factory_s_variable():
    factory = """
        from __future__ import annotations
        T = int
        def make(T):
            @spirkit.kernel
            def k(out: Global[T]):
                out[0] = {}
            return k
    """
    with pytest.raises(spirkit.BuildError, match="`T` belongs to the enclosing function"):
        define(factory.format("1"))["make"](float)
    assert "float" in repr(define(factory.format("T(1)"))["make"](float))


def test_what_is_no_function_with_a_source():
    namespace = {}
    exec("def k(): pass", namespace)
    with pytest.raises(spirkit.BuildError, match="cannot find the source of k"):
        spirkit.kernel(namespace["k"])
    with pytest.raises(spirkit.ArgumentError, match="takes a plain function, not the int 64"):
        spirkit.kernel(64)
    with pytest.raises(spirkit.Error, match="sqrt can be called only in a"):
        lang.sqrt(2)
