"""A widened kernel gives exactly what the same kernel gives one pixel at a time."""

import re

import numpy as np
import pytest
from python_support import kernel_of
from support import (
    BOTH_PRODUCERS,
    leave_out_the_narrow_code,
    lowered_as_at_launch,
    produce,
    sampled,
    spirv_val,
    variants_of,
)
from tunings import WITH_GUARDS

import spirkit
from spirkit.strategies.builtin import Buffer

pytestmark = [pytest.mark.needs("lowering"), pytest.mark.also_on("pocl7")]

SHAPE, UNWRITTEN = (7, 85), 7
FRAME = """constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST, smooth = CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;
#define AT(x, y) read_imagef(src, edge, (int2)(x, y))
#define PUT(v) write_imagef(dst, (int2)(x, y), v)
kernel void k(read_only image2d_t src, write_only image2d_t dst, int n) {
    int x = get_global_id(0), y = get_global_id(1); float4 c = AT(x, y); BODY }"""
WIDENED = {
    "a loop of run-time length": "for (int i = -n; i <= n; i++)"
    " c += read_imagef(src, border, (int2)(x + i, y)); PUT(c / 8);",
    "an early return": "if (x >= 70 || y == n) return; PUT(c.wzyx);",
    "a branch on data": "if (c.x > 0.5f && c.y < 0.7f) c = AT(x - 1, y + 1); else c.z = 1 - c.x; PUT(c);",
    "a write on data": "if (c.x > 0.5f) PUT(c); else if (c.y > 0.9f) PUT(1);",
    "a loop that ends on data": "int i = 0; while (c.x < 0.9f) { c += 0.25f; i++; } PUT(c / (i + 2));",
    "a division by data": "int d = c.y * 3; PUT(d ? x / d / 128.0f : c);",
    "ways out of nested loops": "for (int i = 0; i < n; i++) for (int j = 0; j < 4; j++) {"
    " float4 d = AT(x + j, y + i); if (d.x > 0.9f) return; if (d.x > 0.7f) break;"
    " if (d.x < 0.2f) continue; c = (c + d) / 2; } PUT(c);",
    "a switch on data": "switch ((int)(c.x * 5)) { case 0: c = c.wzyx; case 1: c *= 0.5f; break;"
    " case 3: return; default: c = AT(x, y + 1); } PUT(c);",
    "a branch on position": "if ((x - 40.0f) * (x - 40.0f) < 500) PUT(c); else if (x < 3) PUT(1);",
    "a pattern in x": "PUT((x + y) & 1 ? c : AT(x ^ 1, y));",
    "mirrored and strided": "write_imagef(dst, (int2)(84 - x, y), AT(2 * x, y) * 0.5f + AT(84 - x, y) * 0.5f);",
    "transposed": "PUT(AT(y, x / 13));",
    "float coordinates": "PUT(read_imagef(src, smooth, (float2)(x + 0.75f, y)) * 0.5f"
    " + read_imagef(src, edge, (float2)(x - n, y)) * 0.5f);",
    "the user's own clamps": "PUT(AT(clamp(x + n, 20, 60), y) * 0.5f + AT(min(x, 40), y) * 0.5f);",
    "coordinates that wrap": "PUT(AT(x + 2147483610u, y) * 0.5f + AT((char)(x * 2), y) * 0.5f);",
    "a phi that stops being a ramp": "int p = x; for (int i = 0; i < n; i++) { c = AT(p, y); p = c.x * 85; } PUT(c);",
    "sizes and offsets": "PUT((float4)(get_global_size(0), get_global_offset(0), x, get_work_dim()) / 128);",
    "a private table": "float t[4] = {0.5f, n / 8.0f, 0.25f, 1}; PUT(c * t[x & 3]);",
    "a private array": "float t[4] = {0}; t[x & 3] = c.x; t[(int)(c.y * 3.9f)] += c.z; PUT(t[n] + t[x & 3]);",
    "a private array of mixed widths": "union { uint i[2]; uchar b[8]; } u = {{c.x * 1e6f, x}};"
    " u.b[x & 7] = c.y * 200; PUT(u.b[n] / 256.0f);",
    "a second result through a pointer": "int e, q; float f = frexp(c.x, &e) + remquo(c.y, 0.25f, &q);"
    " PUT((f + e + q) / 16);",
    "printf": 'if (c.x > n) printf("%d", x); PUT(c);',
    "doubles": "PUT(convert_float4(convert_double4(c) / 3 + convert_double(x) / 256));",
    "an index with a third axis": "PUT(AT((get_global_id(2) * 7 + n) * 2 + x, y));",
    "geometry": "PUT((float4)(fmax(c.x, 0.5f), any(c.xy > 0.8f), select(c.zw, c.xy, c.xy < c.zw)));",
}
ALWAYS_GUARDED = {"coordinates that wrap"}
"""Every pixel of these meets the border, so the wide code must write none."""
NOT_WIDENED = {
    "if (c.x > 0.5f) goto in; while (c.y < 2) { c *= 2; in: c += n; } PUT(c);": "into the middle of a loop",
    "PUT(c * (get_local_id(0) < 1000));": "it reads get_local_id, and its work-groups are uneven",
    "barrier(CLK_GLOBAL_MEM_FENCE); PUT(c);": "its work-items meet at OpControlBarrier, and",
    "while (atomic_xchg((global int *)(size_t)n, 1)); PUT(c);": "it may wait for others",
}


