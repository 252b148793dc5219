"""Holds what a whole module declares against what it uses. Lowering declares all of this anew."""

from __future__ import annotations

from collections import Counter

from spirkit.codec.sections import Sections
from spirkit.errors import VerifyError
from spirkit.grammar import ENUMS
from spirkit.ir.requirements import requirements
from spirkit.ir.survey import Survey
from spirkit.ir.unit import Unit, callees_first, storage_of


def note_declaration_defects(unit: Unit, sections: Sections) -> None:
    _note_interfaces(unit, sections)
    records = sections.records
    for positions in sections.decorations.values():
        if len(positions) > 1:
            counts = Counter(tuple(records[position].operands[1:]) for position in positions)
            if len(counts) < len(positions):
                unit.defects.append((positions[-1], "a decoration is given twice"))


def check_declared(unit: Unit, contents: Survey, sections: Sections) -> None:
    known = ENUMS["Capability"].by_name
    for need, user in requirements(unit, contents).items():
        origin = user.origin if user else None
        if need.capabilities and not sections.enabled.intersection(need.capabilities):
            if unit.memory_model == "OpenCL" and all(
                "Shader" in (c, *known[c].capabilities) for c in need.capabilities
            ):
                raise VerifyError(
                    f"{need.what} is for shaders, and this is an OpenCL module", origin
                )
            unit.defects.append(
                (
                    origin,
                    f"{need.what} needs the capability {need.capabilities[0]}, which is not declared",
                )
            )
        if (
            need.version
            and need.version > unit.version
            and not set(need.extensions) & set(sections.extensions)
        ):
            version = "SPIR-V {}.{}".format(*need.version)
            if not need.extensions:
                raise VerifyError(
                    f"{need.what} needs {version}, which is later than the module's version", origin
                )
            unit.defects.append(
                (origin, f"{need.what} needs {version} or the extension {need.extensions[0]}")
            )


def _note_interfaces(unit: Unit, sections: Sections) -> None:
    for entry in unit.entry_points:
        position = sections.entry_points[entry.name]
        listed = {sections.definitions[id] for id in sections.records[position].operands[3:]}
        for variable in unit.global_variables(callees_first(entry.function)):
            is_due = unit.version >= (1, 4) or storage_of(variable.type) in ("Input", "Output")
            if is_due and variable.origin not in listed:
                unit.defects.append(
                    (variable.origin, "an entry point's interface lacks a variable")
                )
