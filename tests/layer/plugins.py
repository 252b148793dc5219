"""Strategies that the layer's tests install."""

from spirkit_acme import Acme

from spirkit.ir import f32
from spirkit.strategies import BufferImages, Plane, Strategy


class Eager(Acme):
    def suits(self, target):
        return not target.has_images


class NegatedFloats(BufferImages):
    """No place can say that, so every transfer goes through the host."""

    planes = (Plane((0, 1)), Plane((2, 3), 1))

    def upload(self, texels, format):
        return super().upload(-texels if str(format) == "R,FLOAT" else texels, format)

    def download(self, buffers, sizes, format):
        texels = super().download(buffers, sizes, format)
        return -texels if str(format) == "R,FLOAT" else texels

    def fetch(self, image, position, scalar):
        return negated(image, super().fetch(image, position, scalar))

    def store(self, image, position, colour):
        super().store(image, position, negated(image, colour))


def negated(image, colour):
    is_stored_so = image.has_format("R,FLOAT") & (colour.type.scalar is f32)
    return image.builder.select(is_stored_so, colour * [-1, 1, 1, 1], colour)


class Inverted(Strategy):
    images = NegatedFloats()
