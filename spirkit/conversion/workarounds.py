"""The faults of drivers that spirkit steers around. Nothing else asks who made a driver
in order to avoid one.

Code asks whether a workaround is among a target's. For each, tests/conversion/test_workarounds.py
shows the fault on the bare driver, and shows it gone under spirkit, unless it only costs time.
"""

from __future__ import annotations

import platform
import re
from enum import Enum
from typing import NamedTuple

INTEL, POCL, MESA = "Intel", "The pocl project", "Mesa"
_EVERY_VERSION = ""


class _Fault(NamedTuple):
    vendor: str
    """How the name of the platform's vendor starts. Every row is about a driver for CPUs."""
    versions: str
    """A pattern for the start of the driver's version."""
    fault: str
    processors: str = ""
    """A pattern for the start of `platform.machine()`. A CPU's driver runs where spirkit does."""


class Workaround(_Fault, Enum):
    NO_VECTORISING_OF_RECURRENCES = (
        INTEL,
        _EVERY_VERSION,
        "Its vectoriser crashes on a loop like `a, b = b, a + b`.",
    )
    MARK_LIFETIMES_OF_ARRAYS = (
        INTEL,
        _EVERY_VERSION,
        "Its vectoriser fills only a part of a private array that has no lifetime marker.",
    )
    SPELL_OUT_MEMBERSHIP = (
        INTEL,
        _EVERY_VERSION,
        "It can end the process on `sub_group_elect`, `sub_group_broadcast_first` and the masks.",
    )
    NO_SUB_GROUPS_WITHOUT_THE_VECTORISER = (
        INTEL,
        _EVERY_VERSION,
        "Without its vectoriser, non-uniform sub-group functions are wrong or end the process.",
    )
    NO_VECTORS_FOR_MAD_SAT = (
        INTEL,
        _EVERY_VERSION,
        "Its `mad_sat` of 32 or 64 bits is wrong on vectors.",
    )
    HIDE_LOCAL_VARIABLES = (
        INTEL,
        _EVERY_VERSION,
        "It takes a pointer that is made of an integer never to reach a variable in local memory.",
    )
    VOLATILE_LOADS_FOR_BLENDS = (
        INTEL,
        _EVERY_VERSION,
        "It makes a masked store of a load, a select and a store, which is slow on AMD's processors.",
    )
    GUARD_LARGE_ANGLES = (
        POCL,
        _EVERY_VERSION,
        "In the trigonometry of floats, a lane that is NaN or at least 2^23 spoils the others.",
    )
    NO_VECTORS_FOR_POWERS_OF_DOUBLES = (
        POCL,
        r"[0-3]\.",
        "Its `pow`, `powr`, `fmod` and `remainder` are wrong on vectors of doubles.",
    )
    ALIGN_VECTORS_OF_HALVES = (
        POCL,
        _EVERY_VERSION,
        "Its `vload_half` and `vstore_half` of 8 or 16 can crash unless the address is aligned.",
        "x86|AMD64",
    )
    NO_STORES_OF_LONG_VECTORS = (
        POCL,
        r"[4-9]|\d\d",
        "From SPIR-V, `vstore` and `vstore_half` of more than 128 bits store other values.",
        "aarch64|arm64",
    )
    FILL_IN_ALPHA = (
        POCL,
        _EVERY_VERSION,
        "An image without alpha has 0 for it on the border, and in reads of integers.",
    )
    ROUND_LAYERS = (
        POCL,
        r"[0-3]\.",
        "It takes an array's layer to be normalized as the coordinates are, and rounds a half up.",
    )
    NO_IMAGES_OF_ONE_HALF = (
        POCL,
        r"[0-3]\.",
        "It misreads an image with one channel of halves, and drops what is written to it.",
    )
    GUARD_DIVISORS = (
        POCL,
        _EVERY_VERSION,
        "It survives an integer division by zero only by a signal handler, which others replace.",
    )
    OPENCL_C_3_BY_DEFAULT = (
        POCL,
        r"[3-9]|\d\d",
        "Without `-cl-std` it compiles OpenCL C 3.0, where the specification says 1.2.",
    )
    OPENCL_C_3_FOR_IMAGES = (
        POCL,
        r"[4-9]|\d\d",
        "It declares no image function under `-cl-std=CL1.2`.",
    )
    NO_QUERIES_OF_BUFFER_IMAGES = (
        POCL,
        r"[0-3]\.",
        "It ends the process when a kernel asks for the size or format of an `image1d_buffer_t`.",
    )
    GROUPS_THAT_FIT_THE_STACK = (
        POCL,
        _EVERY_VERSION,
        "It keeps a whole work-group's private arrays on one stack, and crashes where that "
        "overflows.",
    )
    NO_REPEATED_LOADS = (
        POCL,
        r"[7-9]|\d\d",
        "It repeats a load after a barrier, where the memory may have changed.",
    )
    DISGUISE_NESTED_LOOPS = (
        POCL,
        r"[4-9]|\d\d",
        "Between barriers, it takes nested loops to be alike in work-items that leave them apart.",
    )
    NO_SKIPPED_BARRIERS_IN_CHECKS = (
        POCL,
        _EVERY_VERSION,
        "Behind a barrier that may be skipped, a whole group can take its first work-item's branch.",
    )
    NO_BALLOTS = (
        POCL,
        r"[4-9]|\d\d",
        "It reports `cl_khr_subgroup_ballot`, and lacks most of its functions.",
    )
    NO_BINARIES = (
        POCL,
        _EVERY_VERSION,
        "Asked for a program's binary, it compiles a second time. It has a cache of its own.",
    )
    LOOK_FOR_THE_LINKER = (
        POCL,
        r".*\+debian",
        "It ends the process unless the linker `ld` is on the PATH.",
    )
    DISGUISE_GUARDED_LOADS = (
        MESA,
        _EVERY_VERSION,
        "It loads from an address that all work-items share, also in a branch that none takes.",
    )
    STATE_ALIGNMENTS = (
        MESA,
        _EVERY_VERSION,
        "It ends the process on a vector with an unused lane, from loads that state no alignment.",
    )
    NO_ADDRESSES_IN_CONSTANTS = (
        MESA,
        _EVERY_VERSION,
        "It builds no program with a constant table of pointers.",
    )
    NO_COLOURS_OF_HALVES = (
        MESA,
        _EVERY_VERSION,
        "It ends the process on an image function for halves.",
    )
    NO_JUMPS_INTO_LOOPS = (
        MESA,
        _EVERY_VERSION,
        "A loop of SPIR-V with more than one entry can run for ever.",
    )
    KEEP_ITS_IMAGES_AND_LANES = (
        MESA,
        _EVERY_VERSION,
        "It reads buffers lane by lane, so lowered and widened kernels lose to its own.",
    )
    NO_OPTIMISER = (
        "Oclgrind",
        _EVERY_VERSION,
        "It misreads the integers of odd widths, and the packed masks, that its own optimiser makes.",
    )


MAY_END_A_BUILD = frozenset(
    {
        Workaround.NO_VECTORISING_OF_RECURRENCES,
        Workaround.SPELL_OUT_MEMBERSHIP,
        Workaround.NO_SUB_GROUPS_WITHOUT_THE_VECTORISER,
    }
)
"""Code that needs one of these is never shown to the driver as it was written."""


def workarounds_for(vendor: str, driver_version: str) -> frozenset[Workaround]:
    return frozenset(
        each
        for each in Workaround
        if vendor.startswith(each.vendor) and re.match(each.versions, driver_version)
        if re.match(each.processors, platform.machine())
    )
