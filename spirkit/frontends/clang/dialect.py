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
"""clang does not know it. It is 3.0 with more of its features required."""
_PORTABLE = "CL1.2"
_ONLY_WARNINGS = ("implicit-int", "int-conversion", "incompatible-pointer-types")
"""Drivers' compilers are older than ours, and only warn of these."""


def leniency(options: Sequence[str]) -> list[str]:
    return [] if "-Werror" in options else [f"-Wno-error={name}" for name in _ONLY_WARNINGS]


class Dialect(NamedTuple):
    """By default, that of a device with all that Khronos defines."""

    version: int = 300
    """Of the device, as `__OPENCL_VERSION__` has it."""
    features: frozenset[str] | None = None
    """As `Target.features` has them."""
    address_bits: int = 64
    is_embedded: bool = False
    language: str = _PORTABLE
    """What its driver compiles where the options name none."""

    def languages(self, options: Sequence[str]) -> list[list[str]]:
        """The options to try, until the source compiles. What is valid elsewhere is not refused."""
        if any(option.startswith("-cl-std=") for option in options):
            return [["-cl-std=CL3.0" if each == _NEWEST else each for each in options]]
        return [[f"-cl-std={each}", *options] for each in dict.fromkeys([self.language, _PORTABLE])]

    def choices(self, known: Collection[str]) -> Iterator[frozenset[str]]:
        """What to offer a source, until it compiles. `known` is all that the compiler has.

        The first is the truth, so `#ifdef` means what it does to the driver. A source that needs
        more regardless gets it, and lowering then stands in for it or names what is lacking.
        """
        if self.features is None:
            offered = frozenset(name for name in known if name.startswith(("cl_khr", "__opencl_c")))
        else:
            offered = self.features.union(_IMAGES)  # Every device has images under spirkit.
        yield from dict.fromkeys([offered, offered.union(_STOOD_IN), offered.union(known)])

    def header(
        self, offered: Collection[str], known: Collection[str], options: Sequence[str]
    ) -> str:
        """Sets the macros that the compiler gets wrong, but for those that `options` set."""
        given = re.findall(r"(?<!\S)-[DU] ?(\w+)", " ".join(options))
        macros = {"__OPENCL_VERSION__": self.version}
        if self.is_embedded:
            macros["__EMBEDDED_PROFILE__"] = 1
        if self.version >= 310 or _NEWEST in options:
            macros["CL_VERSION_3_1"] = 310
        newest = ["#undef __OPENCL_C_VERSION__", "#define __OPENCL_C_VERSION__ 310"]
        extensions: list[str] = newest * (_NEWEST in options)
        features: list[str] = []
        for name in sorted({*known, *offered}.difference(given)):
            lines = features if name.startswith("__opencl_c") else extensions
            lines += [f"#undef {name}", *[f"#define {name} 1"] * (name in offered)]
        return "\n".join(
            [
                "#pragma clang system_header",
                *(
                    f"#ifndef {name}\n#define {name} {value}\n#endif"
                    for name, value in macros.items()
                ),
                *extensions,
                # Intel's driver has `half` without being asked.
                *["#pragma OPENCL EXTENSION cl_khr_fp16 : enable"] * ("cl_khr_fp16" in offered),
                *("#if __OPENCL_C_VERSION__ >= 300", *features, "#endif\n"),
            ]
        )
