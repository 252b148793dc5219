"""An access with an undefined result is an error only where a launch is certain to make it."""

import numpy as np
import pyopencl as cl
import pytest
from support import (
    EVERY_PRODUCER,
    driver_image,
    intels_compiler,
    launch,
    need_clang,
    produce,
)

import spirkit

pytestmark = pytest.mark.also_on("pocl7", "pocl3")

BYTES = spirkit.Format("RGBA", "UNSIGNED_INT8")
FRAME = """
constant sampler_t linear = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
constant sampler_t repeating = CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
#define P (int2)(x, 0)
#define WRONG out[x] = read_imagef(m, P).x
#define RIGHT out[x] = read_imageui(m, P).x
int is_float(image2d_t m) { return get_image_channel_data_type(m) == CLK_FLOAT; }
kernel void k(image2d_t m, int n, global float *out) { int x = get_global_id(0);
    BODY }"""
# The launch is on bytes, with n = 1 and zeros in `out`.
AVOIDED = {
    "by the type": "if (is_float(m)) WRONG; else RIGHT;",
    "by an argument": "if (n) RIGHT; else WRONG;",
    "by data": "if (out[x] > 0) WRONG; else RIGHT;",
    "by a loop's end": "int i = 0; while (i < 9 && out[x] + i < 1) i++; if (i) RIGHT; else WRONG;",
    "by a pointer": "if (out) RIGHT; else WRONG;",
    "after both": "float f = read_imagef(m, P).x, u = read_imageui(m, P).x; out[x] = n ? u : f;",
    "an empty loop": "if (!out[x]) RIGHT; for (int i = 1; i < n; i++) WRONG;",
    "an early return": "if (!out[x]) RIGHT; if (x < get_image_width(m)) return; WRONG;",
    "filtering": "RIGHT; if (!n) out[x] = read_imageui(m, linear, (float2)x).x;",
    "repeating": "RIGHT; if (!n) out[x] = read_imageui(m, repeating, (float2)x).x;",
}
CERTAIN = {
    "WRONG;": "read as floats",
    "if (x >= get_image_width(m) || x >= n) return; WRONG;": "read as floats",
    "if (out[x] > 0) out[x] = 2; for (int i = 0; i < n; i++) WRONG;": "read as floats",
    "if (out) WRONG;": "read as floats",
    "if (is_float(m)) RIGHT; else WRONG;": "read as floats",
    "out[x] = read_imageui(m, linear, (float2)x).x;": r"linear filtering.*\nat <source>:9:",
    "out[x] = read_imageui(m, repeating, (float2)x).x;": r"normalized coordinates\nat <source>:9:",
}


@pytest.fixture(params=["", "intel"])
def compiler(request, monkeypatch):
    intels_compiler() if request.param else need_clang()
    monkeypatch.setenv("SPIRKIT_CLANG", request.param)


@pytest.fixture
def integers(queue):
    return spirkit.Image.from_array(queue, np.repeat(np.uint8([[[10], [20]]]), 4, 2), format=BYTES)


def kernel_of(queue, body, *arguments, **keywords):
    source = FRAME.replace("BODY", body)
    return spirkit.Program(queue.context, source, *arguments, **keywords).build().k


def result(kernel, queue, image, n=1, **keywords):
    return launch(kernel, queue, (2,), image, n, np.zeros(2, np.float32), **keywords)[0].tolist()


@pytest.mark.parametrize("name", AVOIDED)
def test_one_that_is_avoided_is_no_error(queue, compiler, integers, name):
    assert result(kernel_of(queue, AVOIDED[name]), queue, integers) == [10, 20]


@pytest.mark.parametrize("body", CERTAIN)
def test_one_that_is_certain_is_named(queue, compiler, integers, body):
    with pytest.raises(spirkit.Error, match=rf"argument 0 \('m'\).*{CERTAIN[body]}"):
        result(kernel_of(queue, body), queue, integers)


@pytest.mark.parametrize("strategy", ["native", "buffer", "i32-sampler"])
def test_each_launch_is_held_to_its_own_numbers(queue, integers, strategy):
    need_clang()
    kernel = kernel_of(queue, "if (n) RIGHT; else WRONG;", strategy)
    assert result(kernel, queue, integers) == [10, 20]
    with pytest.raises(spirkit.ArgumentError, match="read as floats"):
        result(kernel, queue, integers, n=0)
    assert result(kernel, queue, integers, n=2) == [10, 20]


