"""Vulkan compute shaders, from glslang, MLIR and the builder."""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, from_device, run_tool, spirv_val, to_device, tool, unavailable

import spirkit
from opaque_types import IMAGE_TYPES, reference
from spirkit.ir import (
    ModuleBuilder,
    ShaderBuilder,
    element_pointer,
    f32,
    i32,
    load_packed,
    pointer,
    store_packed,
)

SHADERS = ROOT / "tests/shaders"
RANDOM = np.random.default_rng(0)
REPEATING = spirkit.Sampler(True, "repeat", "linear")


def floats(*shape, kind="buffer"):
    return kind, RANDOM.uniform(-1, 1, shape).astype(np.float32)


def integers(*shape, reach=1000):
    return "buffer", RANDOM.integers(-reach, reach, shape, np.int32)


def push(*words, dtype=np.float32):
    return "push", np.array(words, dtype)


# The global size, the resources with the push constants as std430 has them, and those as arguments.
CASES = {
    "saxpy": ((100,), [floats(90), floats(100), push(1.5)], [1.5]),
    "reduction": ((256,), [floats(256), floats(4)], []),
    "prefix_sum": ((128,), [integers(128)], []),
    "matrix_product": (
        (16, 16),
        [floats(256), floats(256), floats(256), push(16, dtype=np.uint32)],
        [16],
    ),
    "histogram": ((128,), [integers(128), ("buffer", np.zeros(18, np.int32))], []),
    "particles": (
        (32,),
        [floats(32, 12), floats(16, kind="uniform"), push(0.1, 0, 0, 0, 1, 2, 3, 0)],
        [0.1, (1, 2, 3)],
    ),
    "skinning": ((16,), [floats(48, kind="uniform"), floats(16, 4), floats(16, 12)], []),
    "bitonic_sort": ((128,), [integers(128)], []),
    "hashing": ((64,), [integers(64, 4, reach=2**31)], []),
    "mandelbrot": ((24, 16), [("image", np.zeros((13, 21, 1), np.uint32))], []),
    "sobel": ((40, 11), [floats(11, 37, 4, kind="image"), floats(11, 37, 1, kind="image")], []),
    "resample": ((32, 16), [floats(8, 8, 4, kind="texture"), floats(16, 32, 4, kind="image")], []),
    "tone_map": (
        (9, 9),
        [floats(9, 9, 4, kind="image"), push(1, 0.5, 0.25, 1, 0.1, 0.8, 2)],
        [[[1, 0.5], [0.25, 1]], [0.1, 0.8, 2]],
    ),
    "life": ((16, 16), [integers(256), integers(256)], []),
    "n_body": ((32,), [floats(32, 4), floats(32, 4)], []),
}


@cache
def compiled(source, environment="vulkan1.0", stage="comp"):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "shader.spv")
        flags = "--stdin", "-S", stage, "--target-env", environment, "-o", output
        done = run_tool("glslangValidator", *flags, input=source.encode())
        assert done.returncode == 0, done.stdout.decode()
        return spirkit.load(output)


def shader(name, environment="vulkan1.0"):
    return compiled((SHADERS / f"{name}.comp").read_text(), environment)


@cache
def on_mesa():
    jobs = [((SHADERS / f"{name}.comp").read_text(), *case[:2]) for name, case in CASES.items()]
    software = os.environ | {"LIBGL_ALWAYS_SOFTWARE": "1", "EGL_PLATFORM": "surfaceless"}
    command = [sys.executable, ROOT / "tests/mesa.py"]
    done = subprocess.run(
        command, input=pickle.dumps(jobs), env=software, capture_output=True, check=False
    )
    if done.returncode:
        unavailable(f"Mesa's OpenGL over EGL: {done.stderr.decode()[-900:]}")
    return dict(zip(CASES, pickle.loads(done.stdout), strict=True))


def assert_matches_mesa(queue, name, environment, strategy):
    size, resources, constants = CASES[name]
    resources = [each for each in resources if each[0] != "push"]
    made = [
        spirkit.Image.from_array(queue, a) if kind in ("image", "texture") else to_device(queue, a)
        for kind, a in resources
    ]
    arguments = [
        each
        for (kind, _), value in zip(resources, made, strict=True)
        for each in [value, *[REPEATING] * (kind == "texture")]
    ]
    program = spirkit.Program(queue.context, shader(name, environment), strategy).build()
    program.main(queue, size, None, *arguments, *constants)
    for value, expected in zip(made, on_mesa()[name], strict=False):
        got = (
            value.get() if isinstance(value, spirkit.Image) else from_device(queue, value, expected)
        )
        np.testing.assert_allclose(
            got, expected, rtol=1e-5 * (expected.dtype.kind == "f"), atol=1e-5
        )


@pytest.mark.parametrize("environment", ["vulkan1.0", "vulkan1.2"])
@pytest.mark.parametrize("name", CASES)
@pytest.mark.once
def test_shaders_match_mesa(queue, name, environment):
    assert_matches_mesa(queue, name, environment, "auto")


@pytest.mark.parametrize("strategy", ["native", "tiled", "i32-sampler"])
@pytest.mark.parametrize("name", ["sobel", "resample", "tone_map"])
def test_image_shaders_under_the_other_strategies(queue, name, strategy):
    assert_matches_mesa(queue, name, "vulkan1.2", strategy)