class Narrow(Buffer):
    def lanes(self, target):
        return 1


def each_with_guards():
    """Each kernel under each tuning that has guards. CI gives each kernel one of those, in turn."""
    count = len(WITH_GUARDS)
    return [
        pytest.param(name, tuning, marks=() if n % count == t else pytest.mark.exhaustive)
        for n, name in enumerate(WIDENED)
        for t, tuning in enumerate(WITH_GUARDS)
    ]


def results(queue, module, dtype, channels, strategy, in_place=False, fill=0):
    pixels = np.random.default_rng(0).random((*SHAPE, channels))
    scale = 255 if dtype is np.uint8 else 1
    src = spirkit.Image.from_array(queue, (pixels * scale).astype(dtype))
    dst = src if in_place else spirkit.Image.from_array(queue, np.full(src.shape, fill, dtype))
    program = spirkit.Program(queue.context, module, strategy).build()
    program.k(queue, (SHAPE[1] + 9, SHAPE[0]), None, src, dst, 2, global_offset=(3, 1))
    (variant,) = variants_of(program)
    return dst.get(), variant.plan.launch.lanes


@pytest.mark.parametrize(
    ("dtype", "channels", "producer"),
    [
        (np.float32, 4, BOTH_PRODUCERS[0]),
        pytest.param(np.uint8, 4, BOTH_PRODUCERS[1], marks=pytest.mark.exhaustive),
        pytest.param(np.float16, 2, BOTH_PRODUCERS[0], marks=pytest.mark.exhaustive),
    ],
)
@pytest.mark.parametrize(("name", "tuning"), each_with_guards())
def test_wide_and_narrow_agree(
    queue, monkeypatch, tune_as, name, tuning, dtype, channels, producer
):
    tune_as(tuning)
    launch = queue, produce(FRAME.replace("BODY", WIDENED[name]), producer), dtype, channels
    (whole, lanes), (narrow, _) = (
        results(*launch, s, fill=UNWRITTEN) for s in ("buffer", Narrow())
    )
    assert lanes == 16
    np.testing.assert_array_equal(whole, narrow)
    leave_out_the_narrow_code(monkeypatch)
    wide, _ = results(*launch, "buffer", fill=UNWRITTEN)
    is_written = (wide != UNWRITTEN).any(axis=-1)
    assert is_written.any() == (name not in ALWAYS_GUARDED)
    np.testing.assert_array_equal(wide[is_written], narrow[is_written])


@pytest.mark.oclgrind
@pytest.mark.parametrize("name", sampled(WIDENED, in_ci=list(WIDENED)[:2]))
def test_in_short_rows_the_border_is_wide_too(queue, monkeypatch, tune_as, name):
    tune_as("short rows")
    launch = queue, produce(FRAME.replace("BODY", WIDENED[name])), np.float32, 4
    narrow, _ = results(*launch, Narrow(), fill=UNWRITTEN)
    leave_out_the_narrow_code(monkeypatch)
    wide, _ = results(*launch, "buffer", fill=UNWRITTEN)
    np.testing.assert_array_equal(wide[:, 2:83], narrow[:, 2:83])


