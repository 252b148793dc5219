"""The kernels that transfer texels, against each layout's own `upload` and `download`."""

import struct
import subprocess
import sys
from dataclasses import replace

import layouts
import numpy as np
import pyopencl as cl
import pytest
from layer.plugins import Inverted
from spirkit_acme import Acme
from spirkit_kestrel import Kestrel, KestrelImages
from support import from_device, to_device

import spirkit
from opaque_types import IMAGE_TYPES, Format
from opaque_types.formats import FORMATS
from spirkit.engine.device import Device
from spirkit.engine.movers import GROUP, transfer_code
from spirkit.runtime.device import adapter, driver
from spirkit.runtime.device.description import describe_device
from spirkit.strategies import Strategy, registry
from spirkit.strategies.layouts import transfers

pytestmark = pytest.mark.also_on("pocl3", "pocl7")
SIZES, ORIGIN, REGION = (37, 18, 3), (3, 2, 1), (33, 15, 2)
FILLER = 0xA5
GREY_BYTES = Format("R", "UNORM_INT8")


class MirroredKestrel(KestrelImages):
    """It has hardware calls and an opaque handle, and no place says that it is mirrored."""

    def upload(self, texels, format):
        return super().upload(texels[..., ::-1, :], format)

    def download(self, buffers, sizes, format):
        return super().download(buffers, sizes, format)[..., ::-1, :]

    def fetch(self, image, position, scalar):
        return super().fetch(image, mirrored(image, *position), scalar)

    def store(self, image, position, colour):
        super().store(image, mirrored(image, *position), colour)


def mirrored(image, x, *others):
    return [image.sizes[0] - 1 - x, *others]


def with_images(images, base=Strategy):
    return type("Plugin", (base,), {"images": images})()


STRATEGIES = {
    "inverted": Inverted(),
    "mirrored": with_images(MirroredKestrel(), Kestrel),
    "kestrel": Kestrel(),
    "acme": Acme(),
    "tiled": registry.find("tiled"),
    **{name: with_images(kind()) for name, kind in layouts.RIGHT.items()},
}


def facts(origin, steps, width, offsets):
    return struct.pack("=16Q", *[*origin, *steps, width, *offsets, *[0] * 9][:16])


