"""Images on the host: what they accept, how they move between storages, and what they wait for."""

import re
import sys
import threading
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from PIL import Image as Pillow
from support import produce

import spirkit
from opaque_types import Format
from spirkit import Image
from spirkit.runtime.images.storage import BufferStorage, DriverStorage
from spirkit.runtime.launching import choice
from spirkit.runtime.launching.variant import Binder

pytestmark = pytest.mark.also_on("pocl3", "rusticl")

SOURCE = """
#define P (int2)(get_global_id(0), get_global_id(1))
kernel void add(read_only image2d_t src, write_only image2d_t dst, float amount) {
    write_imagef(dst, P, read_imagef(src, P) + amount); }
kernel void successor(read_only image2d_t src, write_only image2d_t dst) {
    write_imageui(dst, P, read_imageui(src, P) + 1); }
kernel void mirror(read_only image2d_t src, write_only image2d_t dst) {
    write_imageui(dst, P, read_imageui(src, get_image_dim(src) - 1 - P)); }
"""
STRATEGIES = ("buffer", "native", "tiled", "i32-sampler")


@pytest.fixture(scope="module")
def programs(context):
    return {
        name: spirkit.Program(context, produce(SOURCE), name).build()
        for name in ("auto", *STRATEGIES)
    }


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize(
    "array",
    [
        ramp(5, 7),
        ramp(5, 7, 1),
        ramp(5, 7, 3),
        ramp(4, 7, 5).T,
        ramp(9, 9, 4)[::-2, 1::3],
        ramp(5, 7).astype(">f4"),
    ],
    ids=["plain", "one channel", "three channels", "transposed", "strided", "big-endian"],
)
def test_an_array_comes_back_as_it_went_in(programs, queue, array):
    src, dst = Image.from_array(queue, array), Image.empty(queue, array.shape, array.dtype)
    programs["auto"].add(queue, array.shape[1::-1], None, src, dst, 1)
    np.testing.assert_array_equal(src.get(), array, strict=True)
    np.testing.assert_array_equal(dst.get(), (array + 1).astype(array.dtype), strict=True)


def test_an_image_is_a_copy(queue):
    array = ramp(2, 2)
    image = Image.from_array(queue, array)
    array += 1
    image.get()[:] = 9
    np.testing.assert_array_equal(image.get(), ramp(2, 2))


@pytest.mark.parametrize(
    ("mode", "pixel"),
    [
        ("RGB", [255] * 3),
        ("P", [255] * 3),
        ("CMYK", [255] * 3),
        ("LA", [255] * 4),
        ("1", 255),
        ("L", 255),
    ],
)
def test_a_pillow_image_gives_its_colours(queue, mode, pixel):
    picture = Pillow.new("RGB", (3, 2), "white").convert(mode)
    assert Image.from_array(queue, picture).get().tolist() == [[pixel] * 3] * 2


@pytest.mark.parametrize(
    ("array", "keywords", "message"),
    [
        (np.zeros((2, 2)), {}, r"float64: convert with \.astype\(numpy\.float32\)"),
        (np.zeros((2, 2, 5), np.uint8), {}, "1 to 4 channels"),
        (np.zeros(4, np.uint8), {}, r"shape \(height, width\) or"),
        (np.zeros((0, 4), np.uint8), {}, "each from 1"),
        (np.zeros((2, 2), np.uint8), {"type": "image4d_t"}, "one of image1d_t"),
        (np.zeros((2, 2), np.uint8), {"format": Format("RGBA", "FLOAT")}, "stores 4 of float32"),
        (np.zeros((2, 2), np.uint8), {"format": "R"}, "takes a cl.ImageFormat"),
        (np.zeros((2, 2), np.float32), {"format": Format("DEPTH", "FLOAT")}, "depth types"),
        (np.broadcast_to(np.float32(0), (2**20, 2**20)), {}, "device's limit"),
    ],
)
def test_what_is_no_image_is_refused(queue, array, keywords, message):
    with pytest.raises(spirkit.Error, match=message):
        Image.from_array(queue, array, **keywords)