@pytest.mark.parametrize("environment", ["vulkan1.0", "vulkan1.2"])
@pytest.mark.parametrize("name", [*CASES, "separate_sampler"])
def test_shaders_verify_and_lower_to_valid_kernels(name, environment):
    spirkit.verify(shader(name, environment), strict=True)
    for strategy in ("native", "buffer"):
        lowered = spirkit.lower(
            shader(name, environment), strategy=strategy, target=spirkit.Target((1, 2))
        ).module
        assert spirv_val(lowered, "--target-env", "opencl2.2") == ""


@pytest.mark.parametrize("environment", ["vulkan1.0", "vulkan1.2"])
def test_separate_samplers_and_scalar_layout(run, queue, environment):
    """OpenGL has neither, so this one is held against NumPy."""
    texels, points = floats(3, 4, 5, 4)[1], floats(6, 3)[1]
    volume = spirkit.Image.from_array(queue, texels, "image3d_t")
    (got,) = run(shader("separate_sampler", environment), (6,), REPEATING, volume, points)
    expected = reference.sample(texels, volume.format, REPEATING, points, IMAGE_TYPES["image3d_t"])
    np.testing.assert_allclose(got, expected[:, :3] + 6, atol=1e-5)


def test_arguments_are_the_resources_in_order_and_then_the_push_constants():
    assert str(shader("saxpy").kernels["main"]) == "main(global float* X, global float* Y, float a)"
    assert [str(each) for each in shader("resample").kernels["main"]] == [
        "read_only image2d_t source",
        "sampler_t source_sampler",
        "write_only image2d_t result",
    ]


def test_the_local_size_can_be_a_specialization_constant(run):
    module = compiled("""#version 450
        layout(local_size_x_id = 3) in;
        layout(binding = 0) buffer Out { uint result[]; };
        shared uint ids[gl_WorkGroupSize.x];
        void main() { uint i = gl_LocalInvocationIndex; ids[i] = gl_GlobalInvocationID.x; barrier();
            result[gl_GlobalInvocationID.x] = ids[gl_WorkGroupSize.x - 1 - i]; }""")
    assert run(module, (6,), np.zeros(6, np.int32), constants={3: 3})[0].tolist() == [
        2,
        1,
        0,
        5,
        4,
        3,
    ]


def test_a_graphics_stage_is_printed_and_refused_by_name(context):
    module = compiled(
        "#version 450\nlayout(location = 0) out vec4 c; void main() { c = gl_FragCoord; }",
        stage="frag",
    )
    assert "OpEntryPoint Fragment" in str(module)
    assert spirkit.verify(module) is None
    with pytest.raises(spirkit.UnsupportedError, match="'main' is a Fragment shader"):
        spirkit.Program(context, module).build()


def from_mlir(name, *passes):
    text = (SHADERS / name).read_bytes()
    if passes:
        text = subprocess.run(
            [tool("mlir-opt-22"), *passes], input=text, capture_output=True, check=True
        ).stdout
        text = text[text.index(b"  spirv.module") : text.index(b"  gpu.module")]
    done = run_tool("mlir-translate-22", "--no-implicit-module", "--serialize-spirv", input=text)
    assert done.returncode == 0, done.stderr.decode()
    return spirkit.load(done.stdout)


def test_an_mlir_kernel_with_a_glsl_operation(run):
    assert run(from_mlir("ldexp.mlir"), (1,), np.array([1.5], np.float32), 3) == [12]


def test_an_mlir_shader_from_the_gpu_dialect(run):
    module = from_mlir(
        "gpu.mlir", "--convert-gpu-to-spirv", "--spirv-lower-abi-attrs", "--spirv-update-vce"
    )
    x = np.arange(8, dtype=np.float32)
    np.testing.assert_allclose(run(module, (8,), x, x * 0)[1], x * x + x, rtol=1e-6)


def transpose_and_count(b, source, target, nibbles, rows):
    x, y = b.global_id(0), b.global_id(1)
    element_pointer(target, [x, y], [rows, 1], offset=1).store(
        element_pointer(source, [y, x], [3, 1]).load()
    )
    position = y * 3 + x
    store_packed(nibbles, position, 4, load_packed(nibbles, position, 4, signed=True) * 2)


@pytest.mark.parametrize("index_bits", [32, 64])
@pytest.mark.parametrize("is_shader", [True, False])
def test_the_addressing_helpers(run, is_shader, index_bits):
    types = {"source": f32, "target": f32, "nibbles": i32}
    if is_shader:
        module = ShaderBuilder(index_bits, rows=i32)
        with module.main((3, 1, 1)) as b:
            buffers = [b(module.storage_buffer(*each)) for each in types.items()]
            transpose_and_count(b, *buffers, module.push_constant(b, "rows"))
    else:
        module = ModuleBuilder(index_bits=index_bits)
        with module.kernel(
            "k", **{name: pointer(type) for name, type in types.items()}, rows=i32
        ) as values:
            transpose_and_count(*values)
    built, source = spirkit.Module(module.finish()), np.arange(6, dtype=np.float32)
    assert spirv_val(built, "--target-env", "vulkan1.1" if is_shader else "opencl2.2") == ""
    _, target, nibbles = run(
        built, (3, 2), source, np.zeros(7, np.float32), np.array([0x77FE3210], np.int32), 2
    )
    assert target.tolist() == [0, 0, 3, 1, 4, 2, 5]
    assert nibbles == 0x77EC6420
