"""Whether a target accepts a unit, and if not, which instruction needs what."""

from __future__ import annotations

from spirkit.conversion.features import needed_features
from spirkit.conversion.target import Target
from spirkit.errors import UnresolvedError, UnsupportedError
from spirkit.grammar import Version, spelling
from spirkit.ir.mangling import demangle
from spirkit.ir.requirements import Requirement, declare_requirements
from spirkit.ir.unit import Unit
from spirkit.ir.values import Instruction, Node, Parameter

UNTRANSLATED = "__spirkit_untranslated_"
"""Starts the name of an import that stands for a construct of the source, which the rest names."""
_TAKING_A_BLOCK = ("EnqueueKernel", "GetKernel", "__enqueue_kernel_", "__get_kernel_")
"""The starts of such instructions' names, and of clang's functions for them."""


def check_constructs(unit: Unit) -> None:
    """Refuses what no target gets: what the front end left out, and the enqueueing of blocks."""
    for function in unit.functions:
        linkage = function.decoration("LinkageAttributes")
        imported = linkage[0] if linkage and linkage[1] == "Import" else ""
        for user in function.uses:
            if imported.startswith(UNTRANSLATED):
                construct = imported.removeprefix(UNTRANSLATED).replace("_", " ")
                raise UnsupportedError(f"spirkit cannot compile {construct}", user.origin)
            if imported.startswith(_TAKING_A_BLOCK) or user.op.startswith(_TAKING_A_BLOCK):
                raise UnsupportedError("spirkit cannot compile enqueue on the device", user.origin)


def check_addressing(addressing: str, target: Target) -> None:
    bits = addressing.removeprefix("Physical")
    if bits.isdigit() and target.address_bits not in (None, int(bits)):
        raise UnsupportedError(
            f"the module has {bits}-bit addresses and {target.name} has {target.address_bits}-bit "
            f"ones: compile it for {'spirv64 or spir64' if bits == '32' else 'spirv32 or spir'}"
        )


def check_imports(unit: Unit) -> None:
    for node in (*unit.functions, *unit.global_variables()):
        linkage = node.decoration("LinkageAttributes")
        if not linkage or linkage[1] != "Import" or node.decoration("BuiltIn"):
            continue
        if not demangle(linkage[0]) and linkage[0] not in unit.provided:
            raise UnresolvedError(
                f"the import {linkage[0]!r} is unresolved: link the module that exports it, "
                "or define it",
                next(iter(node.uses), node).origin,
            )


def check_legal(unit: Unit, target: Target) -> None:
    """Also declares exactly the capabilities and extensions that the unit uses."""
    check_imports(unit)
    check_features(unit, target)


def check_features(unit: Unit, target: Target) -> None:
    check_addressing(unit.addressing, target)
    if unit.version > target.version:
        raise UnsupportedError(
            f"the module is SPIR-V {_dotted(unit.version)}, "
            f"and {target.name} takes up to {_dotted(target.version)}"
        )
    unmet = declare_requirements(unit, target.capabilities, target.extensions)
    # An instruction says more about the cause than a declaration does.
    for need, user in sorted(unmet, key=lambda pair: not isinstance(pair[1], Instruction)):
        message = f"{_subject(need, user)} needs {_lack(need, target)}, which {target.name} lacks"
        if need.capabilities == ("Float64",):
            message += "; narrow_doubles=True computes in float instead"
        raise UnsupportedError(message, user.origin if user else None)
    for what, feature, user in needed_features(unit):
        if not target.has_feature(feature):
            message = f"{what} needs {feature}, which {target.name} lacks"
            raise UnsupportedError(message, user.origin)


def _dotted(version: Version) -> str:
    return "{}.{}".format(*version)


def _subject(need: Requirement, user: Node | None) -> str:
    if isinstance(user, Instruction) and spelling(user.op) != need.what:
        return f"{spelling(user.op)}, for {need.what},"
    if isinstance(user, Parameter):
        return f"OpFunctionParameter {user.name!r}, for {need.what},"
    return need.what


def _lack(need: Requirement, target: Target) -> str:
    if need.capabilities and not set(need.capabilities) & set(target.capabilities):
        return f"the capability {' or '.join(need.capabilities)}"
    versions = [f"SPIR-V {_dotted(need.version)}"] if need.version else []
    return " or ".join([*versions, *(f"the extension {name}" for name in need.extensions)])
