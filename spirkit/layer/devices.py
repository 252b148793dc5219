"""What a device says of itself under the layer."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable
from functools import cache
from typing import Any

import pyopencl as cl

from opaque_types import FORMATS, Format, ImageType
from spirkit.base.version import VERSION
from spirkit.codec.listing import LATEST_VERSION
from spirkit.layer import policy
from spirkit.layer.calls import EVERY_CALL, Refused, answer, asked, handles, text, uint, word
from spirkit.layer.policy import Policy
from spirkit.layer.shim import below
from spirkit.runtime.device.targets import opencl_version, query

_Info: Any = cl.device_info
_IL_VERSION, _ILS_WITH_VERSION, _EXTENSIONS_WITH_VERSION = 0x105B, 0x1061, 0x1060
_OPENCL_C_FEATURES = 0x106F
_NAME_AND_VERSION = struct.Struct("=I64s")

IMAGE_EXTENSIONS = (
    "cl_khr_3d_image_writes",
    "cl_khr_depth_images",
    "cl_khr_image2d_from_buffer",
    "cl_khr_mipmap_image",
    "cl_khr_mipmap_image_writes",
)
IMAGE_FEATURES = ("__opencl_c_images", "__opencl_c_3d_image_writes", "__opencl_c_read_write_images")
_NEED_THE_DRIVERS_IMAGES = re.compile(
    "mipmap|msaa|gl_depth|cl_ext_image|_yuv|media_block_io|motion_estimation|egl_image"
)
_LIMITS = {
    "image2d_max_width": (word, 1 << 16),
    "image2d_max_height": (word, 1 << 16),
    "image3d_max_width": (word, 1 << 11),
    "image3d_max_height": (word, 1 << 11),
    "image3d_max_depth": (word, 1 << 11),
    "image_max_buffer_size": (word, 1 << 27),
    "image_max_array_size": (word, 1 << 11),
    "max_read_image_args": (uint, 128),
    "max_write_image_args": (uint, 64),
    "max_read_write_image_args": (uint, 64),
    "max_samplers": (uint, 16),
}
"""Where the driver has none of its own. Hosts size their tiles by these, so its own ones stay."""
_ALIGNMENTS = (_Info.IMAGE_PITCH_ALIGNMENT, _Info.IMAGE_BASE_ADDRESS_ALIGNMENT)


@cache
def limit(device: cl.Device, name: str) -> int:
    return int(query(device, name) or _LIMITS[name][1])


@cache
def formats(type: ImageType) -> list[Format]:
    """Without those whose size in memory the versions of OpenCL disagree on."""

    def is_offered(format: Format) -> bool:
        order = format.channel_order
        if order == "DEPTH":
            return type.dim == "2D"
        return bool(format.type.fields) or not (order.endswith(("x", "RGB")) and order != "ARGB")

    return list(filter(is_offered, FORMATS))


@handles("clGetDeviceInfo", gate=EVERY_CALL)
def get_device_info(device: int, name: int, *out: int) -> int | None:
    if name not in _CHANGEABLE:
        return None
    data = _answers(policy.for_device(device)).get(name)
    return None if data is None else answer(data, *out)


_CHANGEABLE = {
    *(_Info.DRIVER_VERSION, _Info.EXTENSIONS, _Info.IMAGE_SUPPORT),
    *(_IL_VERSION, _ILS_WITH_VERSION, _EXTENSIONS_WITH_VERSION, _OPENCL_C_FEATURES),
    *(getattr(_Info, name.upper()) for name in _LIMITS),
    *_ALIGNMENTS,
}


@cache
def _answers(on: Policy) -> dict[int, bytes]:
    (device,) = on.devices
    if not on.changes_anything:
        return {}
    # Hosts key their caches of binaries by this, and those with and without the layer differ.
    mark = " ".join(
        ["spirkit", VERSION, on.strategy.name, *filter(None, [policy.settings().route])]
    )
    answers = {_Info.DRIVER_VERSION: text(f"{device.driver_version} ({mark})")}
    added = [*IMAGE_EXTENSIONS * bool(on.layout), *["cl_khr_il_program"] * on.lacks_il]

    def is_kept(extension: str) -> bool:
        return not (on.layout and _NEED_THE_DRIVERS_IMAGES.search(extension))

    extensions = dict.fromkeys([*filter(is_kept, device.extensions.split()), *added])
    answers[_Info.EXTENSIONS] = text(" ".join(extensions))
    if on.layout:
        answers[_Info.IMAGE_SUPPORT] = uint(True)
        answers |= dict.fromkeys(_ALIGNMENTS, uint(1))
        for name, (pack, _) in _LIMITS.items():
            answers[getattr(_Info, name.upper())] = pack(limit(device, name))
    minors = range(LATEST_VERSION[1] + 1)
    if on.lacks_il:
        answers[_IL_VERSION] = text(" ".join(f"SPIR-V_1.{minor}" for minor in minors))
    if opencl_version(device) >= (3, 0):
        versions = _versions(device, _EXTENSIONS_WITH_VERSION)
        listed = ((name, versions.get(name, _version(1, 0))) for name in extensions)
        answers[_EXTENSIONS_WITH_VERSION] = _packed(listed)
        if on.layout:
            features = dict.fromkeys(IMAGE_FEATURES, _version(3, 0))
            features = _versions(device, _OPENCL_C_FEATURES) | features
            answers[_OPENCL_C_FEATURES] = _packed(features.items())
        if on.lacks_il:
            answers[_ILS_WITH_VERSION] = _packed(("SPIR-V", _version(1, each)) for each in minors)
    return answers


def _version(major: int, minor: int) -> int:
    return major << 22 | minor << 12


def _versions(device: cl.Device, name: int) -> dict[str, int]:
    try:
        listed = _NAME_AND_VERSION.iter_unpack(asked(below.clGetDeviceInfo, device.int_ptr, name))
    except Refused:
        return {}
    return {name.partition(b"\0")[0].decode(): version for version, name in listed}


def _packed(versions: Iterable[tuple[str, int]]) -> bytes:
    return b"".join(_NAME_AND_VERSION.pack(version, name.encode()) for name, version in versions)
