"""The rules of image instructions."""

from __future__ import annotations

from opaque_types import ImageType
from spirkit.ir import types as t
from spirkit.ir.rules import needs as n
from spirkit.ir.rules.needs import ANY, INT, INTS, NUMBERS, RESULT, VOID, Check, Need, Use

_IMAGE = n.opaque("TypeImage", "an image")
_SAMPLED = n.opaque("TypeSampledImage", "a sampled image")
_POSITION = INTS & n.width(32)
_FOUR = NUMBERS & n.width(16, 32) & n.lanes(4)

SIGNATURES: dict[str, tuple[Need, ...]] = {
    "SampledImage": (
        Need("the sampled form of {}", lambda r, image: r is t.sampled(image), (0,)),
        _IMAGE,
        n.exactly(t.sampler),
    ),
    "Image": (Need("the image of {}", lambda r, pair: (r,) == pair.children, (0,)), _SAMPLED),
    "ImageSampleExplicitLod": (_FOUR, _SAMPLED, NUMBERS & n.width(32), NUMBERS),
    "ImageGather": (_FOUR, _SAMPLED, n.FLOATS, n.INT32, ANY),
    "ImageFetch": (_FOUR, _IMAGE, _POSITION, NUMBERS),
    "ImageRead": (NUMBERS & n.width(16, 32), _IMAGE, _POSITION, NUMBERS),
    "ImageWrite": (VOID, _IMAGE, _POSITION, NUMBERS & n.width(16, 32), NUMBERS),
    "ImageQuerySize ImageQuerySizeLod": (INTS, _IMAGE, INT),
    "ImageQueryFormat ImageQueryOrder ImageQueryLevels ImageQuerySamples": (n.INT32, _IMAGE),
    "ImageTexelPointer": (n.pointing_into("Image", "CrossWorkgroup"), ANY, _POSITION, ANY),
}


def _image(use: Use) -> tuple[ImageType, bool]:
    """The kind of image, and whether it is OpenCL's rather than a shader's."""
    type = use.type_at(0).children[0] if t.is_sampled_image(use.type_at(0)) else use.type_at(0)
    return t.image_kind(type), type.children[0] is t.void


def _access(use: Use) -> None:
    (kind, is_opencl), writes = _image(use), use.op == "ImageWrite"
    if kind.access == ("read_only" if writes else "write_only"):
        use.fail(f"an image that it may {'write' if writes else 'read'}", 0)
    if use.type_at(1).lanes < kind.axes or (is_opencl and use.type_at(1).lanes > 4):
        use.fail(f"{use.name(1)} to have {kind.axes} components", 1, 0)
    place = 2 if writes else RESULT
    if (
        is_opencl
        and use.op != "ImageSampleExplicitLod"
        and use.type_at(place).lanes != (1 if kind.depth else 4)
    ):
        use.fail(
            f"{use.name(place)} to be a {'scalar' if kind.depth else 'vector of four'}", place, 0
        )
    if is_opencl and kind.depth and not t.is_float(use.type_at(place)):
        use.fail(f"{use.name(place)} to be float", place, 0)
    flags = next(
        (operand for operand in use.operands if isinstance(operand, frozenset)), frozenset()
    )
    if kind.multisampled != ("Sample" in flags):
        use.fail("the image operand Sample exactly when the image is multisampled", 0)
    if use.op == "ImageSampleExplicitLod" and (
        len(flags & {"Lod", "Grad"}) != 1 or kind.dim == "Buffer"
    ):
        use.fail("one of the image operands Lod and Grad, and an image that can be sampled", 0)
    if is_opencl and (
        foreign := flags - {"Lod", "Grad", "Sample", "SignExtend", "ZeroExtend", "Nontemporal"}
    ):
        use.fail(f"only image operands that OpenCL has; it has {', '.join(sorted(foreign))}")


def _size(use: Use) -> None:
    kind, _ = _image(use)
    if use.type.lanes != kind.axes and kind.dim != "Cube":
        use.fail(f"its result to have {kind.axes} components", RESULT, 0)


CHECKS: dict[str, Check] = {
    "ImageSampleExplicitLod ImageFetch ImageRead ImageWrite": _access,
    "ImageQuerySize ImageQuerySizeLod": _size,
}
