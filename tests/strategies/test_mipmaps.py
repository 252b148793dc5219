"""Mipmaps from each front end. The kit holds their arithmetic against the reference."""

import json

import numpy as np
import pytest
from support import BOTH_PRODUCERS, produce, produce_with_care, tool

import spirkit
from opaque_types import reference
from spirkit import Image, Sampler
from spirkit.frontends.glsl import compile_glsl

PRAGMAS = """#pragma OPENCL EXTENSION cl_khr_mipmap_image : enable
#pragma OPENCL EXTENSION cl_khr_mipmap_image_writes : enable
"""
READ = f"""{PRAGMAS}kernel void k(read_only image2d_t image, sampler_t s, global float *x) {{
    size_t i = get_global_id(0);
    x[i] = read_imagef(image, s, (float2)(0.5f), x[i]).x; }}"""
LEVELS = [np.full((max(4 >> n, 1), 8 >> n), 10 * n + 10, np.float32) for n in range(4)]
LODS = np.float32([-1, 0, 0.5, 0.75, 2, 2.25, 9])
BLENDED = [10, 10, 15, 17.5, 30, 32.5, 40]
BLENDING = Sampler(True, mip_filter="linear")
BY_SAMPLER = {
    Sampler(True): [10, 10, 10, 20, 30, 30, 40],
    BLENDING: BLENDED,
    Sampler(True, mip_filter="linear", lod_min=0.5, lod_max=2): [15, 15, 15, 17.5, 30, 30, 30],
}


@pytest.fixture
def mipmap(queue):
    return Image.from_levels(queue, LEVELS)


@pytest.mark.parametrize("sampler", BY_SAMPLER, ids=str)
def test_the_reference_follows_the_specification(sampler):
    levels, format = [each[..., None] for each in LEVELS], spirkit.Format("R", "FLOAT")
    colours = reference.sample_levels(levels, format, sampler, np.full((7, 2), 0.5), LODS)
    assert colours[:, 0].tolist() == BY_SAMPLER[sampler]


@pytest.mark.parametrize("sampler", BY_SAMPLER, ids=str)
def test_a_read_by_level(run, mipmap, sampler):
    (read,) = run(READ, (7,), mipmap, sampler, LODS)
    assert read.tolist() == BY_SAMPLER[sampler]


def test_a_run_time_level_from_a_file(run, mipmap, route):
    module = produce(READ, "clang19-O2", "-cl-std=CL2.0")
    (read,) = run(module, (7,), mipmap, BLENDING, LODS, route=route)
    assert read.tolist() == BLENDED


@pytest.mark.parametrize("strategy", ["native", "i32-sampler", "buffer"])
def test_an_image_of_one_level_needs_no_mipmaps(run, queue, strategy):
    image = Image.from_array(queue, LEVELS[0])
    (read,) = run(READ, (7,), image, BLENDING, LODS, strategy=strategy)
    assert read.tolist() == [10] * 7


@pytest.mark.parametrize("strategy", ["native", "i32-sampler"])
def test_the_drivers_images_refuse_a_mipmap(run, mipmap, strategy):
    with pytest.raises(spirkit.UnsupportedError, match="mipmap"):
        run(READ, (7,), mipmap, BLENDING, LODS, strategy=strategy)


@pytest.mark.parametrize("producer", BOTH_PRODUCERS)
def test_gradients_and_queries(run, mipmap, producer):
    source = f"""{PRAGMAS}kernel void k(read_only image2d_t image, sampler_t s, global float *x) {{
        x[0] = read_imagef(image, s, (float2)(0.5f), (float2)(0.25f, 0), (float2)(0, 0.25f)).x;
        x[1] = read_imagef(image, s, (float2)(0.5f), (float2)(0), (float2)(0, 1)).x;
        x[2] = get_image_num_mip_levels(image); }}"""
    module = produce_with_care(source, producer, "-cl-std=CL2.0")
    (read,) = run(module, (1,), mipmap, BLENDING, np.zeros(3, np.float32))
    np.testing.assert_allclose(read, [20, 30, 4], 1e-6)


