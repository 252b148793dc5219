"""Verifying a whole module."""

from __future__ import annotations

from spirkit import verifier
from spirkit.base.collector import collector_paused
from spirkit.codec.lift import lift
from spirkit.conversion.fences import fit_fences
from spirkit.conversion.hints import drop_hints
from spirkit.conversion.legality import check_features
from spirkit.conversion.target import Target
from spirkit.errors import UnsupportedError, VerifyError
from spirkit.module.module import Module, check_is
from spirkit.passes.repair import repair
from spirkit.verifier.declared import check_declared, note_declaration_defects


@collector_paused()
def find_defects(module: Module, target: Target | None = None, wanted: bool = True) -> list[str]:
    """Verify a module, and return what lowering would repair if that is `wanted`."""
    check_is(Module, module)
    check_is(Target, target or Target())
    try:
        declarations = module.declarations
        with module.explaining():
            unit = lift(declarations)
            repair(unit)
            check_declared(unit, verifier.verify(unit), declarations.sections)
            if wanted:
                note_declaration_defects(unit, declarations.sections)
            if target:
                drop_hints(unit, target)
                fit_fences(unit, target)
                check_features(unit, target)
    except UnsupportedError as error:
        raise VerifyError(str(error)) from None
    if not wanted:
        return []
    first: dict[str, list[int | None]] = {}
    for origin, defect in (*declarations.defects, *unit.defects):
        first.setdefault(defect, []).append(origin)
    return [
        module.locate(defect + f" ({len(origins)} times)" * (len(origins) > 1), origins[0])
        for defect, origins in first.items()
    ]


def verify(module: Module, target: Target | None = None, strict: bool = False) -> None:
    """Raise VerifyError for a faulty module. Defects that lowering repairs count only if `strict`."""
    defects = find_defects(module, target, wanted=strict)
    if defects:
        raise VerifyError("\n".join(defects))
