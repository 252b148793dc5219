"""llvmlite, which is optional."""

from importlib import import_module, util
from typing import Any

from spirkit.errors import UnsupportedError


def require_llvmlite(feature: str) -> None:
    if util.find_spec("llvmlite") is None:
        raise UnsupportedError(
            f'{feature} needs llvmlite: install spirkit\'s `llvm` extra, with `pip install ".[llvm]"`'
        )


def spirv_machine() -> tuple[Any, Any]:
    """llvmlite's binding module, and its target machine for SPIR-V."""
    llvm = import_module("llvmlite.binding")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm, llvm.Target.from_triple("spirv64v1.4-unknown-unknown").create_target_machine(
        codemodel="default"
    )
