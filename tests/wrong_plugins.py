"""Plugins that are subtly wrong, each with what the kit's report has to say of it."""

from dataclasses import replace

import numpy as np

from spirkit.ir import Struct, f32, i32, i64
from spirkit.strategies import Bit, Bits, BufferImages, PackedSampler, Plane, Strategy

WRONG = {}


def wrong(*said):
    """For a strategy, or for its images or its samplers."""

    def add(kind):
        parts = {"images": kind()} if issubclass(kind, BufferImages) else {"images": BufferImages()}
        parts |= {"samplers": kind()} if issubclass(kind, PackedSampler) else {}
        bases = (kind,) if issubclass(kind, Strategy) else (Strategy,)
        WRONG[kind.__name__] = type(kind.__name__, bases, parts)(), said
        return kind

    return add


class Tiles(BufferImages):
    tile_width = 16

    def offset(self, image, x, y):
        return (y // 16 * image.tiles_per_row + x // 16) * 256 + y % 16 * 16 + x % 16


def moved(position, axis, condition, by):
    """Within the image, as long as `by` leads there."""
    b = position[0].builder
    return [
        b.select(condition, each + by, each) if n == axis else each
        for n, each in enumerate(position)
    ]


# Layouts

SHARED, OUTSIDE = "the same place", "outside slice_size"


@wrong("ForgetsTilesPerRow.offset", SHARED)
class ForgetsTilesPerRow(Tiles):
    def offset(self, image, x, y):
        return (y // 16 + x // 16) * 256 + y % 16 * 16 + x % 16


@wrong("FixedPitch.offset", SHARED)
class FixedPitch(BufferImages):
    def offset(self, image, x, y):
        return y * 4096 + x


@wrong("FixedTilesPerRow.offset", SHARED)
class FixedTilesPerRow(Tiles):
    def offset(self, image, x, y):
        return (y // 16 * 256 + x // 16) * 256 + y % 16 * 16 + x % 16


@wrong("RoundsTilesDown.offset", SHARED)
class RoundsTilesDown(Tiles):
    def offset(self, image, x, y):
        return (y // 16 * (image.width // 16) + x // 16) * 256 + y % 16 * 16 + x % 16


@wrong("LargeTilesCollide.offset", SHARED)
class LargeTilesCollide(BufferImages):
    def offset(self, image, x, y):
        return (y // 64 + x // 64) * 4096 + y % 64 * 64 + x % 64


@wrong("RowsInTwelveBits.offset", SHARED)
class RowsInTwelveBits(BufferImages):
    def offset(self, image, x, y):
        return (y & 0xFFF) * image.width + x

    def slice_size(self, image):
        return image.width * image.height


@wrong("ShortSlices.slice_size", SHARED, OUTSIDE)
class ShortSlices(Tiles):
    def slice_size(self, image):
        return image.tiles_per_row * 16 * image.height


@wrong("BricksWithoutDepth.locate", SHARED)
class BricksWithoutDepth(BufferImages):
    def locate(self, sizes, position):
        if len(sizes) < 3:
            return super().locate(sizes, position)
        x, y, z = position
        return (y * sizes[0] + x) * 4 + z % 4

    def capacity(self, sizes):
        return super().capacity(sizes) * 4


@wrong("PitchOfWideTexels.offset", "texels of 16 bytes", SHARED)
class PitchOfWideTexels(BufferImages):
    def offset(self, image, x, y):
        return y * (image.width - image.texel_size // 16) + x


@wrong("BranchesInOffset.offset", "if x > 40")
class BranchesInOffset(BufferImages):
    def offset(self, image, x, y):
        if x > 40:
            return y * image.width + x
        return y * image.width + x


# Samplers


@wrong("ForgetsLinear.pack", "reads as the sampler")
class ForgetsLinear(PackedSampler):
    def pack(self, state):
        return super().pack(replace(state, filter="nearest"))


@wrong("SwapsRepeats.pack", "reads as the sampler normalized,")
class SwapsRepeats(PackedSampler):
    def pack(self, state):
        others = {"repeat": "mirrored_repeat", "mirrored_repeat": "repeat"}
        return super().pack(
            replace(state, addressing=others.get(state.addressing, state.addressing))
        )


@wrong("ClampIsToEdge.test", "only at the border")
class ClampIsToEdge(PackedSampler):
    def test(self, packed, field, choice):
        return super().test(packed, field, choice) & (choice != "clamp")


@wrong("TwoBitsOfAddressing.test", "mirrored_repeat")
class TwoBitsOfAddressing(PackedSampler):
    def test(self, packed, field, choice):
        return super().test(packed & ~8, field, choice)


@wrong("LosesTheHighWord.pack")
class LosesTheHighWord(PackedSampler):
    type = i64
    fields = {"normalized": Bit(0), "addressing": Bits(1, 3), "filter": Bit(40)}

    def pack(self, state):
        return super().pack(state) & 0xFFFFFFFF


@wrong("SwapsMembers.pack")
class SwapsMembers(PackedSampler):
    type = Struct((i32, i32, i32))
    fields = {"normalized": Bit(0, 0), "filter": Bit(0, 1), "addressing": Bits(0, 3, member=2)}

    def pack(self, state):
        normalized, filter, addressing = super().pack(state)
        return filter, normalized, addressing


# Fetches


@wrong("LastRowOfATile.fetch", "only where y % 16 is 15")
class LastRowOfATile(Tiles):
    def fetch(self, image, position, scalar):
        if len(position) > 1:
            position = moved(position, 1, position[1] % 16 == 15, -1)
        return super().fetch(image, position, scalar)


@wrong("LastColumnOfALargeTile.fetch", "only where x % 64 is 63")
class LastColumnOfALargeTile(BufferImages):
    def offset(self, image, x, y):
        return (x // 64 * image.height + y) * 64 + x % 64

    def fetch(self, image, position, scalar):
        return super().fetch(image, moved(position, 0, position[0] % 64 == 63, -1), scalar)


@wrong("ColumnsInAByte.fetch", "while x is below 259")
class ColumnsInAByte(BufferImages):
    def fetch(self, image, position, scalar):
        return super().fetch(image, [position[0] & 0xFF, *position[1:]], scalar)


@wrong("TwoSlices.fetch", "image3d_t")
class TwoSlices(BufferImages):
    def fetch(self, image, position, scalar):
        return super().fetch(image, [*position[:2], *(z & 1 for z in position[2:])], scalar)


@wrong("BgraAsRgba.fetch", "BGRA")
class BgraAsRgba(BufferImages):
    def fetch(self, image, position, scalar):
        format = image.builder.select(
            image.format >> 16 == 0x10B6, image.format - 0x10000, image.format
        )
        return super().fetch(replace(image, format=format), position, scalar)


@wrong("OpaqueAlpha.fetch")
class OpaqueAlpha(BufferImages):
    def fetch(self, image, position, scalar):
        *rgb, _ = super().fetch(image, position, scalar)
        return image.builder.vector(*rgb, 1)


@wrong("DividesBy256.fetch", "R,UNORM_INT8")
class DividesBy256(BufferImages):
    def fetch(self, image, position, scalar):
        colour, b = super().fetch(image, position, scalar), image.builder
        if scalar is not f32:
            return colour
        return b.select(image.has_format("R,UNORM_INT8"), colour * [255 / 256, 1, 1, 1], colour)


# Stores


@wrong("SkipsTheRaggedEdge.store", "a write at (32, 0)")
class SkipsTheRaggedEdge(Tiles):
    def store(self, image, position, colour):
        with image.builder.if_((position[0] < 32) | (position[0] < image.sizes[0] // 16 * 16)):
            super().store(image, position, colour)


@wrong("Truncates.store", "UNORM_INT8")
class Truncates(BufferImages):
    def store(self, image, position, colour):
        b = image.builder
        if colour.type.scalar is f32:
            is_bytes = image.has_format("RGBA,UNORM_INT8")
            colour = b.select(is_bytes, b.math("floor", colour * 255) / 255, colour)
        super().store(image, position, colour)


@wrong("WrapsIntegers.store", "SIGNED_INT")
class WrapsIntegers(BufferImages):
    def store(self, image, position, colour):
        is_short = image.has_format("RG,UNSIGNED_INT16", "RG,SIGNED_INT16")
        if colour.type.scalar is i32:
            colour = image.builder.select(is_short, colour & 0x7FFF, colour)
        super().store(image, position, colour)


@wrong("AlsoWritesToTheLeft.store", "a shifted copy")
class AlsoWritesToTheLeft(BufferImages):
    """Only where nothing else writes that texel afterwards does it show."""

    def store(self, image, position, colour):
        super().store(image, position, colour)
        with image.builder.if_((position[0] == 42) & (image.sizes[0] > 44)):
            super().store(image, [position[0] + 1, *position[1:]], colour)


# Uploads


@wrong("UploadsUpsideDown.upload")
class UploadsUpsideDown(BufferImages):
    """Its download undoes it, so the host alone notices nothing."""

    def upload(self, texels, format):
        return super().upload(texels[::-1], format)

    def download(self, buffers, sizes, format):
        return super().download(buffers, sizes, format)[::-1]


@wrong("UploadsWholeTilesOnly.upload", "while x is below 32")
class UploadsWholeTilesOnly(Tiles):
    def upload(self, texels, format):
        texels = texels.copy()
        texels[..., max(texels.shape[-2] // 16 * 16, 32) :, :] = 0
        return super().upload(texels, format)


@wrong("DownloadsSwappedBytes.download", "an upload and a download")
class DownloadsSwappedBytes(BufferImages):
    def download(self, buffers, sizes, format):
        texels = super().download(buffers, sizes, format)
        return texels.byteswap() if texels.dtype == np.int16 else texels


@wrong("SwapsPlanes.upload")
class SwapsPlanes(BufferImages):
    planes = (Plane((0,)), Plane((1,), 1), Plane((2,), 2), Plane((3,), 3))

    def upload(self, texels, format):
        red, green, blue, alpha = super().upload(texels, format)
        return [red, blue, green, alpha] if format.elements > 2 else [red, green, blue, alpha]


@wrong("UploadsTooMuch.upload", "whose `room` is")
class UploadsTooMuch(BufferImages):
    def upload(self, texels, format):
        return [np.concatenate([np.zeros(64, np.uint8), *super().upload(texels, format)])]


# Borders and filters


@wrong("BorderIsTransparent.sample", "only at the border")
class BorderIsTransparent(BufferImages):
    def sample(self, image, sampler, coordinate, scalar):
        colour, b = super().sample(image, sampler, coordinate, scalar), image.builder
        x, *_ = coordinate
        return b.select(sampler.has(addressing="clamp", filter="nearest") & (x < 0), 0, colour)


@wrong("BorderStartsLate.sample", "only at the border")
class BorderStartsLate(BufferImages):
    def sample(self, image, sampler, coordinate, scalar):
        b, (x, *rest) = image.builder, coordinate
        if x.type is i32:
            x = b.select(x == image.sizes[0], x - 1, x)
        return super().sample(image, sampler, b.vector(x, *rest), scalar)


@wrong("OffByHalfATexel.sample", "linear")
class OffByHalfATexel(BufferImages):
    def sample(self, image, sampler, coordinate, scalar):
        if coordinate.type.scalar is f32 and not image.type.arrayed:
            is_affected = sampler.has(filter="linear", normalized=False)
            coordinate = image.builder.select(is_affected, coordinate + 0.5, coordinate)
        return super().sample(image, sampler, coordinate, scalar)


# Queries, levels and passes


@wrong("TellsThePaddedWidth.query", "querying")
class TellsThePaddedWidth(Tiles):
    def query(self, image, name):
        answer = super().query(image, name)
        return answer + 15 & -16 if name == "width" else answer


@wrong("FourLevels.level", "mipmapped")
class FourLevels(BufferImages):
    def level(self, image, number):
        return super().level(image, number & 3)


@wrong("BreaksWideCode.passes", "specialised")
class BreaksWideCode(Strategy):
    def passes(self, target):
        def nudged(b, operation):
            one, other = operation.operands
            return one * other * 1.001 if operation.type.lanes == 16 else None

        return {"widened": [lambda code: code.rewrite({"FMul": nudged})]}
