"""A kernel gives the same texels on images with gaps, and leaves the gaps alone."""

import struct
from dataclasses import replace
from functools import cache

import numpy as np
import pyopencl as cl
import pytest
from spirkit_acme import Acme
from support import from_device, need_clang, to_device

import spirkit
from opaque_types import IMAGE_TYPES, Format
from spirkit.engine.build import Build
from spirkit.engine.device import Device
from spirkit.engine.settings import Settings
from spirkit.engine.source import Recipe
from spirkit.frontends.clang.dialect import Dialect
from spirkit.plan.key import VariantKey
from spirkit.plan.plan import Field, GlobalOffset, GlobalSize, Texels
from spirkit.plan.schedule import Scale
from spirkit.runtime.device import adapter, driver
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.launching.geometry import Geometry, Groups, for_device
from spirkit.strategies import BufferImages, Strategy, registry
from spirkit.strategies.strategy import takes_pitches

pytestmark = pytest.mark.also_on("pocl3", "pocl7")
CPU = Device(target=spirkit.Target(vendor="Intel", is_cpu=True), il_version=(1, 4))
SIZES, FILLER = (83, 10, 3), 0xFF
LARGE = Scale.MANY_ROWS | Scale.BEYOND_THE_CACHE
SOURCE = """
constant sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant sampler_t linear = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
kernel void stencil(TYPE src, write_only TYPE dst) {{
    int{n} p = {position};
    write_imagef(dst, p, max(read_imagef(src, nearest, p - 1), read_imagef(src, nearest, p + 1)));
}}
kernel void zoom(TYPE src, write_only TYPE dst) {{
    int{n} p = {position};
    write_imagef(dst, p, read_imagef(src, linear, convert_float{n}(p) * 1.25f));
}}
kernel void skew(TYPE src, write_only TYPE dst) {{
    int{n} p = {position}, q = p;
    q.y += p.x / 8;
    write_imagef(dst, p + 1, read_imagef(src, linear, convert_float{n}(q) * 1.25f));
}}"""
LEVELS = """
#pragma OPENCL EXTENSION cl_khr_mipmap_image : enable
constant sampler_t nearest = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE;
kernel void k(image2d_t src, write_only image2d_t dst) {
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    float2 at = (convert_float2(p) + 0.5f) / convert_float2(get_image_dim(dst));
    write_imagef(dst, p, read_imagef(src, nearest, at, 1.0f));
}"""


class Narrow(Strategy):
    images = BufferImages()

    def lanes(self, target):
        return 1


@cache
def module_of(source, *options):
    need_clang()
    return spirkit.load(Recipe(source, options, Dialect()).compile().binary)


def module_for(type):
    ids = "get_global_id(0), get_global_id(1)"
    if IMAGE_TYPES[type].axes == 2:
        source = SOURCE.format(n=2, position=f"(int2)({ids})")
    else:
        source = SOURCE.format(n=4, position=f"(int4)({ids}, get_global_id(2), 0)")
    extension = "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n"
    return module_of(extension + source.replace("TYPE", type))


class Stored:
    """Texels with gaps of NaNs or of full brightness, in a buffer that ends with the last texel."""

    def __init__(self, queue, type, format, texels, gaps):
        *slices, rows, width, size = texels.shape
        row_length, slice_rows = width + gaps[0], rows + gaps[1] * len(slices)
        steps = (slice_rows * row_length * size, row_length * size, size, 1)[-texels.ndim :]
        self.bytes = np.full(1 + np.dot(np.subtract(texels.shape, 1), steps), FILLER, np.uint8)
        self.texels = np.ndarray(texels.shape, np.uint8, self.bytes, strides=steps)
        self.texels[:] = texels
        self.buffer = to_device(queue, self.bytes)
        self.fields = dict(zip(IMAGE_TYPES[type].extents, texels.shape[-2::-1], strict=True))
        self.fields |= {"row_length": row_length, "slice_rows": slice_rows}
        self.fields["format"] = format.packed

    def read(self, queue):
        """The texels, after a look at the gaps."""
        self.bytes[:] = from_device(queue, self.buffer, self.bytes)
        found = self.texels.copy()
        self.texels[:] = FILLER
        assert (self.bytes == FILLER).all()
        return found


def launch(queue, module, kernel, strategy, key, size, *images):
    """Follows the plan as a native host would, and returns it."""
    device = describe_device(queue.device)
    build = Build(module, [device], strategy, Settings())
    code, plan, *_ = build.compile(kernel, device, strategy, key)
    built = cl.Kernel(driver.build(queue.context, queue.device, code), code.kernel)
    set_bytes = adapter.bytes_setter(built)
    for index, argument in enumerate(plan.device_arguments):
        match argument:
            case Texels(source):
                built.set_arg(index, images[source].buffer)
            case Field(source, name):
                set_bytes(index, struct.pack("=I", images[source].fields[name]))
            case GlobalSize():
                set_bytes(index, struct.pack("=4Q", *(*size, 1, 1)[:4]))
            case GlobalOffset():
                set_bytes(index, bytes(32))
    groups = Groups(64, (64,) * 3, None, None, 0)
    on_device = for_device(Geometry(size, None, None), plan.launch, groups)
    cl.enqueue_nd_range_kernel(queue, built, *on_device)
    return plan


def random_texels(sizes, format):
    numbers = np.random.default_rng(2).integers(0, 200, (*sizes[::-1], format.elements))
    return numbers.astype(format.type.dtype).view(np.uint8)


