"""llvmlite, which is optional."""

from importlib import import_module, util
from typing import Any

from spirkit.errors import UnsupportedError


def require_llvmlite(feature: str) -> None:
    if util.find_spec("llvmlite") is None:
        raise UnsupportedError(
            f'{feature} needs llvmlite: install spirkit\'s `llvm` extra, with `pip install ".[llvm]"`'
        )


def spirv_machine(address_bits: int = 64) -> tuple[Any, Any]:
    """llvmlite's binding module, and its target machine for SPIR-V."""
    llvm = import_module("llvmlite.binding")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(f"spirv{address_bits}v1.4-unknown-unknown")
    return llvm, target.create_target_machine(codemodel="default")
