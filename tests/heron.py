"""A strategy for Heron, a made-up device, written from docs/strategies.md with public names only."""

from spirkit import Format
from spirkit.ir import Struct, f32, i8, i16, i32, opaque, pointer, vector
from spirkit.strategies import Bit, Bits, BufferImages, HardwareCall, PackedSampler, Strategy

SURFACE = pointer(opaque("struct heron.surface"))
BIG_ENDIAN = Format("RGBA", "UNSIGNED_INT16")
ADDRESSING = {"none": 0, "clamp_to_edge": 1, "clamp": 2, "repeat": 4, "mirrored_repeat": 12}


class HeronSampler(PackedSampler):
    type = Struct((i16, i8, f32))
    fields = {
        "addressing": Bits(8, 4, codes=ADDRESSING),
        "normalized": Bit(0, member=1),
        "filter": Bit(7, member=1),
    }

    def pack(self, state):
        addressing, flags, _ = super().pack(state)
        return [addressing, flags, 1.0]  # The last is the anisotropy, which OpenCL cannot set.


def in_tiles(width, x, y):
    """A texel's place among tiles 8 wide and 4 tall, each stored by columns."""
    return (y // 4 * ((width + 7) // 8) + x // 8) * 32 + x % 8 * 4 + y % 4


def bricks(sizes):
    return [(size + 3) // 4 for size in sizes]


def swapped(colour):
    return (colour & 0xFF) << 8 | colour >> 8 & 0xFF


def width_model(b, surface, width):
    return width


def bilinear_model(b, surface, size, at):
    texels = surface.pointing_to(f32)
    # Clamped as floats, since a coordinate may lie beyond what an integer holds.
    u, v = (b.clamp(at[i] - 0.5, 0.0, (size[i] - 1).to(f32)) for i in range(2))
    x, y = u.to(i32), v.to(i32)
    s, t = u - x.to(f32), v - y.to(f32)

    def row(y):
        left, right = (texels[in_tiles(size[0], x, y)] for x in (x, b.min(x + 1, size[0] - 1)))
        return left * (1 - s) + right * s

    return row(y) * (1 - t) + row(b.min(y + 1, size[1] - 1)) * t


query_width = HardwareCall("heron_width", i32, [SURFACE, i32], width_model)
bilinear = HardwareCall(
    "heron_bilinear",
    f32,
    [SURFACE, vector(i32, 2), vector(f32, 2)],
    bilinear_model,
    ("Heron.tex", 3),
)


class HeronImages(BufferImages):
    def offset(self, image, x, y):
        return in_tiles(image.width, x, y)

    def locate(self, sizes, position):
        if len(sizes) < 3:
            return super().locate(sizes, position)
        x, y, z = position
        across, down, _ = bricks(sizes)
        brick = (z // 4 * down + y // 4) * across + x // 4
        return brick * 64 + z % 4 * 16 + y % 4 * 4 + x % 4

    def capacity(self, sizes):
        if len(sizes) < 3:
            return super().capacity(sizes)
        across, down, deep = bricks(sizes)
        return across * down * deep * 64

    def upload(self, texels, format):
        return super().upload(texels.byteswap() if format == BIG_ENDIAN else texels, format)

    def download(self, buffers, sizes, format):
        texels = super().download(buffers, sizes, format)
        return texels.byteswap() if format == BIG_ENDIAN else texels

    def handle_type(self, image):
        return SURFACE

    def fetch(self, image, position, scalar):
        colour = super().fetch(image, position, scalar)
        if scalar is f32:
            return colour
        return image.builder.either(
            image.has_format(BIG_ENDIAN), lambda: swapped(colour), lambda: colour
        )

    def store(self, image, position, colour):
        b = image.builder
        if colour.type.scalar is i32:
            given = colour
            # Saturated first, since the swap would drop the high bits.
            colour = b.either(
                image.has_format(BIG_ENDIAN),
                lambda: swapped(b.min(given.unsigned, 0xFFFF)),
                lambda: given,
            )
        super().store(image, position, colour)

    def sample(self, image, sampler, coordinate, scalar):
        b, software = image.builder, super().sample
        fits = image.type.name == "image2d_t" and scalar is f32 and coordinate.type.scalar is f32
        wanted = sampler.has(filter="linear", normalized=False, addressing="clamp_to_edge")
        return b.either(
            image.has_format("R,FLOAT") & wanted & fits,
            lambda: b.vector(
                bilinear(b, image.handle, b.vector(*image.sizes), coordinate), 0, 0, 1
            ),
            lambda: software(image, sampler, coordinate, scalar),
        )

    def query(self, image, name):
        if name == "width":
            return query_width(image.builder, image.handle, image.sizes[0])
        return super().query(image, name)


def floor_by_ceil(code):
    code.rewrite({"cl.floor": lambda b, operation: -b.math("ceil", -operation.operands[0])})


class Heron(Strategy):
    name = "heron"
    samplers = HeronSampler()
    images = HeronImages()

    def suits(self, target):
        return target.vendor.startswith("Heron")

    def passes(self, target):
        # Heron has no floor. Not at "opaque", which would miss the floors in spirkit's addressing.
        return {"lowered": [floor_by_ceil]}