@pytest.mark.oclgrind
@pytest.mark.parametrize(
    ("type", "kernel", "format", "scale", "padded"),
    [
        ("image2d_t", "stencil", "RGBA,FLOAT", LARGE, (0, 1)),
        ("image2d_t", "stencil", "R,UNORM_INT8", Scale.SHORT_ROWS, (0, 1)),
        ("image2d_t", "zoom", "RGBA,UNORM_INT8", Scale.PLAIN, (0,)),
        ("image2d_t", "skew", "R,UNORM_INT8", Scale.PLAIN, (0, 1)),
        ("image3d_t", "stencil", "R,FLOAT", Scale.PLAIN, (0, 1)),
        ("image1d_array_t", "stencil", "RG,UNORM_INT16", Scale.PLAIN, (1,)),
        ("image2d_array_t", "stencil", "RGBA,UNORM_INT8", Scale.MANY_ROWS, (0, 1)),
        ("image2d_t", "zoom", "RGB,FLOAT", None, (0, 1)),
        ("image3d_t", "skew", "R,FLOAT", None, (0,)),
        ("image1d_array_t", "stencil", "R,UNORM_INT8", None, (0, 1)),
        ("image2d_array_t", "stencil", "R,FLOAT", "unspecialised", (0, 1)),
    ],
)
def test_gaps_change_no_texel_and_keep_their_bytes(queue, type, kernel, format, scale, padded):
    """A case with no scale stays narrow."""
    format, sizes = Format.parse(format), SIZES[: IMAGE_TYPES[type].axes]
    key, strategy = VariantKey(), Narrow()
    if scale != "unspecialised":
        key = VariantKey(bound=((0, format), (1, format)), small_images=True, apart=(0, 1))
    if isinstance(scale, Scale):
        key, strategy = replace(key, scale=scale), registry.find("buffer")
    texels, results = random_texels(sizes, format), []
    for given in ((), padded):
        gaps = [(5 - 2 * n, 1 + n) if n in given else (0, 0) for n in (0, 1)]
        src, dst = (Stored(queue, type, format, texels, each) for each in gaps)
        variant = module_for(type), kernel, strategy, replace(key, padded=given)
        plan = launch(queue, *variant, sizes, src, dst)
        assert plan.launch.lanes == strategy.lanes(spirkit.device_target(queue.device))
        results.append(dst.read(queue))
    assert (results[0] != texels).any()
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("is_mipmap", [False, True])
def test_a_kernel_that_reads_levels_takes_padded_images(queue, is_mipmap):
    format, sizes = Format("R", "FLOAT"), (8, 4)
    texels = random_texels(sizes, format)
    if is_mipmap:
        second = random_texels((4, 2), format)
        src = Stored(queue, "image2d_t", format, texels, (0, 0))
        src.buffer = to_device(queue, np.concatenate([texels, second], axis=None))
        src.fields["levels"], wanted = 2, second.repeat(2, 0).repeat(2, 1)
        key = VariantKey(mipmaps=(0,), padded=(1,))
    else:
        src, wanted = Stored(queue, "image2d_t", format, texels, (3, 0)), texels
        key = VariantKey(mipmaps=(), padded=(0, 1))
    dst = Stored(queue, "image2d_t", format, texels * 0, (1, 0))
    launch(queue, module_of(LEVELS, "-cl-std=CL2.0"), "k", Narrow(), key, sizes, src, dst)
    np.testing.assert_array_equal(dst.read(queue), wanted)


def plan_of(module, kernel, strategy, **facts):
    return Build(module, [CPU], strategy).compile(kernel, CPU, strategy, VariantKey(**facts)).plan


@pytest.mark.parametrize(
    ("type", "added"),
    [("image1d_array_t", ["row_length"]), ("image3d_t", ["row_length", "slice_rows"])],
)
def test_only_a_padded_image_brings_pitches(type, added):
    tight, padded = (plan_of(module_for(type), "zoom", Narrow(), padded=p) for p in ((), (1,)))
    assert padded.device_arguments == tight.adding(*(Field(1, n) for n in added)).device_arguments
    assert "padded" in padded.selected_by


def test_a_mipmap_cannot_be_padded():
    with pytest.raises(spirkit.ArgumentError, match="'src' cannot be padded"):
        plan_of(module_of(LEVELS, "-cl-std=CL2.0"), "k", Narrow(), mipmaps=(0,), padded=(0,))


def with_own(**members):
    return type("Plugin", (Strategy,), {"images": type("Own", (BufferImages,), members)()})()


class WithPattern(Narrow):
    def patterns(self):
        return {"ImageRead": lambda b, instruction, operands: None}


@pytest.mark.parametrize(
    "strategy",
    [
        *map(registry.find, ("native", "i32-sampler", "tiled")),
        Acme(),
        WithPattern(),
        with_own(descriptor=("width", "height")),
        *(with_own(**{hook: lambda *_: None}) for hook in ("fetch", "store", "sample", "level")),
    ],
)
def test_a_strategy_with_addresses_of_its_own_takes_no_pitches(strategy):
    assert takes_pitches(Narrow())
    assert not takes_pitches(strategy)
    with pytest.raises(spirkit.UnsupportedError, match="takes no image with padded rows"):
        plan_of(module_for("image2d_t"), "zoom", strategy, padded=(0,))