def test_set_wants_the_same_shape_and_dtype(queue):
    with pytest.raises(spirkit.ArgumentError, match=r"float32 shaped \(2, 3\), but got.*\(3, 2\)"):
        Image.from_array(queue, ramp(2, 3)).set(ramp(3, 2))


@pytest.mark.oclgrind
def test_contents_survive_every_change_of_strategy(programs, queue):
    a, b = Image.from_array(queue, ramp(11, 19, 4)), Image.empty(queue, (11, 19, 4), np.float32)
    order = [name for first in STRATEGIES for second in STRATEGIES for name in (first, second)]
    for name in order:
        programs[name].add(queue, (19, 11), None, a, b, 1)
        a, b = b, a
    np.testing.assert_array_equal(a.get(), ramp(11, 19, 4) + len(order))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_under_one_strategy_an_image_is_never_copied(programs, queue, strategy, monkeypatch):
    a, b = Image.from_array(queue, ramp(3, 3, 4)), Image.empty(queue, (3, 3, 4), np.float32)
    programs[strategy].add(queue, (3, 3), None, a, b, 1)
    a.set(ramp(3, 3, 4) * 2)
    another = spirkit.Program(queue.context, produce(SOURCE), strategy).build()
    with monkeypatch.context() as patch:
        for storage in (BufferStorage, DriverStorage):
            patch.setattr(storage, "__init__", lambda *_: pytest.fail("new storage"))
        another.add(queue, (3, 3), None, a, b, 1)
        another.add(queue, (3, 3), None, b, a, 1)
    np.testing.assert_array_equal(a.get(), ramp(3, 3, 4) * 2 + 2)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_unsigned_values_above_two_to_the_31(programs, queue, strategy):
    values = np.array([[[2**31 - 1, 2**31, 2**32 - 2, 3_000_000_001]]], np.uint32)
    wide = Image.empty(queue, values.shape, np.uint32)
    narrow = Image.empty(queue, values.shape, np.uint8, format=Format("RGBA", "UNSIGNED_INT8"))
    for dst in (wide, narrow):
        programs[strategy].successor(queue, (1, 1), None, Image.from_array(queue, values), dst)
    np.testing.assert_array_equal(wide.get(), values + 1)
    assert narrow.get().tolist() == [[[255] * 4]]


def test_auto_falls_back_and_a_named_strategy_refuses(context, programs, queue, monkeypatch):
    as_gpu = [(spirkit.strategies.registry.find(name), "") for name in ("native", "buffer")]
    monkeypatch.setattr(spirkit.strategies.registry, "preferences", lambda _: as_gpu)
    auto = spirkit.Program(context, produce(SOURCE)).build()
    too_wide = ramp(1, queue.device.image2d_max_width + 1, 4)
    for array, message in [(ramp(2, 2, 3), "format RGB,FLOAT"), (too_wide, "limits the width")]:
        src, dst = Image.from_array(queue, array), Image.empty(queue, array.shape, array.dtype)
        with pytest.raises(spirkit.UnsupportedError, match=f"strategy 'i32-sampler'.*{message}"):
            programs["i32-sampler"].add(queue, array.shape[1::-1], None, src, dst, 1)
        auto.add(queue, array.shape[1::-1], None, src, dst, 1)
        np.testing.assert_array_equal(dst.get(), array + 1)


@pytest.mark.parametrize("action", ["get", "set", "another storage", "another queue"])
def test_an_image_waits_for_its_uses_on_another_queue(programs, queue, action):
    src, dst, out = (Image.from_array(queue, ramp(2, 2, 4)) for _ in range(3))
    gate, other = cl.UserEvent(queue.context), cl.CommandQueue(queue.context)
    programs["buffer"].add(queue, (2, 2), None, src, out, 0).wait()
    programs["buffer"].add(other, (2, 2), None, src, dst, 5, wait_for=[gate])
    threading.Timer(0.1, gate.set_status, [cl.command_execution_status.COMPLETE]).start()
    if action == "set":
        src.set(ramp(2, 2, 4) * 0)
    elif action != "get":
        programs["native" if "storage" in action else "buffer"].add(
            queue, (2, 2), None, dst, out, 0
        )
        dst = out
    np.testing.assert_array_equal(dst.get(), ramp(2, 2, 4) + 5)