@pytest.mark.oclgrind
@pytest.mark.parametrize("specialize", [True, False])
def test_floats_leave_an_image_of_integers_alone(queue, integers, specialize):
    """As floats, its texels would reach beyond its memory."""
    need_clang()
    source = """kernel void k(image2d_t m, write_only image2d_t d, global float *out) {
        int2 p = (int2)(get_global_id(0), 0);
        if (out[p.x] > 0) { out[p.x] = read_imagef(m, p).x; write_imagef(d, p, (float4)1); } }"""
    kernel = spirkit.Program(queue.context, source, "buffer", specialize=specialize).build().k
    written = integers.copy()
    assert launch(kernel, queue, (2,), integers, written, np.ones(2, "f4"))[0].tolist() == [0, 0]
    np.testing.assert_array_equal(written.get(), integers.get())


def test_a_drivers_sampler_may_repeat_without_normalized_coordinates(queue, driver):
    if driver.startswith("pocl"):
        pytest.skip("PoCL makes no such sampler")
    need_clang()
    source = """kernel void k(image2d_t m, sampler_t s, int n, global float *out) {
        *out = n ? read_imagef(m, s, (float2)0).x : 5; }"""
    kernel, out = spirkit.Program(queue.context, source).build().k, np.zeros(1, np.float32)
    sampler = cl.Sampler(queue.context, False, cl.addressing_mode.REPEAT, cl.filter_mode.NEAREST)
    image = spirkit.Image.from_array(queue, np.float32([[1]]))
    assert launch(kernel, queue, (1,), image, sampler, 0, out) == [5]
    with pytest.raises(spirkit.ArgumentError, match="needs normalized coordinates"):
        launch(kernel, queue, (1,), image, sampler, 1, out)


@pytest.mark.parametrize("producer", EVERY_PRODUCER)
def test_a_sampler_without_a_filter_is_nearest(queue, run, producer):
    source = """constant sampler_t s = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE;
    kernel void k(image2d_t m, global float *out) { int x = get_global_id(0);
        out[x] = read_imagef(m, s, (float2)(x + 1.25f, 0.5f)).x; }"""
    pixels, out = np.repeat(np.float32([[[1], [2], [4]]]), 4, 2), np.zeros(3, np.float32)
    module = spirkit.load(produce(source, producer, "-w").to_bytes())
    assert run(module, (3,), spirkit.Image.from_array(queue, pixels), out)[0].tolist() == [2, 4, 4]
    own = driver_image(queue, pixels, spirkit.Format("RGBA", "FLOAT"))
    assert run(module, (3,), own, out)[0].tolist() == [2, 4, 4]


def test_lowering_ahead_of_time_refuses_only_what_every_launch_would_get_wrong():
    spirkit.lower(produce(FRAME.replace("BODY", AVOIDED["by the type"])), bindings={"m": BYTES})
    spirkit.lower(produce(FRAME.replace("BODY", "if (n) WRONG;")), bindings={"m": BYTES})
    with pytest.raises(spirkit.ArgumentError, match="read as floats"):
        spirkit.lower(produce(FRAME.replace("BODY", "WRONG;")), bindings={"m": BYTES})


def test_a_sampler_that_is_undefined_is_a_defect_and_no_fault():
    module = produce(FRAME.replace("BODY", AVOIDED["repeating"]))
    spirkit.verify(module)
    with pytest.raises(spirkit.VerifyError, match="repeats without normalized coordinates"):
        spirkit.verify(module, strict=True)


def test_a_sampler_with_two_modes_of_a_kind_still_reads_inside_the_image(queue, compiler):
    source = """constant sampler_t s = CLK_ADDRESS_MIRRORED_REPEAT | CLK_ADDRESS_CLAMP_TO_EDGE
        | CLK_FILTER_NEAREST | CLK_FILTER_LINEAR;
    kernel void k(image2d_t m, global float *out) { *out = read_imagef(m, s, (float2)(1.5f, 0.5f)).x; }"""
    image = spirkit.Image.from_array(queue, np.float32([[1, 2]]))
    program = spirkit.Program(queue.context, source).build("-w")
    assert launch(program.k, queue, (1,), image, np.zeros(1, np.float32)) == [2]
    assert program.build_log == ""


def test_a_read_outside_without_addressing_gives_the_border_as_under_the_layer(queue, run):
    source = """kernel void k(image2d_t m, sampler_t s, global float *out) {
        out[get_global_id(0)] = read_imagef(m, s, (int2)(get_global_id(0) + 1, 0)).x; }"""
    arguments = (
        spirkit.Image.from_array(queue, np.float32([[10, 20]])),
        spirkit.Sampler(addressing="none"),
    )
    assert run(source, (2,), *arguments, np.ones(2, np.float32), strategy="buffer")[0].tolist() == [
        20,
        0,
    ]