@pytest.mark.parametrize("format", ["R,FLOAT", "RG,HALF_FLOAT", "RGBA,FLOAT", "RGBA,UNORM_INT8"])
def test_only_the_border_falls_back(queue, monkeypatch, format):
    leave_out_the_narrow_code(monkeypatch)
    format = spirkit.Format(*format.split(","))
    pixels = np.ones((2, 100, format.elements), format.type.dtype)
    src, dst = (
        spirkit.Image.from_array(queue, each, format=format) for each in (pixels, pixels * 0)
    )
    module = produce(FRAME.replace("BODY", "PUT(max(AT(x - 1, y), AT(x + 1, y)));"))
    spirkit.Program(queue.context, module, "buffer").build().k(queue, (100, 2), None, src, dst, 0)
    assert (dst.get().min(axis=-1) == [0] * 16 + [1] * 80 + [0] * 4).all()


PAIRS = {
    "fract": lambda x: (
        np.where(
            np.isinf(x) | (x == 0), np.copysign(0, x), np.minimum(x - np.floor(x), 1 - 2**-24)
        ),
        np.floor(x),
    ),
    "modf": np.modf,
    "sincos": lambda x: (np.sin(x.astype(float)), np.cos(x.astype(float))),
}


@pytest.mark.parametrize("standard", ["CL1.2", "CL2.0"])
@pytest.mark.parametrize("name", PAIRS)
def test_functions_with_two_results_are_widened(queue, monkeypatch, name, standard):
    if name != "sincos":  # Large angles may have to fall back.
        leave_out_the_narrow_code(monkeypatch)
    body = f"float2 second, first = {name}(c.xy, &second); PUT((float4)(first, second));"
    module = produce(FRAME.replace("BODY", body), BOTH_PRODUCERS[0], f"-cl-std={standard}")
    values = np.float32([0, -0.0, np.inf, -np.inf, np.nan, -1e-10, 2.75, -2.75, -3, 1e9])
    pixels = np.resize(values, (1, 192, 4))
    src, dst = (spirkit.Image.from_array(queue, pixels) for _ in range(2))
    launch = (queue, (160, 1), None, src, dst, 0)
    kernel = spirkit.Program(queue.context, module, "buffer").build().k
    kernel(*launch, global_offset=(16, 0))
    assert "16 pixels" in repr(spirkit.explain(kernel, *launch))
    with np.errstate(invalid="ignore"):
        got, expected = dst.get(), np.dstack(PAIRS[name](pixels[..., :2])).astype(np.float32)
    got, expected = got[:, 16:176], expected[:, 16:176]
    is_number = ~np.isnan(expected)
    assert np.isnan(got[~is_number]).all()
    np.testing.assert_array_max_ulp(got[is_number], expected[is_number], 4 * (name == "sincos"))
    np.testing.assert_array_equal(np.signbit(got[is_number]), np.signbit(expected[is_number]))


@pytest.mark.parametrize("call", ["sin(c.x)", "cos(c.x)", "tan(c.x)", "sin(c).x"])
@pytest.mark.parametrize("outlier", [1e9, np.inf, np.nan])
def test_an_outlier_leaves_its_neighbours_angles_alone(queue, call, outlier):
    pixels = np.full((1, 64, 4), 1e-3, np.float32)
    pixels[0, 20] = outlier
    src, dst = (spirkit.Image.from_array(queue, pixels) for _ in range(2))
    program = spirkit.Program(
        queue.context, produce(FRAME.replace("BODY", f"PUT({call});")), "buffer"
    )
    program.build().k(queue, (64, 1), None, src, dst, 0)
    np.testing.assert_allclose(np.delete(dst.get(), 20, 1), getattr(np, call[:3])(1e-3), 1e-6)


def lowered(body, is_cpu=True):
    known = dict.fromkeys((0, 1), spirkit.Format("RGBA", "UNORM_INT8"))
    module = produce(FRAME.replace("BODY", body))
    return lowered_as_at_launch(module, spirkit.Target(is_cpu=is_cpu), known=known)


