"""LLVM IR for `spir64` from a lowered unit. It is written as text, since llvmlite's own IR
builder has no target extension types; LLVM then reads, verifies and optimises it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from spirkit.backends.llvm.file import File
from spirkit.backends.llvm.functions import write_function
from spirkit.backends.reduce import reduce_instructions
from spirkit.base.llvm_extra import require_llvmlite, spirv_machine
from spirkit.errors import BuildError, UnsupportedError
from spirkit.ir.unit import Unit


class Assembly(NamedTuple):
    text: str
    symbols: Mapping[str, str]
    """What each kernel is called in the text."""


def write_llvm(
    unit: Unit, optimize: bool = False, spir_1_2: bool = False, own_types: Collection[str] = ()
) -> Assembly:
    """Changes the unit. A pointer to one of the opaque `own_types` becomes a target extension type."""
    require_llvmlite("writing LLVM IR")
    if unit.addressing != "Physical64":
        raise UnsupportedError("LLVM IR is written for spir64, and the module has 32-bit addresses")
    reduce_instructions(unit)
    file = File(unit, spir_1_2, () if spir_1_2 else own_types)
    kernels = {entry.function: entry for entry in unit.entry_points}
    bodies = [
        write_function(file, each, kernels.get(each)) for each in unit.functions if each.blocks
    ]
    text = file.around(bodies)

    llvm, machine = spirv_machine()
    try:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.verify()
    except RuntimeError as error:
        raise BuildError(f"LLVM refused the generated IR: {error}") from None
    if optimize:
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        # Vectorising is the vendor's to do.
        options.loop_vectorization = options.slp_vectorization = False
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
    return Assembly(str(module) if optimize else text, file.symbols)