def test_a_write_reaches_its_level_and_no_other(run, mipmap):
    source = f"""{PRAGMAS}kernel void k(write_only image2d_t image, int level) {{
        write_imagef(image, (int2)(1, 0), 0, (float4)(1));
        write_imagef(image, (int2)(1, 0), level, (float4)(2));
        write_imagef(image, (int2)(1, 0), level + 1, (float4)(3));
        write_imagef(image, (int2)(0), level + 2, (float4)(4));
        write_imagef(image, (int2)(0), -level, (float4)(5)); }}"""
    run(source, (1,), mipmap, 2)
    expected = [each.copy() for each in LEVELS]
    expected[0][0, 1], expected[2][0, 1] = 1, 2
    assert [mipmap.get(level=n).tolist() for n in range(4)] == [e.tolist() for e in expected]


def shader(body):
    tool("glslangValidator")
    return spirkit.Module(
        compile_glsl(f"""#version 450
        layout(binding = 0) uniform sampler2D image;
        layout(binding = 1) buffer Data {{ float x[]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x; x[i] = {body}; }}""")
    )


@pytest.mark.parametrize(
    ("body", "given", "expected"),
    [
        ("textureLod(image, vec2(0.5), x[i]).x", LODS, BLENDED),
        ("textureGrad(image, vec2(0.5), vec2(x[i], 0), vec2(0)).x", [0.125, 0.5], [10, 30]),
        ("texelFetch(image, ivec2(1, 0), int(x[i])).x", [0, 2, 3], [10, 30, 0]),
        ("textureSize(image, int(x[i])).x * 10 + textureQueryLevels(image)", [0, 2], [84, 24]),
    ],
)
def test_a_shaders_levels(run, mipmap, body, given, expected):
    (read,) = run(shader(body), (len(given),), mipmap, BLENDING, np.float32(given))
    np.testing.assert_allclose(read, expected, 1e-6)


def test_an_offset_in_a_mipmap_is_refused(run, mipmap):
    module = shader("textureLodOffset(image, vec2(0.5), x[i], ivec2(1)).x")
    with pytest.raises(spirkit.UnsupportedError, match="a mipmap with an offset"):
        run(module, (7,), mipmap, BLENDING, LODS)


def test_a_shaders_plan_stays_version_1_unless_a_mipmap_is_named():
    module = shader("textureLod(image, vec2(0.5), x[i]).x")
    plans = (spirkit.lower(module, strategy="buffer", mipmaps=m).plan_json() for m in (None, [0]))
    assert [json.loads(each)["version"] for each in plans] == [1, 3]


def test_the_levels_of_an_image_outlast_a_change_of_layout(run, mipmap):
    mipmap.fill(7, np.s_[:, 1:], level=2)
    for strategy in ("tiled", "buffer"):
        run(READ, (7,), mipmap, BLENDING, LODS, strategy=strategy)
    mipmap.set(np.float32([[5]]), level=3)
    copy = mipmap.copy()
    assert [copy.get(level=n)[0].tolist() for n in (1, 2, 3)] == [[20] * 4, [30, 7], [5]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda q: Image.empty(q, (4, 8), "f4", levels=5), "has 1 to 4 levels, not 5"),
        (lambda q: Image.from_levels(q, LEVELS[::2]), r"level 1 is float32 shaped \(2, 4\)"),
        (lambda q: Image.from_levels(q, LEVELS[0]), "a list of one or more arrays"),
        (lambda q: Image.from_levels(q, LEVELS).get(level=-1), "the levels 0 to 3, not -1"),
        (lambda q: Sampler(lod_min=2, lod_max=1), "rising numbers"),
        (lambda q: Sampler.parse("mip_linear,mip_nearest"), "at most one of each kind"),
    ],
)
def test_what_is_no_mipmap_is_refused(queue, make, message):
    with pytest.raises(spirkit.Error, match=message):
        make(queue)


@pytest.mark.parametrize("sampler", BY_SAMPLER, ids=str)
def test_a_sampler_reads_what_it_prints(sampler):
    assert Sampler.parse(str(sampler)) == sampler