@pytest.mark.parametrize("name", WIDENED)
def test_wide_code_is_valid(name):
    unit, plan = lowered(WIDENED[name])
    assert plan.launch.lanes == 16
    assert spirv_val(spirkit.Module(unit)) == ""


@pytest.mark.parametrize("body", NOT_WIDENED)
def test_a_refusal_gives_its_reason_and_leaves_the_kernel_as_it_was(body):
    (unit, plan), (never_offered, _) = lowered(body), lowered(body, is_cpu=False)
    assert plan.launch.lanes == 1
    assert NOT_WIDENED[body] in plan.launch.why_narrow.reason
    assert plan.launch.why_narrow.origin is not None
    assert str(spirkit.Module(unit)) == str(spirkit.Module(never_offered))


def width_of(kernel, queue, *arguments, **keywords):
    """In work-groups that are uneven."""
    explanation = spirkit.explain(kernel, queue, (6, 8), (4, 8), *arguments, **keywords)
    return re.search("Width: (.*)", repr(explanation))[1]


def test_explain_gives_the_line_of_opencl_c(queue, tmp_path):
    source = FRAME.replace("BODY", "\nbarrier(CLK_GLOBAL_MEM_FENCE);\nPUT(c);")
    (tmp_path / "loop.cl").write_text(source)
    src, dst = (spirkit.Image.empty(queue, (8, 8), np.float32) for _ in range(2))
    for code, file in ((source, "<source>"), (tmp_path / "loop.cl", "loop.cl")):
        kernel = spirkit.Program(queue.context, code, "buffer").build().k
        reason = "not widened, because its work-items meet at OpControlBarrier, and .* uneven"
        assert re.fullmatch(rf"{reason}, at \S*{file}:7:\d+", width_of(kernel, queue, src, dst, 0))
    assert "no image that lies in a buffer" in width_of(
        kernel, queue, src, dst, 0, strategy="native"
    )
    assert "asks for no lanes" in width_of(kernel, queue, src, dst, 0, strategy=Narrow())


def test_explain_gives_the_line_of_python(queue):
    body = "x = get_global_id(0)\nwrite_imagef(dst, (x, 0), 1)\nout[x] = get_local_id(0)"
    kernel = kernel_of("dst: WriteOnly[image2d_t], out: Global[int]", body)
    dst = spirkit.Image.empty(queue, (8, 8), np.float32)
    width = width_of(kernel, queue, dst, None, strategy="buffer")
    assert re.fullmatch(r"not widened, because it reads get_local_id, .*, at <cell \d+>:5", width)


@pytest.mark.oclgrind
def test_an_image_is_updated_in_place_once(queue):
    module = produce(FRAME.replace("BODY", "PUT(c + 1); if (x < 40) PUT(c + 2);"))
    pixels, lanes = results(queue, module, np.float32, 1, "buffer", in_place=True)
    assert lanes == 16
    assert np.floor(pixels[1, :, 0]).tolist() == [0] * 3 + [2] * 37 + [1] * 45


def test_a_large_launch_writes_its_rows_and_no_others(queue):
    pixels = np.random.default_rng(0).integers(1, 256, (2060, 2051), np.uint8)
    src, dst = (spirkit.Image.from_array(queue, each) for each in (pixels, pixels * 0))
    program = spirkit.Program(queue.context, produce(FRAME.replace("BODY", "PUT(c);")), "buffer")
    program.build().k(queue, (2051, 2051), None, src, dst, 0)
    pixels[2051:] = 0
    assert np.array_equal(dst.get(), pixels)


@pytest.mark.parametrize(("count", "lanes"), [(100, 16), (130, 1)])
def test_very_many_branches_on_data_stay_narrow(count, lanes):
    body = "".join(f"if (c.x > {n}) c = AT(x, y + {n}).yzwx;" for n in range(count)) + "PUT(c);"
    known = dict.fromkeys(("src", "dst"), spirkit.Format("RGBA", "FLOAT"))
    module = produce(FRAME.replace("BODY", body))
    _, plan = lowered_as_at_launch(module, spirkit.Target(is_cpu=True), known=known)
    assert plan.launch.lanes == lanes
    assert lanes > 1 or "more than 128 branches on data" in plan.launch.why_narrow.reason
