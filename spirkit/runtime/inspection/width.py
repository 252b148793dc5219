"""Says how wide a kernel is, or why and at which line of its source it stayed narrow."""

from __future__ import annotations

import re
from contextlib import suppress

import pyopencl as cl

from spirkit import lowering
from spirkit.errors import Error
from spirkit.frontends.clang import TEXT_FILE
from spirkit.module import Module
from spirkit.passes.widen import Refusal
from spirkit.runtime.choice import Choice
from spirkit.runtime.compiler import Compiler


def describe_width(compiler: Compiler, device: cl.Device, choice: Choice) -> str:
    launch = choice.variant.plan.launch
    refusal = launch.why_narrow
    if refusal is None:
        rows = launch.schedule.rows
        return f"{launch.lanes} pixels {f'in each of {rows} rows ' * (rows > 1)}for each work-item"
    if refusal.origin is None:
        return f"not widened, because {refusal.reason}"
    place = _place_in_opencl_c(compiler, device, choice, refusal)
    place = place or compiler.module._disassembler.place(refusal.origin)
    return f"not widened, because {refusal.reason}, at {place}"


def _place_in_opencl_c(
    compiler: Compiler, device: cl.Device, choice: Choice, refusal: Refusal
) -> str | None:
    """Lines would slow down every build, so the source is compiled again to have them."""
    recipe, plan = compiler.settings.recipe, choice.variant.plan
    if recipe is None:
        return None
    with suppress(Error):
        module = Module(recipe.compile("-gline-tables-only").binary)
        target, strategy = compiler.target(device), choice.variant.strategy
        _, plans = lowering.lower(
            module._declarations, [plan.kernel], target, strategy, choice.bindings
        )
        again = plans[plan.kernel].launch.why_narrow
        if again and again.reason == refusal.reason and again.origin is not None:
            line = module._disassembler.source_line(again.origin)
            return line and re.sub(rf".*{re.escape(TEXT_FILE)}:", "<source>:", line)
    return None
