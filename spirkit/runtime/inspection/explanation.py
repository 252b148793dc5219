"""A launch's lowering, stage by stage."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Any

import pyopencl as cl

from spirkit.backends.opencl_c import write_opencl_c
from spirkit.engine.trials.standing import Standing
from spirkit.ir.requirements import declare_requirements
from spirkit.ir.unit import Unit
from spirkit.module import Module
from spirkit.plan.plan import Descriptor, DeviceArgument, Plan
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.inspection.subject import built, rebuilt
from spirkit.runtime.inspection.width import describe_width
from spirkit.strategies.strategy import Strategy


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
    _, sizes, values, _ = chosen.checked(queue, global_size, local_size, args, global_offset)
    if strategy is not None:
        chosen = rebuilt(chosen, chosen.executable.context, strategy)
    executable, device, name = chosen.executable, queue.device, chosen.signature.name
    choice, standing = chosen.chooser.choice(device, values, sizes)
    variant, key, reason, refusals = choice
    stages: dict[str, Module] = {}

    def keep(stage: str, unit: Unit) -> None:
        declare_requirements(snapshot := replace(unit))
        stages[stage] = Module(snapshot)

    unit, _ = executable.build.lower(
        [name], describe_device(device), variant.strategy, key, observe=keep
    )
    route, route_reason = executable.build.route, executable.build.route_reason
    text = write_opencl_c(unit).text if route == "source" else None
    if variant.is_as_written:
        route_reason += ". There is nothing to lower, so the driver gets the OpenCL C as written"
    return Explanation(
        name,
        f"{device.name.strip()} ({device.platform.name})",
        variant.strategy.name,
        "; ".join([reason, *map(str, refusals)]),
        route,
        stages,
        text,
        variant.plan,
        route_reason,
        describe_width(executable, device, choice),
        standing,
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
    _width: str
    _standing: Standing

    def facts(self) -> dict[str, str]:
        facts = {
            "Device": self.device,
            "Strategy": f"{self.strategy}, because {self.reason}",
            "Route": f"{self.route}, because {self._route_reason}",
            "Width": self._width,
        }
        if self._standing != Standing():
            gain = self._standing.gain
            speed = f", at {gain:.2f} times the driver's speed" if gain else ""
            facts["Trials"] = self._standing.summary + speed
        return facts

    def plan_rows(self) -> Iterator[tuple[str, str, str]]:
        """Each argument, what it was specialised on, and how it is passed."""
        for source, (argument, bound) in enumerate(self._plan.arguments):
            yield str(argument), str(bound or ""), _numbered(self._plan.made_from(source))
        if added := self._plan.made_from(None):
            yield "(added)", "", _numbered(added)

    def steps(self) -> dict[str, list[str]]:
        """The lines of the code after each."""
        steps = {name: _functions(module) for name, module in self.stages.items()}
        return steps | ({"OpenCL C": self.opencl_c.splitlines()} if self.opencl_c else {})

    def __repr__(self) -> str:
        lines = [f"Kernel {self.kernel}"]
        lines += [f"{title}: {fact}" for title, fact in self.facts().items()]
        for argument, bound, passed in self.plan_rows():
            lines.append(
                f"{argument} [{bound}] -> {passed}" if bound else f"{argument} -> {passed}"
            )
        lines += [f"After {name}: {len(code)} lines" for name, code in self.steps().items()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from spirkit.display import results  # Only a notebook waits for Pygments.

        return results.explanation_html(self.kernel, self.facts(), self.plan_rows(), self.steps())


def _numbered(arguments: list[tuple[int, DeviceArgument]]) -> str:
    def name(each: DeviceArgument) -> str:
        return f"struct of {' '.join(each.fields)}" if isinstance(each, Descriptor) else each.holds

    return ", ".join(f"{index}: {name(each)}" for index, each in arguments) or "nothing"


def _functions(module: Module) -> list[str]:
    lines = (line.strip() for line in str(module).splitlines())
    return list(dropwhile(lambda line: line.split()[2:3] != ["OpFunction"], lines))
