"""What a device says of itself under the layer."""

from __future__ import annotations

import re
import struct
import zlib
from collections.abc import Iterable

from spirkit.base.version import VERSION
from spirkit.codec.listing import LATEST_VERSION
from spirkit.engine.describing import QUERIES, Answers
from spirkit.layer.compiler.policy import HALVES, Policy

IMAGE_EXTENSIONS = (
    "cl_khr_3d_image_writes",
    "cl_khr_depth_images",
    "cl_khr_image2d_from_buffer",
    "cl_khr_mipmap_image",
    "cl_khr_mipmap_image_writes",
)
IMAGE_FEATURES = ("__opencl_c_images", "__opencl_c_3d_image_writes", "__opencl_c_read_write_images")
_NEED_THE_DRIVERS_IMAGES = re.compile("cl_ext_image")
_NEED_THE_DRIVERS_KERNELS = re.compile("mutable_dispatch")
_COMMAND_BUFFERS, _WITH_PROPERTIES = "cl_khr_command_buffer", (0, 9, 5)
"""Before this version, the functions for images had other parameters than the library's have."""
_LONGEST_VERSION = 63
"""Hosts such as x264 ask for the driver's version with 64 bytes, and give up if it is longer."""

_UINT, _SIZE, _NAME_AND_VERSION = map(struct.Struct, ("I", "N", "I64s"))
_LIMITS = {
    "image2d_max_width": (_SIZE, 1 << 16),
    "image2d_max_height": (_SIZE, 1 << 16),
    "image3d_max_width": (_SIZE, 1 << 11),
    "image3d_max_height": (_SIZE, 1 << 11),
    "image3d_max_depth": (_SIZE, 1 << 11),
    "image_max_buffer_size": (_SIZE, 1 << 27),
    "image_max_array_size": (_SIZE, 1 << 11),
    "max_read_image_args": (_UINT, 128),
    "max_write_image_args": (_UINT, 64),
    "max_read_write_image_args": (_UINT, 64),
    "max_samplers": (_UINT, 16),
}
"""The least of each. Inference engines put tensors into images that few drivers would take."""
_OF_HALVES = {
    "half_fp_config": struct.pack("Q", 0b111),  # Subnormals, infinities, and rounding to nearest.
    "preferred_vector_width_half": _UINT.pack(8),
    "native_vector_width_half": _UINT.pack(8),
}
_CHANGED = (
    *("driver_version", "extensions", "extensions_with_version", "opencl_c_features"),
    *("il_version", "image_support", *_LIMITS),
)
_CODES = {name: QUERIES[name].code for name in _CHANGED} | {
    "ils_with_version": 0x1061,
    "half_fp_config": 0x1033,
    "preferred_vector_width_half": 0x1034,
    "native_vector_width_half": 0x103C,
    "image_pitch_alignment": 0x104A,
    "image_base_address_alignment": 0x104B,
}
CHANGEABLE = frozenset(_CODES.values())


def limit(of_driver: Answers, name: str) -> int:
    return max(of_driver[name] or 0, _LIMITS[name][1])


def own_answers(on: Policy, position: int) -> dict[int, bytes]:
    """Those that take the place of the driver's, by their codes."""
    if not on.changes_anything:
        return {}
    of_driver = on.answers[position]
    # Hosts key their caches of binaries by this, and those of two strategies may differ.
    mark = ["spirkit", VERSION, on.strategy.name, *[on.settings.route] * on.settings.must_lower]
    mark += ["checked"] * on.settings.checks
    extensions, minors = _extensions(on, of_driver), range(LATEST_VERSION[1] + 1)
    answers = {
        "driver_version": _text(marked_version(of_driver["driver_version"], " ".join(mark))),
        "extensions": _text(" ".join(extensions)),
    }
    if on.layout:
        ones = ("image_support", "image_pitch_alignment", "image_base_address_alignment")
        answers |= dict.fromkeys(ones, _UINT.pack(1))
        answers |= {name: form.pack(limit(of_driver, name)) for name, (form, _) in _LIMITS.items()}
    if on.adds_halves:
        answers |= _OF_HALVES
    if on.lacks_il:
        answers["il_version"] = _text(" ".join(f"SPIR-V_1.{minor}" for minor in minors))
    if on.devices[position].opencl_version >= (3, 0):
        answers["extensions_with_version"] = _packed(extensions.items())
        if on.layout:
            features = dict.fromkeys(IMAGE_FEATURES, _version(3, 0))
            features = (of_driver["opencl_c_features"] or {}) | features
            answers["opencl_c_features"] = _packed(features.items())
        if on.lacks_il:
            answers["ils_with_version"] = _packed(("SPIR-V", _version(1, each)) for each in minors)
    return {_CODES[name]: data for name, data in answers.items()}


def marked_version(own: str, mark: str) -> str:
    whole = f"{own} ({mark})"
    if len(whole) <= _LONGEST_VERSION or len(own) > _LONGEST_VERSION:
        return whole
    short = f" (spirkit {zlib.crc32(whole.encode()):08x})"
    return own[: _LONGEST_VERSION - len(short)] + short


def _extensions(on: Policy, of_driver: Answers) -> dict[str, int]:
    """Those that work on the layer's objects, with their versions."""
    versions = of_driver["extensions_with_version"] or {}
    has_old_commands = versions.get(_COMMAND_BUFFERS, 0) < _version(*_WITH_PROPERTIES)

    def works(name: str) -> bool:
        return not (
            _NEED_THE_DRIVERS_KERNELS.search(name)
            or (on.layout and _NEED_THE_DRIVERS_IMAGES.search(name))
            or (on.layout and has_old_commands and "command_buffer" in name)
        )

    added = [*IMAGE_EXTENSIONS * bool(on.layout), *["cl_khr_il_program"] * on.lacks_il]
    added += [HALVES] * on.adds_halves
    names = [*filter(works, (of_driver["extensions"] or "").split()), *added]
    return {name: versions.get(name, _version(1, 0)) for name in names}


def _text(text: str) -> bytes:
    return text.encode() + b"\0"


def _version(major: int, minor: int, patch: int = 0) -> int:
    return major << 22 | minor << 12 | patch


def _packed(versions: Iterable[tuple[str, int]]) -> bytes:
    return b"".join(_NAME_AND_VERSION.pack(version, name.encode()) for name, version in versions)
