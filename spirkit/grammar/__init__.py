"""The SPIR-V grammar: every instruction and enumerant, its operands, and what enables it.

Core instructions go by their names without `Op`. Extended instructions go by a prefix and their
own name: `cl.fmax` for OpenCL.std and `glsl.Floor` for GLSL.std.450.
"""

from spirkit.grammar.tables import (
    CORE,
    ENUMS,
    EXTENDED,
    INSTRUCTIONS,
    SET_OF_PREFIX,
    Entry,
    Slot,
    Table,
    Version,
    implied_capabilities,
    spelling,
)
from spirkit.grammar.walk import named_slots, walk

__all__ = [
    "CORE",
    "ENUMS",
    "EXTENDED",
    "INSTRUCTIONS",
    "SET_OF_PREFIX",
    "Entry",
    "Slot",
    "Table",
    "Version",
    "implied_capabilities",
    "named_slots",
    "spelling",
    "walk",
]
