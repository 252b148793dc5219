"""Keeps a launch from making a mistake that it is certain to make. The layer does without this."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from spirkit.errors import Error
from spirkit.ir.types import Pointer
from spirkit.lowering.rehearsal import LaunchFacts
from spirkit.plan.plan import Plan
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.device.failures import Status, with_code
from spirkit.runtime.images.image import Image
from spirkit.runtime.launching.choice import formats_and_samplers
from spirkit.runtime.launching.executable import Executable
from spirkit.runtime.launching.geometry import Geometry
from spirkit.strategies.applying.mistakes import may_be_mistaken


class LaunchCheck:
    """Checks the launches that have these images, samplers and sizes, and any other arguments."""

    def __init__(
        self, executable: Executable, device: cl.Device, kernel: str, facts: LaunchFacts
    ) -> None:
        self.build, self.device = executable.build, describe_device(device)
        self.kernel, self.facts = kernel, facts
        self.rehearsal = self.build.rehearsal(kernel, self.device)
        self._passed: LaunchFacts | None = None

    def __call__(self, values: Sequence[Any]) -> None:
        deciding, arguments = self.rehearsal.deciding, self.rehearsal.arguments
        pointers = (i for i in deciding if isinstance(arguments[i].ir_type, Pointer))
        facts = self.facts._replace(
            numbers={i: values[i] for i in deciding if isinstance(values[i], bytes)},
            null_pointers={i: values[i] is None for i in pointers},
        )
        if facts == self._passed:
            return
        try:
            self.build.rehearse(self.kernel, self.device, facts)
        except Error as error:
            raise with_code(error, Status.INVALID_KERNEL_ARGS) from None
        self._passed = facts


def check_for(
    executable: Executable, device: cl.Device, plan: Plan, values: Sequence[Any], sizes: Geometry
) -> LaunchCheck | None:
    """The check for these launches, or None where no access of the kernel would be a mistake."""
    bound = formats_and_samplers([each.argument for each in plan.arguments], values)
    if 0 in sizes.global_size or not may_be_mistaken(plan, bound):
        return None
    extents = {i: m.description.sizes for i, m in enumerate(values) if isinstance(m, Image)}
    extents |= {i: _extents(m) for i, m in enumerate(values) if isinstance(m, cl.Image)}
    facts = LaunchFacts(
        bound, extents, global_size=sizes.global_size, global_offset=sizes.global_offset or ()
    )
    return LaunchCheck(executable, device, plan.kernel, facts)


def _extents(image: Any) -> tuple[int, ...]:
    """An extent that an image lacks is zero to OpenCL."""
    return tuple(filter(None, (image.width, image.height, image.depth, image.array_size)))
