"""What a user asks of a build, and what OpenCL then tells of it."""

from __future__ import annotations

from dataclasses import dataclass

from spirkit.codec.declarations import Specialization
from spirkit.engine.source import Recipe

_BINARY_TYPES = {None: 0, "object": 1, "library": 2, "executable": 4}


@dataclass(frozen=True, kw_only=True)
class Settings:
    route: str = "auto"
    must_lower: bool = False
    """Whether the user wants every kernel to go through spirkit, even where nothing changes."""
    specialize: bool = True
    tunes: bool = False
    """Whether a first launch waits for all its trials."""
    checks: bool = False
    """Whether kernels look for their own mistakes."""
    narrow_doubles: bool = False
    without: tuple[str, ...] = ()
    """Capabilities that lowering is to stand in for, whether or not the device has them."""
    options: tuple[str, ...] = ()
    constants: Specialization | None = None
    recipe: Recipe | None = None
    """How the module was made, if it was made from OpenCL C."""
    is_linked_source: bool = False
    """Whether it was linked of objects from OpenCL C, which then have no one recipe."""

    @property
    def is_from_source(self) -> bool:
        return self.recipe is not None or self.is_linked_source


def binary_type(kind: str | None) -> int:
    """OpenCL's number for the `kind` of a `Binary`, or for no binary."""
    return _BINARY_TYPES[kind]
