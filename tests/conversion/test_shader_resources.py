"""Gathers, atomics on images, arrays of descriptors, and shaders' sub-groups and dot products."""

import numpy as np
import pytest
from support import kernel_text, spirv_as, spirv_val, tool

import spirkit
from spirkit import Format, Image, Sampler
from spirkit.frontends.glsl import compile_glsl

RANDOM = np.random.default_rng(0)
PADDING = {
    "repeat": "wrap",
    "clamp_to_edge": "edge",
    "mirrored_repeat": "symmetric",
    "clamp": "constant",
}


def shader(declarations, body, extensions=""):
    tool("glslangValidator")
    enabled = "".join(f"#extension GL_{each} : require\n" for each in extensions.split())
    main = f"void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"
    return spirkit.Module(compile_glsl(f"#version 450\n{enabled}{declarations}\n{main}"))


FOOTPRINT = np.array([(0, 1), (1, 1), (1, 0), (0, 0)])
GATHERS = {
    "textureGather(image, at[i].xy, 2)": FOOTPRINT,
    "textureGatherOffset(image, at[i].xy, ivec2(-2, 1), 2)": FOOTPRINT + np.array([-2, 1]),
    "textureGatherOffsets(image, at[i].xy, four, 2)": np.array([(0, 0), (3, 0), (0, -2), (1, 1)]),
}


@pytest.mark.parametrize("call", GATHERS)
@pytest.mark.parametrize(("addressing", "kind"), [*zip(PADDING, ["", "", "i", ""], strict=True)])
def test_a_gather_gives_four_texels_unfiltered(run, queue, call, addressing, kind):
    module = shader(
        f"""layout(binding = 0) uniform {kind}sampler2D image;
        layout(binding = 1) buffer Points {{ vec4 at[]; }};
        const ivec2 four[] = {{ivec2(0), ivec2(3, 0), ivec2(0, -2), ivec2(1)}};""",
        f"at[i] = vec4({call});",
    )
    pixels = RANDOM.integers(1, 1000, (7, 11, 4)).astype("i4" if kind else "f4")
    corners = RANDOM.integers(-5, 14, (200, 2))
    points = np.float32(np.tile((corners + RANDOM.uniform(0.6, 1.4, (200, 2))) / (11, 7), 2))
    sampler = Sampler(True, addressing, "linear")
    (got,) = run(module, (200,), Image.from_array(queue, pixels), sampler, points)
    x, y = (corners[:, None] + GATHERS[call] + 20).T
    expected = np.pad(pixels[..., 2], 20, PADDING[addressing])[y, x].T
    np.testing.assert_array_equal(got, expected)


COUNTING = """layout(binding = 0, r32i) uniform iimage2D counts;
    layout(binding = 1) buffer Points { ivec2 at[]; };"""
ATOMICS = """ivec2 p = at[i];
    at[i].x = imageAtomicAdd(counts, p, 1);
    imageAtomicMin(counts, ivec2(p.x, 9), -p.y);"""


