"""Which arguments a launch has to hold against each other to find `VariantKey.apart`."""

from __future__ import annotations

from spirkit.ir.signature import Argument, Signature
from spirkit.ir.types import image_type
from spirkit.ir.unit import storage_of


def rivals(signature: Signature) -> dict[int, list[int]]:
    """For each image and pointer, the arguments that it must not meet to be apart, by position."""
    images = [index for index, each in enumerate(signature) if image_type(each.ir_type)]
    pointers = [*_pointers(signature, "UniformConstant"), *_pointers(signature, "CrossWorkgroup")]
    others = sorted([*images, *pointers])
    written = {index for index in others if _is_written(signature[index])}
    return {
        one: [other for other in others if other != one and written & {one, other}]
        for one in others
    }


def _pointers(signature: Signature, storage: str) -> list[int]:
    return [index for index, each in enumerate(signature) if storage_of(each.ir_type) == storage]


def _is_written(argument: Argument) -> bool:
    """A kernel may cast the `const` of a global pointer away."""
    return argument.access != "read_only" or storage_of(argument.ir_type) == "CrossWorkgroup"
