"""The faults of the compilers that write SPIR-V. Nothing else asks who wrote a module in order to
avoid one.

Code asks whether a fault is among a producer's. A producer that has shown a fault is taken to have
it in every version but those that were measured to be sound, so each treatment has to be right
where its fault is absent too. A repair of what is plainly invalid needs no row, and serves every
producer.
"""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from spirkit.codec.listing import LLVM_BACK_END, TRANSLATOR


class Finding(NamedTuple):
    """What has been measured of one fault in one producer. Versions are LLVM's major ones."""

    producer: int
    """Its number in Khronos' registry of generators."""
    faulty: range
    """The versions in which the fault has been seen."""
    sound: range = range(0)
    """The versions that have been shown not to have it. Only these go without the treatment."""


def _versions(first: int, last: int) -> range:
    return range(first, last + 1)


_BACK_END_21_TO_22 = Finding(LLVM_BACK_END, faulty=_versions(21, 22))
_BACK_END_22 = Finding(LLVM_BACK_END, faulty=_versions(22, 22))
_TRANSLATOR_19 = Finding(TRANSLATOR, faulty=_versions(19, 19))


class CompilerFault(Enum):
    def __init__(self, description: str, *findings: Finding) -> None:
        self.description, self.findings = description, findings

    # The front ends avoid these in the LLVM IR, since the SPIR-V no longer shows what was meant.

    SIGNS_OF_CONVERSIONS = (
        "It takes the wrong sign in `convert_T` and `convert_T_sat` between integers.",
        _BACK_END_21_TO_22,
    )
    ALIGNED_HALF3 = ("It compiles `vloada_half3` as `vload_half3`.", _BACK_END_21_TO_22)
    LEVELS_OF_MIPMAPS = (
        "It drops the level or the gradients of a read, and takes a write's level for its colour.",
        _BACK_END_21_TO_22,
    )
    SCOPES_OF_BARRIERS = (
        "It takes a barrier's memory scope for the group that has to meet there.",
        _BACK_END_21_TO_22,
    )
    INTEGER_DOT_PRODUCTS = ("It takes the integers of `dot` for floats.", _BACK_END_21_TO_22)
    ATOMIC_LOADS_AND_STORES = (
        "It swaps the order and the scope of `atomic_load`, and drops those of `atomic_store`.",
        _BACK_END_21_TO_22,
    )
    DEFAULTS_OF_ATOMICS = (
        "It makes an atomic with the default order or scope relaxed, or of the work-group.",
        _BACK_END_21_TO_22,
    )
    ELEMENTS_OF_COPIES = ("It guesses the element type of `async_work_group_copy`.", _BACK_END_22)
    GROUP_FUNCTIONS = ("It crashes on some functions of groups and sub-groups.", _BACK_END_21_TO_22)
    ODD_SAMPLERS = ("It crashes on a sampler with two modes of a kind.", _BACK_END_21_TO_22)
    LDEXP_INTRINSIC = ("It has no instruction for `llvm.ldexp`.", _BACK_END_21_TO_22)
    ODD_WIDTHS = ("It widens integers of odd widths, and does not wrap them.", _BACK_END_22)
    TYPES_OF_LOCAL_ARRAYS = (
        "It may give a `local` array the type of its first use, and so one byte.",
        _BACK_END_22,
    )
    ADDRESSES_OF_BLOCKS = (
        "It writes the address of a block's function, and so an invalid module.",
        _BACK_END_22,
    )
    SIGNED_BOOLEANS = (
        "It converts `condition ? -1 : 0` to the float 1.0.",
        _BACK_END_21_TO_22,
        _TRANSLATOR_19,
    )
    RUN_TIME_FENCE_FLAGS = (
        "It gives a barrier no fence if the flags are a run-time value.",
        _BACK_END_21_TO_22,
        _TRANSLATOR_19,
    )

    # Lowering makes these good in any module of the producer, also in a `.spv` file.

    LOST_FENCES = (
        "Of fence flags that are not constant, it keeps an order and no memory to order.",
        _TRANSLATOR_19,
    )
    HOISTED_DIVISIONS = (
        "It moves an integer division above the test that its divisor is not zero.",
        _BACK_END_22,
    )
    WIDTHS_OF_MASKS = (
        "It makes a mask of a truncation and an extension, and keeps the operand's width.",
        _BACK_END_22,
    )
    OFFSETS_OF_QUERIES = (
        "A query of an image's format gives SPIR-V's enumerant in place of the API's constant.",
        _BACK_END_22,
    )
    SCALAR_EXPONENTS = ("It leaves the exponent of a vector's `ldexp` a scalar.", _BACK_END_22)
    SHORT_VARIABLES = (
        "It may give a private struct or array the type of its first member.",
        _BACK_END_22,
    )
    POINTERS_TO_ARRAYS = (
        "It gives `vload` and `vstore` the address of an array for that of its first element.",
        _BACK_END_22,
    )


def faults_of(producer: int, version: int | None) -> frozenset[CompilerFault]:
    """The faults that a producer may have. A version of None is unknown."""
    return frozenset(
        fault
        for fault in CompilerFault
        for finding in fault.findings
        if finding.producer == producer and version not in finding.sound
    )


def faults_of_generator(generator: int) -> frozenset[CompilerFault]:
    """The faults that a module may have, by the word in its header that names its producer."""
    producer, version = divmod(generator, 1 << 16)
    # The translator writes the same number whichever LLVM it belongs to.
    return faults_of(producer, version if producer == LLVM_BACK_END else None)
