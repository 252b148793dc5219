"""The strategy of a made-up vendor whose texture unit handles planes of bytes, and nothing else."""

from spirkit.ir import f32, i8, i32, i64, opaque, pointer, vector, void
from spirkit.strategies import Bit, Bits, BufferImages, HardwareCall, PackedSampler, Plane, Strategy

TEXTURE, POINT, PLACE = pointer(opaque("struct kestrel.texture")), vector(f32, 2), vector(i32, 2)
ROW_BYTES = 64


class KestrelSampler(PackedSampler):
    type = i64
    fields = {"normalized": Bit(7), "addressing": Bits(30, 3), "filter": Bit(63)}


def address(texture, size, x, y):
    return texture.pointing_to(i8).at(y * (size[0] + (ROW_BYTES - 1) & -ROW_BYTES) + x)


def load_model(b, texture, size, at):
    return address(texture, size, *at).load().unsigned.to(f32) * (1 / 255)


def store_model(b, texture, size, at, value):
    address(texture, size, *at).store(b.math("rint", b.clamp(value * 255, 0, 255)).to(i32).to(i8))


def filter_model(b, texture, size, sampler, point):
    """Bilinear, and clamped to the edge."""
    extent = size.to(f32)
    centred = b.clamp(b.select(sampler >> 7 & 1 == 1, point * extent, point), 0, extent) - 0.5
    corner = b.math("floor", centred)
    across, down = centred - corner

    def row(y):
        places = (b.clamp(corner.to(i32) + b.vector(x, y), 0, size - 1) for x in (0, 1))
        left, right = (load_model(b, texture, size, place) for place in places)
        return left * (1 - across) + right * across

    return row(0) * (1 - down) + row(1) * down


load = HardwareCall("kestrel_load", f32, [TEXTURE, PLACE, PLACE], load_model)
store = HardwareCall("kestrel_store", void, [TEXTURE, PLACE, PLACE, f32], store_model)
bilinear = HardwareCall(
    "kestrel_bilinear", f32, [TEXTURE, PLACE, i64, POINT], filter_model, ("Kestrel.tex", 1)
)


class KestrelImages(BufferImages):
    """The first channel has a buffer to itself, and every row starts on a cache line."""

    planes = (Plane((0,)), Plane((1,), buffer=1), Plane((2, 3), buffer=1))
    plane_alignment = 256

    def offset(self, image, x, y):
        step = ROW_BYTES // image.texel_size
        return y * ((image.width + (step - 1)) // step * step) + x

    def handle_type(self, image):
        return TEXTURE

    def in_hardware(self, image, scalar):
        fits = image.type.name == "image2d_t" and scalar is f32
        return image.has_format("R,UNORM_INT8") & fits

    def fetch(self, image, position, scalar):
        b, software = image.builder, super().fetch
        return b.either(
            self.in_hardware(image, scalar),
            lambda: b.vector(load(b, *texture(image), b.vector(*position)), 0, 0, 1),
            lambda: software(image, position, scalar),
        )

    def store(self, image, position, colour):
        b, software = image.builder, super().store
        b.either(
            self.in_hardware(image, colour.type.scalar),
            lambda: store(b, *texture(image), b.vector(*position), colour[0]),
            lambda: software(image, position, colour),
        )

    def sample(self, image, sampler, coordinate, scalar):
        b, software = image.builder, super().sample
        is_bilinear = sampler.has(filter="linear", addressing="clamp_to_edge")
        return b.either(
            self.in_hardware(image, scalar) & is_bilinear & (coordinate.type is POINT),
            lambda: b.vector(bilinear(b, *texture(image), sampler.bits, coordinate), 0, 0, 1),
            lambda: software(image, sampler, coordinate, scalar),
        )


def texture(image):
    return image.handle, image.builder.vector(*image.sizes)


def fuse_mad(code):
    """Version 1 of the driver crashes on `mad`."""
    code.rewrite({"cl.mad": lambda b, operation: b.math("fma", *operation.operands)})


class Kestrel(Strategy):
    name = "kestrel"
    samplers = KestrelSampler()
    images = KestrelImages()

    def suits(self, target):
        return target.vendor.startswith("Kestrel")

    def passes(self, target):
        return {} if target.driver_version.startswith("Kestrel 2") else {"final": [fuse_mad]}
