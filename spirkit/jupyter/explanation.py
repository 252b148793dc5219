"""A launch's lowering, stage by stage."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, dropwhile, pairwise
from typing import Any

import pyopencl as cl

from spirkit import lowering
from spirkit.backends.opencl_c import write_opencl_c
from spirkit.ir.requirements import declare_requirements
from spirkit.ir.unit import Unit
from spirkit.jupyter.highlighting import ASSEMBLY, OPENCL_C, Code, side_by_side
from spirkit.jupyter.markup import Markup, document, table, tag
from spirkit.jupyter.subject import built, rebuilt
from spirkit.module import Module
from spirkit.runtime.choice import choose
from spirkit.strategies.plan import Plan
from spirkit.strategies.strategy import Strategy

_STAGES = {
    "read": "the kernel and what it calls, repaired and verified",
    "prepare": "inline and promote, until each image operation names its arguments",
    "strategy": "convert the opaque types, and fold the known formats and samplers",
    "tune": "compute several pixels in each work-item",
    "fit": "stand in for what the device lacks",
}
_PLAN_HEADINGS = ("Argument", "Specialised on", "Passed as device arguments")


def explain(
    kernel: Any,
    queue: cl.CommandQueue,
    global_size: Sequence[int],
    local_size: Sequence[int] | None,
    *args: Any,
    global_offset: Sequence[int] | None = None,
    strategy: str | Strategy | None = None,
) -> Explanation:
    """How a launch with these arguments is lowered. The kernel is built, but does not run."""
    chosen = built(kernel, queue)
    _, _, values, _ = chosen._checked(queue, global_size, local_size, args, global_offset)
    if strategy is not None:
        chosen = rebuilt(chosen, chosen._compiler.context, strategy)
    compiler, device, name = chosen._compiler, queue.device, chosen.signature.name
    variant, bindings, reason, refusals = choose(compiler, chosen.signature, device, values)
    stages: dict[str, Module] = {}

    def keep(stage: str, unit: Unit) -> None:
        declare_requirements(snapshot := replace(unit))
        stages[stage] = Module(snapshot)

    target = compiler.target(device)
    unit, _ = lowering.lower(compiler.source, [name], target, variant.strategy, bindings, keep)
    return Explanation(
        name,
        f"{device.name.strip()} ({device.platform.name})",
        variant.strategy.name,
        "; ".join([reason, *map(str, refusals)]),
        compiler.route,
        stages,
        write_opencl_c(unit).text if compiler.route == "source" else None,
        variant.plan,
        compiler.route_reason,
    )


@dataclass(frozen=True, repr=False)
class Explanation:
    kernel: str
    device: str
    strategy: str
    reason: str
    route: str
    stages: dict[str, Module]
    """The module after each."""
    opencl_c: str | None
    """What the driver gets on the source route."""
    _plan: Plan
    _route_reason: str

    def _facts(self) -> list[tuple[str, str]]:
        lanes = self._plan.lanes
        return [
            ("Device", self.device),
            ("Strategy", f"{self.strategy}, because {self.reason}"),
            ("Route", f"{self.route}, because {self._route_reason}"),
            ("Width", f"{lanes} pixels for each work-item" if lanes > 1 else "not widened"),
        ]

    def _plan_rows(self) -> Iterator[tuple[str, str, str]]:
        plan, indices = self._plan, count()

        def numbered(parts: Sequence[Any]) -> str:
            names = (p if isinstance(p, str) else f"struct of {' '.join(p)}" for p in parts)
            return ", ".join(f"{next(indices)}: {name}" for name in names) or "nothing"

        for each in plan.arguments:
            yield str(each.argument), str(each.bound or ""), numbered(each.parts)
        added = [f"bytes of {plan.arguments[index].argument.name}" for index in plan.sized]
        added += ["a program-scope variable"] * len(plan.shared)
        if added := added + ["global size", "global offset"] * (plan.lanes > 1):
            yield "(added)", "", numbered(added)

    def _steps(self) -> list[tuple[str, Code]]:
        steps = [(name, _functions(module)) for name, module in self.stages.items()]
        if self.opencl_c:
            steps.append(("OpenCL C", Code(self.opencl_c.splitlines(), OPENCL_C)))
        return steps

    def __repr__(self) -> str:
        return "\n".join(
            [
                f"Kernel {self.kernel}",
                *(f"{title}: {fact}" for title, fact in self._facts()),
                *(f"{a}{f' [{b}]' if b else ''} -> {c}" for a, b, c in self._plan_rows()),
                *(f"After {name}: {len(code.lines)} lines" for name, code in self._steps()),
            ]
        )

    def _repr_html_(self) -> str:
        steps = self._steps()
        return document(
            table(("Kernel", self.kernel), self._facts()),
            table(_PLAN_HEADINGS, self._plan_rows()),
            *(_stage(before, after, after[0] == "strategy") for before, after in pairwise(steps)),
            _section("Before and after", "all stages at once", steps[0][1], steps[-1][1], False),
        )


def _functions(module: Module) -> Code:
    lines = (line.strip() for line in str(module).splitlines())
    return Code(list(dropwhile(lambda line: line.split()[2:3] != ["OpFunction"], lines)), ASSEMBLY)


def _stage(before: tuple[str, Code], after: tuple[str, Code], is_open: bool) -> Markup:
    name, code = after
    purpose = _STAGES.get(name, "write source for the driver")
    if before[1] == code:
        return tag("p", tag("b", name), f": {purpose} (nothing to do)")
    return _section(name, purpose, before[1], code, is_open)


def _section(title: str, purpose: str, before: Code, after: Code, is_open: bool) -> Markup:
    sizes = f"{len(before.lines):,} → {len(after.lines):,} lines"
    heading = tag("summary", tag("b", title), f": {purpose} ({sizes})")
    sides = side_by_side(before, after, ("Before", "After"))
    return tag("details", heading, sides, **({"open": ""} if is_open else {}))
