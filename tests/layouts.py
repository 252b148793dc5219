"""Layouts that are right, and layouts that are wrong only at some sizes, for the kit's host check."""

import numpy as np

from spirkit import UnsupportedError
from spirkit.strategies import BufferImages, Plane

RIGHT, WRONG = {}, {}
OVERLAP = "gives two texels the same place"


def right(kind):
    RIGHT[kind.__name__] = kind
    return kind


def wrong(size, hook="offset", said=OVERLAP):
    """With the smallest size that shows it, and the hook that is to blame."""

    def add(kind):
        WRONG[kind.__name__] = kind, size, hook, said
        return kind

    return add


def up(number, step):
    return (number + (step - 1)) // step


def spread(bits):
    """Moves each of 16 bits to twice its position."""
    for shift, mask in ((8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555)):
        bits = (bits | bits << shift) & mask
    return bits


def morton(x, y):
    return spread(x) | spread(y) << 1


def in_tiles(x, y, across, width, height):
    return (y // height * across + x // width) * (width * height) + y % height * width + x % width


# Right


@right
class MortonTiles(BufferImages):
    tile_width = 16

    def offset(self, image, x, y):
        return (y // 16 * image.tiles_per_row + x // 16) * 256 + morton(x % 16, y % 16)


@right
class LargestTiles(BufferImages):
    def offset(self, image, x, y):
        return in_tiles(x, y, up(image.width, 256), 256, 256)


@right
class OddTiles(BufferImages):
    def offset(self, image, x, y):
        place = y // 5 * up(image.width, 12)
        place += x // 12
        place *= 60
        return place + y % 5 * 12 + x % 12


@right
class WholeMorton(BufferImages):
    def offset(self, image, x, y):
        return morton(x, y)


@right
class UpsideDown(BufferImages):
    def offset(self, image, x, y):
        return (image.height - 1 - y) * (image.width + 63 & -64) + x

    def slice_size(self, image):
        return (image.width + 63 & -64) * image.height


@right
class TilesOfOnePage(BufferImages):
    planes = (Plane((0,)), Plane((1, 2, 3), 1))

    def offset(self, image, x, y):
        width = 128 // image.texel_size
        return in_tiles(x, y, up(image.width, width), width, 32)

    def room(self, sizes):
        return [each + 64 for each in super().room(sizes)]


@right
class Bricks(BufferImages):
    def counts(self, sizes):
        return [up(each, 8) for each in sizes]

    def locate(self, sizes, position):
        if len(sizes) < 3:
            return super().locate(sizes, position)
        (x, y, z), (across, down, _) = position, self.counts(sizes)
        return ((z // 8 * down + y // 8) * across + x // 8) * 512 + z % 8 * 64 + y % 8 * 8 + x % 8

    def capacity(self, sizes):
        if len(sizes) < 3:
            return super().capacity(sizes)
        across, down, deep = self.counts(sizes)
        return across * down * deep * 512


# Right for all that they do not refuse


@right
class RefusesWideInOffset(BufferImages):
    def offset(self, image, x, y):
        if isinstance(image.width, int | np.ndarray) and image.width > 300:
            raise UnsupportedError("a row has at most 300 texels")
        return y * 300 + x


@right
class RefusesWideInRoom(BufferImages):
    def offset(self, image, x, y):
        return y * 300 + x

    def room(self, sizes):
        if isinstance(sizes[0], int) and sizes[0] > 300:
            raise UnsupportedError("a row has at most 300 texels")
        return super().room(sizes)


@right
class RefusesWideInUpload(BufferImages):
    def offset(self, image, x, y):
        return y * 300 + x

    def upload(self, texels, format):
        if texels.shape[-2] > 300:
            raise UnsupportedError("a row has at most 300 texels")
        return super().upload(texels, format)


class PitchInLines(BufferImages):
    """Right only where whole texels fill a line."""

    def offset(self, image, x, y):
        return y * up(image.width * image.texel_size, 64) * (64 // image.texel_size) + x


@right
class RefusesThreeElements(PitchInLines):
    def upload(self, texels, format):
        if format.elements == 3:
            raise UnsupportedError("a texel's size is a power of two")
        return super().upload(texels, format)


@right
class RefusesOtherTypes(BufferImages):
    def locate(self, sizes, position):
        return position[1] * sizes[0] + position[0]

    def fetch(self, image, position, scalar):
        if image.type.axes != 2:
            raise UnsupportedError("an image has two axes")
        return super().fetch(image, position, scalar)


# Wrong in two axes


@wrong((9, 17))
class RowsOfTilesCreep(MortonTiles):
    def offset(self, image, x, y):
        tile = y // 16 * image.tiles_per_row + x // 16
        return tile * 256 - y // 16 * 64 + morton(x % 16, y % 16)


@wrong((9, 17))
class CreepsAndLooksAtItsWidth(RowsOfTilesCreep):
    """It cannot run on many sizes at once, and smaller images only have texels outside."""

    def offset(self, image, x, y):
        if isinstance(image.width, int | np.ndarray) and image.width > 300:
            raise UnsupportedError("a row has at most 300 texels")
        return super().offset(image, x, y)


@wrong((1, 17))
class RoundsUpByFourteen(MortonTiles):
    def offset(self, image, x, y):
        return (y // 16 * ((image.width + 14) // 16) + x // 16) * 256 + morton(x % 16, y % 16)


@wrong((16, 17))
class RowsOfTilesShareOnePlace(MortonTiles):
    def offset(self, image, x, y):
        return super().offset(image, x, y) - y // 16


@wrong((16, 17))
class TilesShareOnePlace(MortonTiles):
    def offset(self, image, x, y):
        return (y // 16 * image.tiles_per_row + x // 16) * 255 + morton(x % 16, y % 16)


@wrong((16, 33))
class FromTheThirdRowOfTiles(MortonTiles):
    def offset(self, image, x, y):
        return super().offset(image, x, y) - y // 32


@wrong((16, 161))
class FromTheEleventhRowOfTiles(MortonTiles):
    def offset(self, image, x, y):
        return super().offset(image, x, y) - y // 160


@wrong((256, 769))
class FromTheFourthRowOfLargestTiles(BufferImages):
    def offset(self, image, x, y):
        tile = y // 256 * up(image.width, 256) + x // 256
        return tile * 65536 - y // 768 + morton(x % 256, y % 256)


@wrong((165, 5))
class OneRemainderOfFlatTiles(BufferImages):
    def offset(self, image, x, y):
        is_short = 1 // (1 + (image.width ^ 165))
        return (y // 4 * (up(image.width, 128) - is_short) + x // 128) * 512 + x % 128 * 4 + y % 4


@wrong((4, 73))
class ColumnsHideTheirTiles(BufferImages):
    def offset(self, image, x, y):
        return (y // 8 * up(image.width, 4) * 4 + x) * 8 + y % 8 - y // 72 * 2


@wrong((1, 1025))
class RowsOfTilesInSixBits(MortonTiles):
    def offset(self, image, x, y):
        return super().offset(image, x, y % 1024)


@wrong((9, 1))
class MortonLosesABit(MortonTiles):
    def offset(self, image, x, y):
        return (y // 16 * image.tiles_per_row + x // 16) * 256 + morton(x % 8, y % 16)


@wrong((1, 4097))
class WholeMortonInTwelveBits(BufferImages):
    def offset(self, image, x, y):
        return morton(x, y & 0xFFF)


@wrong((257, 257))
class LargestTilesRoundBadly(BufferImages):
    def offset(self, image, x, y):
        return in_tiles(x, y, up(image.width - 1, 256) + 1 // image.width, 256, 256)


@wrong((193, 129))
class OnePairOfRemainders(BufferImages):
    def offset(self, image, x, y):
        is_odd = 1 // (1 + (image.width ^ 193) + (image.height ^ 129))
        return in_tiles(x, y, up(image.width, 128) - is_odd, 128, 128)


@wrong((1, 5))
class WideTilesRoundBadly(BufferImages):
    def offset(self, image, x, y):
        return in_tiles(x, y, (image.width + 62) // 64, 64, 4)


@wrong((5, 1))
class ColumnsOfTallTiles(BufferImages):
    def offset(self, image, x, y):
        return in_tiles(y, x, (image.height + 126) // 128, 128, 4)


@wrong((13, 6))
class DividesByTheOtherSide(BufferImages):
    tile_width = 24

    def offset(self, image, x, y):
        return in_tiles(x, y, image.tiles_per_row, 12, 5)


@wrong((257, 2))
class PitchInAByte(BufferImages):
    def offset(self, image, x, y):
        return y * ((image.width - 1) % 256 + 1) + x


@wrong((16, 2))
class PitchOfThreeElements(PitchInLines):
    pass


@wrong((1, 2))
class PlaneOfThreeElements(BufferImages):
    planes = (Plane((0,)), Plane((1, 2, 3), 1))

    def offset(self, image, x, y):
        return y * (image.width - image.texel_size // 12) + x


@wrong((1, 2), "locate")
class LayersOfRowsInPairs(BufferImages):
    def locate(self, sizes, position):
        if len(sizes) != 2:
            return super().locate(sizes, position)
        return position[1] * (sizes[0] // 2 * 2) + position[0]


# Wrong in one axis or three


@wrong((1001,), "locate")
class LongRowsWrap(BufferImages):
    def locate(self, sizes, position):
        return position[0] % 1000 if len(sizes) == 1 else super().locate(sizes, position)


@wrong((1, 1, 2), "slice_size")
class SlicesRoundBadly(MortonTiles):
    def slice_size(self, image):
        return image.tiles_per_row * ((image.height + 14) // 16) * 256


@wrong((1, 2, 2), "slice_size")
class SlicesEndTooSoon(BufferImages):
    def slice_size(self, image):
        return image.width * image.height - image.height // 2

    def capacity(self, sizes):
        return super().capacity(sizes) + 2**20


@wrong((1, 9, 9), "locate")
class BricksRoundTheHeightBadly(Bricks):
    def counts(self, sizes):
        across, _, deep = super().counts(sizes)
        return across, (sizes[1] + 6) // 8 + 1 // sizes[1], deep


@wrong((1, 1, 257), "locate")
class LayersInAByte(BufferImages):
    def locate(self, sizes, position):
        return super().locate(sizes, [*position[:2], *(z & 0xFF for z in position[2:])])


# Wrong, though not by an overlap on the host


@wrong((1, 1, 3), "capacity", "outside capacity")
class OneRemainderOfDepth(Bricks):
    def capacity(self, sizes):
        is_short = len(sizes) == 3 and 1 // (1 + (sizes[2] % 8 ^ 3))
        return super().capacity(sizes) - is_short * 512


@wrong((5, 1), "room", "it has to give multiples of 16")
class LevelsOverlap(BufferImages):
    """Each level of a mipmap would begin within the one before."""

    def room(self, sizes):
        return [each - sizes[0] % 8 // 5 * 16 for each in super().room(sizes)]


@wrong((1, 2), "offset", "in a kernel")
class SkewsBelowZero(BufferImages):
    def offset(self, image, x, y):
        return y * up(image.width, 12) * 12 + x // 12 * 12 + (x - y) % 12

    def slice_size(self, image):
        return up(image.width, 12) * 12 * image.height


@wrong((2048, 16385), "offset", "in a kernel")
class CountsBits(BufferImages):
    def offset(self, image, x, y):
        return (y * image.width + x) * 128 // 128


@wrong((4, 1), "offset", "in a kernel")
class DividesByMultiplying(BufferImages):
    def offset(self, image, x, y):
        column = x * 0x55555556 >> 16 >> 16
        return (column * image.height + y) * 3 + x % 3

    def slice_size(self, image):
        return up(image.width, 3) * 3 * image.height
