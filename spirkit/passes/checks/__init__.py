"""Makes a kernel find its own mistakes, and survive them.

    before                  after
    out[i] = x;             if (4 * i <= out_size - 4) out[i] = x;
                            else note(report, 1, 4 * i, out_size);

The kernel gets more parameters: the size behind each pointer, a report, and for local memory the
room for its shadow. Its images are still opaque, so that the checks hold under every strategy.
"""

from __future__ import annotations

from spirkit.base import limits
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import Array, Struct, Type, i32, is_int, reachable_types
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Instruction, Undef, null
from spirkit.passes.addresses import bypass_generic_cast
from spirkit.passes.checks.barriers import check_barriers, meets_otherwise
from spirkit.passes.checks.findings import Checks, Findings
from spirkit.passes.checks.images import ImageChecks, ImageFacts
from spirkit.passes.checks.loops import end_stuck_loops
from spirkit.passes.checks.memory import MemoryChecks
from spirkit.passes.checks.provenance import Provenance, follow_addresses
from spirkit.passes.checks.shadow import Shadow
from spirkit.passes.cleanup import cleanup
from spirkit.passes.inline import inline, inlined_size
from spirkit.passes.promote import promote
from spirkit.passes.rewrite import inserting, rewrite, rewrite_function
from spirkit.passes.split import split_copies, split_variables

__all__ = ["Checks", "ImageFacts", "add_checks"]


def add_checks(
    unit: Unit, images: ImageFacts, is_unoptimised: bool, avoids_skipping: bool
) -> Checks:
    """For the unit's only kernel.

    An optimiser may index past a row on purpose, so only in other code is that a mistake.
    """
    if inlined_size(unit, lambda _: True) > limits.INLINED_INSTRUCTIONS:
        return Checks(remarks=((None, "it is too long to be checked"),))
    _flatten(unit)
    kernel = unit.kernel.function
    with inserting(unit, kernel, kernel.blocks[0], 0) as b:
        findings = Findings(b)
        provenance = Provenance(b, findings)
    shadow = Shadow.of(unit, provenance, findings)
    rules = (
        provenance.follow,
        MemoryChecks(provenance, findings, shadow, is_unoptimised).checked,
        ImageChecks(kernel, images, findings).checked,
    )

    def rule(b: Builder, old: Instruction) -> Expr | None:
        return next((new for each in rules if (new := each(b, old)) is not None), None)

    rewrite_function(unit, kernel, rule)
    provenance.close_phis()
    obstacle = meets_otherwise(kernel)
    end_stuck_loops(unit, findings, obstacle)
    if shadow:
        shadow.begin()
    cleanup(unit)
    wait = shadow.pass_barrier if shadow else lambda b: None
    check_barriers(unit, findings, obstacle, wait, avoids_skipping)
    promote(unit, lambda type: type is i32)
    cleanup(unit)
    return findings.checks(provenance.bounded, has_shadow=shadow is not None)


def _flatten(unit: Unit) -> None:
    """Afterwards one function has all accesses, and only real memory is loaded and stored."""
    inline(unit, lambda _: True)
    kernel, variables = unit.kernel.function, None
    kernel.control = frozenset()
    while variables != (variables := {*kernel.variables}):
        rewrite(unit, bypass_generic_cast)
        split_copies(unit, _holds_a_pointer)
        cleanup(unit)
        split_variables(unit, _holds_a_pointer)
        promote(unit, lambda type: not isinstance(type, Array | Struct))
    # A test and its access could otherwise see different values.
    for each in kernel.instructions():
        if any(map(_is_undefined_position, each.operands)):
            each.set_operands(
                [null(o.type) if _is_undefined_position(o) else o for o in each.operands]
            )
    cleanup(unit)
    follow_addresses(unit)


def _holds_a_pointer(type: Type) -> bool:
    return any(map(storage_of, reachable_types(type)))


def _is_undefined_position(operand: object) -> bool:
    return isinstance(operand, Undef) and bool(is_int(operand.type) or storage_of(operand.type))
