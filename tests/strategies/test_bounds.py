"""Software strategies stay inside the image, whatever the coordinates."""

import numpy as np
import pytest
from support import from_device, launch, to_device

import spirkit
from opaque_types import IMAGE_TYPES, SAMPLERS, Format
from spirkit.ir import ModuleBuilder, f32, i32, opaque, pointer, vector

FLOATS = [
    np.nan,
    np.inf,
    -np.inf,
    3e38,
    -3e38,
    2.0**31,
    -(2.0**31),
    2.0**32,
    -1e-30,
    -0.5,
    0,
    1,
    4.999,
    5,
    9.5,
]
INTEGERS = [-(2**31), 2**31 - 1, 2**30, 65536, -1, -2, 0, 1, 2, 3, 5, 9]
TYPES = ["image1d_t", "image1d_array_t", "image2d_t", "image2d_array_t", "image3d_t"]
SIZES = (9, 5, 3)
COUNT = 96
GUARD = 1 << 16


def wild(name):
    module, axes = ModuleBuilder(), IMAGE_TYPES[name].axes
    images = {
        "src": opaque(name),
        "sampler": opaque("sampler_t"),
        "dst": opaque(name, "write_only"),
    }
    arrays = {
        "points": pointer(vector(f32, 4)),
        "places": pointer(vector(i32, 4)),
        "out": pointer(f32),
    }
    with module.kernel("k", **images, **arrays) as (b, src, sampler, dst, points, places, out):
        i = b.global_id(0)
        point, place = (
            each[i] if axes == 3 else b.vector(*list(each[i])[:axes]) for each in (points, places)
        )
        colours = (
            b.read_image(src, point, sampler),
            b.read_image(src, place, sampler),
            b.read_image(src, place),
        )
        out[i] = sum(colour[0] for colour in colours)
        b.write_image(dst, place, b.constant(vector(f32, 4), 7))
    return spirkit.Module(module.finish())


def coordinates(seed):
    random = np.random.default_rng(seed)
    return random.choice(np.float32(FLOATS), (COUNT, 4)), random.choice(
        np.int32(INTEGERS), (COUNT, 4)
    )


def written(places, sizes):
    expected = np.zeros(sizes[::-1], np.float32)
    inside = places[:, : len(sizes)][
        ((places[:, : len(sizes)] >= 0) & (places[:, : len(sizes)] < sizes)).all(axis=1)
    ]
    expected[tuple(inside.T[::-1])] = 7
    return expected


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("strategy", ["buffer", "tiled"])
def test_guard_regions_are_never_read_or_written(context, queue, strategy, name):
    """The lowered kernel runs as a C host would run it, on buffers in the middle of NaNs."""
    sizes, format = SIZES[: IMAGE_TYPES[name].axes], Format("R", "FLOAT")
    lowered = spirkit.lower(wild(name), strategy=strategy, bindings={"src": format, "dst": format})
    kernel, capacity = (
        spirkit.Program(context, lowered.module).build().k,
        lowered.strategy.images.capacity(sizes),
    )
    for seed, sampler in enumerate(SAMPLERS):
        memory = np.full((2, 2 * GUARD), np.nan, np.float32)
        memory[:, GUARD : GUARD + capacity] = [[1], [0]]
        wholes = [to_device(queue, row) for row in memory]
        src, dst = (whole.get_sub_region(4 * GUARD, 4 * capacity) for whole in wholes)
        points, places = coordinates(seed)
        *_, out = launch(
            kernel,
            queue,
            (COUNT,),
            src,
            *sizes,
            sampler.packed,
            dst,
            *sizes,
            points,
            places,
            np.zeros(COUNT, np.float32),
        )
        after = from_device(queue, wholes[1], memory[1])
        assert ((out >= 1) & (out <= 3.00001)).all(), sampler
        assert np.isnan(after).sum() == 2 * GUARD - capacity
        assert np.nansum(after) == written(places, sizes).sum()


@pytest.mark.oclgrind
@pytest.mark.parametrize("name", ["image2d_t", "image3d_t"])
@pytest.mark.parametrize("strategy", ["buffer", "tiled", "i32-sampler"])
def test_specialised_kernels_drop_writes_outside(context, queue, strategy, name):
    sizes = SIZES[: IMAGE_TYPES[name].axes]
    kernel = (
        spirkit.Program(context, wild(name), strategy)
        .build("-cl-fast-relaxed-math" * (name == "image3d_t"))
        .k
    )
    for seed, state in enumerate(["none,linear", "normalized,repeat,linear"]):
        src = spirkit.Image.from_array(queue, np.ones(sizes[::-1], np.float32), name)
        dst = spirkit.Image.empty(queue, sizes[::-1], np.float32, name)
        points, places = coordinates(seed)
        launch(
            kernel,
            queue,
            (COUNT,),
            src,
            spirkit.Sampler.parse(state),
            dst,
            points,
            places,
            np.zeros(COUNT, np.float32),
        )
        np.testing.assert_array_equal(dst.get(), written(places, sizes))