@pytest.mark.oclgrind
@pytest.mark.parametrize("strategy", ["auto", "tiled"])
def test_atomics_on_an_image(run, queue, strategy):
    points = RANDOM.integers(-1, (21, 9), (1000, 2), np.int32)
    counts = Image.from_array(queue, np.zeros((10, 20), np.int32))
    (before,) = run(shader(COUNTING, ATOMICS), (1000,), counts, points, strategy=strategy)
    x, y = points[(points[:, 0] >= 0) & (points[:, 0] < 20)].T
    expected = np.zeros((10, 20), int)
    np.add.at(expected, (y[y >= 0], x[y >= 0]), 1)
    assert before[:, 0].sum() == (expected * (expected - 1) // 2).sum()
    np.minimum.at(expected[9], x, -y)
    np.testing.assert_array_equal(counts.get(), expected)


def test_they_need_one_channel_of_32_bits(run, queue):
    image = Image.empty(queue, (2, 2, 4), "i1", format=Format("RGBA", "SIGNED_INT8"))
    with pytest.raises(spirkit.ArgumentError, match="has atomics, so its format is R with"):
        run(shader(COUNTING, ATOMICS), (1,), image, np.zeros(2, np.int32))


@pytest.mark.parametrize("strategy", ["native", "i32-sampler"])
def test_the_drivers_images_have_no_atomics(strategy):
    with pytest.raises(spirkit.UnsupportedError, match="use 'buffer'"):
        spirkit.lower(shader(COUNTING, ATOMICS), strategy=strategy)


ARRAYS = """layout(binding = 0) buffer Rows { float first; float rest[]; } rows[3];
    layout(binding = 1) uniform sampler2D images[2];
    layout(binding = 2, r32f) uniform writeonly image2D results[2];"""


@pytest.mark.parametrize("strategy", ["native", "buffer"])
def test_each_of_an_array_of_descriptors_is_an_argument(run, queue, strategy):
    module = shader(
        ARRAYS,
        """for (int n = 0; n < 3; n++) {
            rows[n].rest[0] = rows[n].rest.length() + textureLod(images[n % 2], vec2(0.25), 0).x;
            imageStore(results[n / 2], ivec2(n % 2, 0), vec4(rows[2 - n].first + rows[1].first)); }""",
    )
    names = [each.name for each in module.kernels["main"]]
    assert names[2:6] == ["rows_2", "images_0", "images_0_sampler", "images_1"]
    assert spirv_val(spirkit.lower(module, strategy=strategy).module) == ""
    rows = [np.full(n + 2, 10**n, np.float32) for n in range(3)]
    images = [Image.from_array(queue, np.float32([[n, n + 1]])) for n in (20, 30, 0, 0)]
    sampled = (images[0], Sampler(True), images[1], Sampler(True))
    rows = run(module, (1,), *rows, *sampled, *images[2:], strategy=strategy)
    assert [each[1] for each in rows] == [21, 32, 23]
    assert [each.get().tolist() for each in images[2:]] == [[[110, 20]], [[11, 1]]]


def test_an_array_of_no_fixed_size_is_refused():
    declared = "layout(binding = 0) buffer Rows { float first; } rows[];"
    module = shader(declared, "rows[i].first = 1;", "EXT_nonuniform_qualifier")
    with pytest.raises(
        spirkit.UnsupportedError, match="'rows' is an array of descriptors that has no"
    ):
        spirkit.lower(module)


@pytest.mark.parametrize("lacks", [[], ["Groups"]])
def test_a_shaders_quads_and_vectors(run, take_away, lacks):
    take_away(*lacks)
    module = shader(
        "layout(local_size_x = 16) in; layout(binding = 0) buffer Data { vec4 x[]; };",
        """if (gl_WorkGroupID.x == 1) x[i] = vec4(subgroupQuadSwapDiagonal(x[i].x),
            subgroupQuadBroadcast(x[i].y, 1), subgroupClusteredAdd(x[i].zw, 4));""",
        "KHR_shader_subgroup_quad KHR_shader_subgroup_clustered",
    )
    quads = RANDOM.integers(0, 99, (8, 4, 4)).astype(np.float32)
    expected = quads.copy()
    expected[4:, :, 0], expected[4:, :, 1] = quads[4:, ::-1, 0], quads[4:, 1:2, 1]
    expected[4:, :, 2:] = quads[4:, :, 2:].sum(1, keepdims=True)
    np.testing.assert_array_equal(run(module, (32,), quads)[0], expected)


@pytest.mark.parametrize("lacks", [[], ["DotProduct"]])
@pytest.mark.parametrize("op", ["SDot", "UDot", "SUDot", "SDotAccSat", "UDotAccSat"])
def test_a_dot_product_of_packed_bytes(run, take_away, op, lacks):
    take_away(*lacks)
    body = f"""%second = OpPtrAccessChain %int_p %data %1_
        %x = OpLoad %int %data
        %y = OpLoad %int %second
        %dot = Op{op} %int %x %y {"%x" * ("Acc" in op)} PackedVectorFormat4x8Bit
        OpStore %data %dot"""
    text = kernel_text(body, capabilities="DotProduct DotProductInput4x8BitPacked")
    text = text.replace("%std =", 'OpExtension "SPV_KHR_integer_dot_product"\n%std =')
    words = np.uint32([0x7FFFFE80, 0x7F0381F0])
    x, y = (
        words[n : n + 1].view("i1" if op[:2] in signs else "u1").astype(int)
        for n, signs in enumerate([("SD", "SU"), ("SD",)])
    )
    expected = min(x @ y + 0x7FFFFE80 * ("Acc" in op), 2 ** (31 + (op[0] == "U")) - 1)
    assert run(spirv_as(text), (1,), words)[0][0] == expected % 2**32


@pytest.mark.parametrize("width", [48, 64])
def test_a_shaders_sub_groups_have_32_members_on_every_device(run, width):
    module = shader(
        f"layout(local_size_x = {width}) in; layout(binding = 0) buffer Data {{ uvec2 x[]; }};",
        "x[i] = uvec2(gl_SubgroupSize, subgroupShuffle(i, 1));",
        "KHR_shader_subgroup_shuffle",
    )
    (out,) = run(module, (width,), np.zeros((width, 2), np.uint32))
    assert out.tolist() == [[32, i // 32 * 32 + 1] for i in range(width)]
