"""The checks that keep a faulty module from a driver. They run on a unit that has been repaired."""

from __future__ import annotations

from spirkit.ir.rules import check_types
from spirkit.ir.survey import Survey, survey
from spirkit.ir.unit import Unit, callees_first
from spirkit.verifier.decorations import check_decorations
from spirkit.verifier.environment import check_environment
from spirkit.verifier.functions import check_function
from spirkit.verifier.locate import at


def verify(unit: Unit) -> Survey:
    """Raises VerifyError at the first fault. Harmless ones are added to `unit.defects`."""
    contents = survey(unit)
    for value in (*contents.global_values, *contents.kinds):
        with at(value):
            check_types(value.op, value.type, value.operands)
    for function in unit.functions:
        check_function(unit, function)
    callees_first(*unit.functions)  # It refuses recursion.
    check_decorations(unit, contents)
    check_environment(unit, contents)
    return contents
