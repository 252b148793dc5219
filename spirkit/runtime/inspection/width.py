"""Says how wide a kernel is, or why and at which line of its source it stayed narrow."""

from __future__ import annotations

import pyopencl as cl

from spirkit.codec.declarations import Declarations
from spirkit.engine.source_lines import place_in_source
from spirkit.passes.widen import Refusal
from spirkit.plan.plan import Texels
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.launching.choice import Choice
from spirkit.runtime.launching.executable import Executable


def describe_width(executable: Executable, device: cl.Device, choice: Choice) -> str:
    launch = choice.variant.plan.launch
    refusal = launch.why_narrow
    if refusal is None:
        has_texels = any(isinstance(each, Texels) for each in choice.variant.plan.device_arguments)
        widening = launch.schedule.widening.described("pixel" if has_texels else "lane")
        return f"{widening} for each work-item"
    if refusal.origin is None:
        return f"not widened, because {refusal.reason}"
    place = _place_in_opencl_c(executable, device, choice, refusal)
    place = place or executable.build.module.disassembler.place(refusal.origin)
    return f"not widened, because {refusal.reason}, at {place}"


def _place_in_opencl_c(
    executable: Executable, device: cl.Device, choice: Choice, refusal: Refusal
) -> str | None:
    kernel, strategy = choice.variant.plan.kernel, choice.variant.strategy

    def origin(source: Declarations) -> int | None:
        described = describe_device(device)
        _, plans = executable.build.lower([kernel], described, strategy, choice.key, source=source)
        again = plans[kernel].launch.why_narrow
        return again.origin if again and again.reason == refusal.reason else None

    return place_in_source(executable.build.settings.recipe, origin)
