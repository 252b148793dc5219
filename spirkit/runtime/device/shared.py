"""The buffers that hold a program's program-scope variables. Each device has its own."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyopencl as cl

from spirkit.engine.code import STORE_ADDRESS
from spirkit.passes.globals import SharedVariable
from spirkit.plan.plan import Plan, Variable
from spirkit.runtime.device import driver
from spirkit.runtime.images.storage import buffer_of


class SharedBuffers:
    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self.context, self.device = context, device
        self._by_origin: dict[int | None, cl.Buffer] = {}

    def bind(self, kernel: cl.Kernel, plan: Plan) -> None:
        """Sets a kernel's program-scope variables. Its plan also lists all that they point into."""
        arguments = enumerate(plan.device_arguments)
        variables = {
            index: each.variable for index, each in arguments if isinstance(each, Variable)
        }
        new = [each for each in variables.values() if each.origin not in self._by_origin]
        buffers = self._by_origin | {
            each.origin: buffer_of(self.context, each.initial.ljust(each.size, b"\0"))
            for each in new
        }
        if any(each.addresses for each in new):
            self._store_addresses(new, buffers)
        self._by_origin = buffers
        for index, variable in variables.items():
            kernel.set_arg(index, buffers[variable.origin])

    def _store_addresses(
        self, variables: Sequence[SharedVariable], buffers: dict[int | None, cl.Buffer]
    ) -> None:
        program = driver.build(self.context, self.device, STORE_ADDRESS)
        store = cl.Kernel(program, STORE_ADDRESS.kernel)
        queue = cl.CommandQueue(self.context, self.device)
        for variable in variables:
            for at, target, offset in variable.addresses:
                holder = buffers[variable.origin]
                store(queue, (1,), None, holder, np.int32(at), buffers[target], np.int32(offset))
        queue.finish()