def transfer(queue, strategy, type, format, to_layout, rows, stored, sizes, origin, region):
    """Moves a region between two lots of bytes, and gives what the target holds afterwards.

    The rows are unaligned and have gaps, and the level starts some way into each buffer.
    """
    skipped = [256 * (number + 1) for number in range(len(stored))]
    stored = [
        np.pad(a, (n, 16), constant_values=FILLER) for a, n in zip(stored, skipped, strict=True)
    ]
    spaced = np.pad(rows, ((0, 0), (0, 1), (1, 2)), constant_values=FILLER)
    plain, *laid = (to_device(queue, each) for each in (spaced, *stored))
    ends = [
        [facts(origin, (*spaced.strides[1::-1], 0), region[0], [1]), plain],
        [facts(origin, sizes, region[0], skipped), *laid],
    ]
    code = transfer_code(describe_device(queue.device), strategy, type, format, to_layout)
    kernel = cl.Kernel(driver.build(queue.context, queue.device, code), code.kernel)
    for index, each in enumerate(ends[not to_layout] + ends[to_layout]):
        (adapter.bytes_setter(kernel) if isinstance(each, bytes) else kernel.set_arg)(index, each)
    size = (-(-region[0] // GROUP) * GROUP, *region[1:])
    cl.enqueue_nd_range_kernel(queue, kernel, size, (GROUP, 1, 1))
    if not to_layout:
        after = from_device(queue, plain, spaced)
        found = after[:, :-1, 1:-2].copy()
        after[:, :-1, 1:-2] = FILLER
        assert (after == FILLER).all()
        return found
    after = [from_device(queue, *pair) for pair in zip(laid, stored, strict=True)]
    assert all((np.r_[a[:n], a[-16:]] == FILLER).all() for a, n in zip(after, skipped, strict=True))
    return [each[count:-16] for each, count in zip(after, skipped, strict=True)]


def check(queue, name, type, format, sizes=SIZES, origin=ORIGIN, region=REGION, texels=None):
    """A region of new texels replaces old ones, in each direction."""
    strategy, type, format = STRATEGIES[name], IMAGE_TYPES[type], Format.parse(format)
    sizes, region = ((*each[: type.axes], 1, 1)[:3] for each in (sizes, region))
    origin = (*origin[: type.axes], 0, 0)[:3]
    random = np.random.default_rng(1)
    old, new = random.integers(0, 256, (2, *sizes[::-1], format.texel_size), np.uint8)
    old, new = (each.view(format.type.dtype) for each in (old, new))
    if texels is not None:
        new = texels
    elif str(format) == "R,FLOAT":  # The plugin's multiplication need not negate a NaN.
        new = random.normal(size=new.shape).astype(np.float32)
    part = tuple(slice(start, start + size) for start, size in zip(origin, region, strict=True))
    mixed = old.copy()
    mixed[part[::-1]] = without_padding(new, format, name)[part[::-1]]

    def stored(texels):
        own_axes = texels.reshape(texels.shape[3 - type.axes :])
        return transfers.uploaded(strategy.images, own_axes, format)

    def rows(texels):
        return texels.view(np.uint8).reshape(*sizes[:0:-1], -1)

    place = sizes, origin, region
    found = transfer(queue, strategy, type, format, True, rows(new), stored(old), *place)
    for ours, theirs in zip(found, stored(mixed), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    found = transfer(queue, strategy, type, format, False, rows(old), stored(new), *place)
    np.testing.assert_array_equal(found, rows(mixed))


def without_padding(texels, format, name):
    """Bits that belong to no channel become zero on their way through `store` or `fetch`."""
    if name not in ("inverted", "mirrored"):
        return texels
    if fields := format.type.fields:
        return texels & sum((1 << bits) - 1 << low for low, bits in fields)
    return np.where([each != "x" for each in format.order.stored], texels, 0)


@pytest.mark.parametrize(
    ("name", "type", "format"),
    [
        ("inverted", "image2d_t", "R,FLOAT"),
        ("inverted", "image3d_t", "RGBA,SIGNED_INT16"),
        ("inverted", "image1d_t", "RGB,FLOAT"),
        ("inverted", "image2d_depth_t", "DEPTH,UNORM_INT16"),
        ("inverted", "image1d_array_t", "RGBx,UNORM_SHORT_555"),
        pytest.param("mirrored", "image2d_t", "R,UNORM_INT8", marks=pytest.mark.oclgrind),
        ("mirrored", "image2d_array_t", "BGRA,UNORM_INT8"),
        ("kestrel", "image2d_t", "R,UNORM_INT8"),
        ("kestrel", "image3d_t", "RGBA,HALF_FLOAT"),
        ("acme", "image2d_array_t", "RGBx,UNORM_INT8"),
        ("tiled", "image1d_array_t", "RGB,SNORM_INT16"),
        ("Bricks", "image3d_t", "RG,FLOAT"),
        ("TilesOfOnePage", "image2d_t", "RGBA,UNSIGNED_INT32"),
        ("UpsideDown", "image3d_t", "R,SIGNED_INT8"),
        ("RefusesWideInUpload", "image2d_t", "Rx,UNORM_INT8"),
    ],
)
def test_a_transfer_gives_what_the_layouts_own_gives(queue, name, type, format):
    check(queue, name, type, format)


IN_CI = ("RG,SNORM_INT8", "R,SNORM_INT16", "R,HALF_FLOAT", "sRGBA,UNORM_INT8")


@pytest.mark.parametrize(
    "format",
    [
        pytest.param(name, marks=() if name in IN_CI else pytest.mark.exhaustive)
        for name in map(str, FORMATS)
        if name != "R,FLOAT"
    ],
)
def test_every_value_of_a_channel_survives_the_hooks(queue, format):
    """All values of 8 and 16 bits are tried, and those of 32 bits with every upper half."""
    parsed, sizes = Format.parse(format), (256, 256, 1)
    size = parsed.type.dtype.itemsize
    numbers = np.arange(1 << 16, dtype=np.uint32) * (0x10001 if size == 4 else 1)
    elements = np.stack([np.roll(numbers, 77 * n) for n in range(parsed.elements)], -1)
    texels = elements.astype(f"u{size}").view(parsed.type.dtype).reshape(1, 256, 256, -1)
    check(queue, "inverted", "image2d_t", format, sizes, (0, 0, 0), sizes, texels)


def test_a_vendors_device_gets_the_calls_the_passes_and_the_options():
    class Vendors(Kestrel):
        images = MirroredKestrel()

        def passes(self, target):
            return {point: [lambda _, at=point: seen.append(at)] for point in ("lowered", "final")}

        def build_options(self, target):
            return ["-kestrel-textures"]

    seen, image = [], IMAGE_TYPES["image2d_t"]
    theirs = Device(target=spirkit.Target(vendor="Kestrel"))
    code = transfer_code(theirs, Vendors(), image, GREY_BYTES, to_layout=True)
    assert "kestrel_store(" in code.content
    assert "-kestrel-textures" in code.options
    assert seen == ["lowered", "final"]
    code = transfer_code(replace(theirs, il_version=(1, 0)), Vendors(), image, GREY_BYTES, False)
    assert '"kestrel_load" Import' in str(spirkit.Module(code.content))
    other = Device(target=spirkit.Target(vendor="NVIDIA"))
    assert "kestrel_store" not in transfer_code(other, Vendors(), image, GREY_BYTES, True).content


@pytest.mark.parametrize(
    ("strategy", "said"),
    [
        (STRATEGIES["RefusesThreeElements"], "a power of two"),
        (registry.find("i32-sampler"), "keeps no image in buffers"),
    ],
)
def test_what_a_strategy_cannot_hold_is_refused(strategy, said):
    device, format = Device(target=spirkit.Target()), Format("RGB", "FLOAT")
    with pytest.raises(spirkit.UnsupportedError, match=said):
        transfer_code(device, strategy, IMAGE_TYPES["image2d_t"], format, True)


def test_movers_need_no_pyopencl():
    script = "import sys, spirkit.engine.movers; assert 'pyopencl' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
