"""OpenCL C 1.2 from a lowered unit, with later features only where the unit needs them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from spirkit.backends.opencl_c.file import File
from spirkit.backends.opencl_c.functions import write_function
from spirkit.backends.opencl_c.tables import write_nans_as_integers
from spirkit.backends.reduce import reduce_instructions
from spirkit.conversion.emulation.atomics import FLOAT_ATOMICS, by_swapping
from spirkit.ir.unit import Unit, callees_first
from spirkit.passes.rewrite import by_opcode, rewrite

UNWRITTEN = ("SubgroupShuffleINTEL", "SubgroupBufferBlockIOINTEL", "DotProduct")
"""Capabilities that only lowering can deal with."""


class Source(NamedTuple):
    text: str
    symbols: Mapping[str, str]
    """What each kernel is called in the text."""
    needs_opencl_2: bool


def write_opencl_c(unit: Unit) -> Source:
    """Changes the unit."""
    rewrite(unit, by_opcode(dict.fromkeys(FLOAT_ATOMICS, by_swapping)))
    reduce_instructions(unit)
    write_nans_as_integers(unit)
    file = File(unit)
    kernels = {entry.function: entry for entry in unit.entry_points}
    helpers = [
        function
        for function in callees_first(*kernels)
        if function.blocks and function not in kernels
    ]
    bodies = [write_function(file, helper, None) for helper in helpers]
    bodies += [write_function(file, entry.function, entry) for entry in unit.entry_points]
    return Source("\n\n".join([*file.head(), *bodies]) + "\n", file.symbols, file.needs_opencl_2)