def test_a_failed_launch_surfaces_when_its_result_is_read(programs, queue, monkeypatch):
    src, dst = Image.from_array(queue, ramp(2, 2)), Image.empty(queue, (2, 2), np.float32)
    failing = cl.UserEvent(queue.context)
    with monkeypatch.context() as patch:
        patch.setattr(Binder, "enqueue", lambda *_: failing)
        programs["buffer"].add(queue, (2, 2), None, src, dst, 1)
    failing.set_status(-14)
    for _ in range(2):
        with pytest.raises(spirkit.Error, match=r"kernel 'add'.*failed with status -14"):
            dst.get()
    dst.set(ramp(2, 2))
    np.testing.assert_array_equal(dst.get(), ramp(2, 2))


def test_finished_uses_are_forgotten(programs, queue):
    src, dst = Image.from_array(queue, ramp(2, 2)), Image.empty(queue, (2, 2), np.float32)
    for _ in range(200):
        programs["buffer"].add(queue, (2, 2), None, src, dst, 1).wait()
    assert len(dst.uses._uses) <= 16


def test_large_images_get_64_bit_indices(context, queue, monkeypatch):
    monkeypatch.setattr(choice, "SMALL_IMAGE", 10)
    src, dst = Image.from_array(queue, ramp(3, 40)), Image.empty(queue, (3, 40), np.float32)
    spirkit.Program(context, produce(SOURCE), "buffer").build().add(
        queue, (40, 3), None, src, dst, 1
    )
    np.testing.assert_array_equal(dst.get(), ramp(3, 40) + 1)


@pytest.mark.exhaustive
@pytest.mark.parametrize("shape", [(66000, 66000), (24000, 24000, 4)])
def test_an_image_above_two_gibibytes(programs, queue, shape):
    pixels = np.zeros(shape, np.uint8)
    pixels[-2:, -40:] = np.random.default_rng(0).integers(1, 255, pixels[-2:, -40:].shape)
    corner, format = (
        pixels[-2:, -40:].copy(),
        Format("R" if len(shape) == 2 else "RGBA", "UNSIGNED_INT8"),
    )
    big, small = (
        Image.from_array(queue, pixels, format=format),
        Image.from_array(queue, corner * 0, format=format),
    )
    del pixels
    programs["buffer"].mirror(queue, (40, 2), None, big, small)
    np.testing.assert_array_equal(small.get(), corner[::-1, ::-1])
    programs["buffer"].successor(
        queue, (40, 2), None, big, big, global_offset=(shape[1] - 40, shape[0] - 2)
    )
    np.testing.assert_array_equal(big.get()[-2:, -40:], corner + 1)


def test_an_image_is_an_array_to_numpy(queue):
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    image = spirkit.Image.from_array(queue, pixels)
    assert np.asarray(image).dtype == np.uint8
    np.testing.assert_array_equal(np.asarray(image), pixels)
    np.testing.assert_array_equal(np.array(image, np.float32), pixels)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is asked for them")
@pytest.mark.needs("lowering")
def test_a_large_image_asks_for_huge_pages(queue):
    if not Path("/sys/kernel/mm/transparent_hugepage").exists():
        pytest.skip("there are no huge pages")
    pixels = np.arange(1 << 21, dtype=np.float32).reshape(1024, -1)
    image = spirkit.Image.from_array(queue, pixels).copy()
    mapped, _ = cl.enqueue_map_buffer(
        queue, image._storage.memories[0], cl.map_flags.READ, 1 << 22, 1, "u1"
    )
    regions = re.findall(
        r"^(\w+)-(\w+) .*?^VmFlags:(.*?)$", Path("/proc/self/smaps").read_text(), re.S | re.M
    )
    (flags,) = (
        each for low, high, each in regions if int(low, 16) <= mapped.ctypes.data < int(high, 16)
    )
    mapped.base.release(queue).wait()
    assert "hg" in flags.split()
    np.testing.assert_array_equal(image.get(), pixels)
