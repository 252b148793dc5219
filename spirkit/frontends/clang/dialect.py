"""The OpenCL C that a source is compiled as: a device's version, extensions and features."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

_IMAGES = ("__opencl_c_images",)
_STOOD_IN = (
    *("cl_khr_fp16", "cl_khr_fp64", "__opencl_c_fp64", "cl_khr_depth_images"),
    *("cl_khr_3d_image_writes", "__opencl_c_3d_image_writes", "__opencl_c_read_write_images"),
    *("cl_khr_mipmap_image", "cl_khr_mipmap_image_writes"),
    *("__opencl_c_generic_address_space", "__opencl_c_program_scope_global_variables"),
)
"""What lowering can give a device that lacks it."""
_NEWEST = "-cl-std=CL3.1"
"""clang does not know this version, which is 3.0 with more of its features required."""
_PORTABLE = "CL1.2"
_ONLY_WARNINGS = ("implicit-int", "int-conversion", "incompatible-pointer-types")
"""Drivers' compilers are older than ours, and only warn of these."""
_BLOCK_TYPES = (
    ("cl_intel_subgroups", "", "uint"),
    ("cl_intel_subgroups_short", "_ui", "uint"),
    ("cl_intel_subgroups_short", "_us", "ushort"),
    ("cl_intel_subgroups_char", "_uc", "uchar"),
    ("cl_intel_subgroups_long", "_ul", "ulong"),
)
IMAGE_BLOCK_FUNCTIONS = "".join(
    f"""#if defined({extension}) && !defined(__opencl_c_images)
    __attribute__((overloadable, convergent))
    {type}{n} intel_sub_group_block_read{suffix}{n}(read_only image2d_t, int2);
    __attribute__((overloadable, convergent))
    void intel_sub_group_block_write{suffix}{n}(write_only image2d_t, int2, {type}{n});
    #endif\n"""
    for extension, suffix, type in _BLOCK_TYPES
    for n in ("", 2, 4, 8, 16)
    if n != 16 or type == "uchar"
)
"""clang's header declares these only from OpenCL C 2.0 on. Intel's driver has them in 1.2 too."""


def leniency(options: Sequence[str]) -> list[str]:
    return [] if "-Werror" in options else [f"-Wno-error={name}" for name in _ONLY_WARNINGS]


class Dialect(NamedTuple):
    """The default dialect is that of a device with all that Khronos defines."""

    version: int = 300
    """The device's version, as `__OPENCL_VERSION__` has it."""
    features: frozenset[str] | None = None
    """The device's extensions and features, as `Target.features` has them."""
    address_bits: int = 64
    is_embedded: bool = False
    language: str = _PORTABLE
    """The version that the device's driver compiles where the options name none."""
    prelude: str = ""
    """Text that comes before the source."""

    def languages(self, options: Sequence[str]) -> list[list[str]]:
        """The options to try, until the source compiles. What is valid elsewhere is not refused."""
        if any(option.startswith("-cl-std=") for option in options):
            return [["-cl-std=CL3.0" if each == _NEWEST else each for each in options]]
        return [[f"-cl-std={each}", *options] for each in dict.fromkeys([self.language, _PORTABLE])]

    def choices(self, known: Collection[str]) -> Iterator[frozenset[str]]:
        """What to offer a source, until it compiles. `known` is all that the compiler has.

        The first offer is the truth, so `#ifdef` means what it does to the driver. A source that
        needs more regardless gets it, and lowering then stands in for it or names what is lacking.
        """
        if self.features is None:
            offered = frozenset(name for name in known if name.startswith(("cl_khr", "__opencl_c")))
        else:
            offered = self.features.union(_IMAGES)  # Every device has images under spirkit.
        yield from dict.fromkeys([offered, offered.union(_STOOD_IN), offered.union(known)])

    def header(
        self, offered: Collection[str], known: Collection[str], options: Sequence[str]
    ) -> str:
        """A header that sets the macros that the compiler gets wrong, but not those of `options`."""
        lines = ["#pragma clang system_header"]
        for name, value in self._versions(options).items():
            lines += [f"#ifndef {name}", f"#define {name} {value}", "#endif"]
        if _NEWEST in options:
            lines += ["#undef __OPENCL_C_VERSION__", "#define __OPENCL_C_VERSION__ 310"]
        given = re.findall(r"(?<!\S)-[DU] ?(\w+)", " ".join(options))
        names = sorted({*known, *offered}.difference(given))
        features = [name for name in names if name.startswith("__opencl_c")]
        lines += _defining([name for name in names if name not in features], offered)
        if "cl_khr_fp16" in offered:  # Intel's driver has `half` without being asked.
            lines.append("#pragma OPENCL EXTENSION cl_khr_fp16 : enable")
        lines += ["#if __OPENCL_C_VERSION__ >= 300", *_defining(features, offered), "#endif"]
        return "\n".join([*lines, self.prelude, ""])

    def _versions(self, options: Sequence[str]) -> dict[str, int]:
        """The macros that tell the device's version and profile."""
        macros = {"__OPENCL_VERSION__": self.version}
        if self.is_embedded:
            macros["__EMBEDDED_PROFILE__"] = 1
        if self.version >= 310 or _NEWEST in options:
            macros["CL_VERSION_3_1"] = 310
        return macros


def _defining(names: Sequence[str], offered: Collection[str]) -> Iterator[str]:
    """The directives after which, of these macros, just the offered ones are defined."""
    for name in names:
        yield f"#undef {name}"
        if name in offered:
            yield f"#define {name} 1"
