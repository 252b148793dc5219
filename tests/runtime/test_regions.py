"""Parts of images are read, written, copied and filled on the device. NumPy is the oracle."""

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import spirkit
from spirkit import Image
from spirkit.runtime.images import storage
from spirkit.strategies import BufferImages, registry

pytestmark = pytest.mark.also_on("pocl3")

SHAPES = {
    "image1d_t": (21,),
    "image1d_array_t": (5, 21),
    "image2d_t": (13, 21),
    "image2d_array_t": (5, 13, 21),
    "image3d_t": (5, 13, 21),
}
STORAGES = ("buffer", "tiled", "native")


class Mirrored(BufferImages):
    """No place says that it is mirrored, so its regions pass through the host."""

    def upload(self, texels, format):
        return super().upload(texels[..., ::-1, :], format)

    def download(self, buffers, sizes, format):
        return super().download(buffers, sizes, format)[..., ::-1, :]


def store(image, strategy):
    layouts = {"native": None, "mirrored": Mirrored()}
    image.memory_in(layouts[strategy] if strategy in layouts else registry.find(strategy).images)


def noise(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (*shape, 4), np.uint8)


@pytest.mark.parametrize("strategy", [*STORAGES, "mirrored"])
@pytest.mark.parametrize("type", SHAPES)
def test_regions(queue, type, strategy):
    model = noise(SHAPES[type])
    image = Image.from_array(queue, model, type)
    store(image, strategy)
    first = np.s_[1:4, 3:12, 2:][: len(SHAPES[type])]
    second = np.s_[-3:, :9, :-2][: len(SHAPES[type])]
    np.testing.assert_array_equal(image.get(first), model[first])
    image.set(image.copy(first), second)
    model[second] = model[first].copy()
    np.testing.assert_array_equal(image.get(), model)
    model[first] = noise(model[first].shape[:-1], 1)
    image.set(model[first], first)
    image.fill((1, 0, 0.2, 7), np.s_[2:3])
    model[2:3] = (255, 0, 51, 255)
    np.testing.assert_array_equal(image.get(), model)


def test_nothing_passes_through_the_host(queue, monkeypatch):
    pixels = noise((13, 21))
    array = cl.array.to_device(queue, pixels)
    with monkeypatch.context() as patch:
        patch.setattr(cl.array.Array, "get", None)
        for kind in (storage.BufferStorage, storage.DriverStorage):
            patch.setattr(kind, "read", None)
        image = Image.from_array(queue, array[2:, 1:9])
        for strategy in (*STORAGES, "tiled"):
            store(image, strategy)
    np.testing.assert_array_equal(image.get(), pixels[2:, 1:9])


@pytest.mark.parametrize("region", [np.s_[::2], np.s_[3:3], np.s_[1], np.s_[:, :, :], "all"])
def test_a_wrong_region_is_refused(queue, region):
    with pytest.raises(spirkit.ArgumentError, match="a region is up to 2 slices"):
        Image.from_array(queue, noise((4, 4))).get(region)


def test_texels_of_three_bytes_are_filled(queue):
    model = noise((4, 5))[..., :3]
    image = Image.from_array(queue, model)
    image.fill((1, 0, 0.2, 1), np.s_[1:3, 2:])
    model[1:3, 2:] = (255, 0, 51)
    np.testing.assert_array_equal(image.get(), model)


def test_a_colour_has_to_suit_the_format(queue):
    with pytest.raises(spirkit.ArgumentError, match="one integer or four"):
        Image.empty(queue, (4, 4), np.int32).fill(0.5)
