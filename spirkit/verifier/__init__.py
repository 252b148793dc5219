"""The checks that keep a faulty module from a driver. They run on a unit that has been repaired."""

from __future__ import annotations

from spirkit.ir.rules import check_types
from spirkit.ir.unit import Unit, callees_first
from spirkit.verifier.decorations import check_decorations
from spirkit.verifier.environment import check_environment
from spirkit.verifier.functions import check_function
from spirkit.verifier.locate import at


def verify(unit: Unit) -> None:
    """Raises VerifyError at the first fault. Harmless ones are added to `unit.defects`."""
    global_values = unit.global_values()
    for value in global_values:
        with at(value):
            check_types(value.op, value.type, value.operands)
    for function in unit.functions:
        check_function(unit, function)
    callees_first(*unit.functions)
    check_decorations(unit, global_values)
    check_environment(unit, global_values)
