"""The kernel that `explain` or `compare` is given, built as it is or for another strategy."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pyopencl as cl

from spirkit.errors import ArgumentError
from spirkit.ir.numbers import describe
from spirkit.runtime.images.image import context_of
from spirkit.runtime.launching.executable import Executable
from spirkit.runtime.pyopencl.kernel import Kernel
from spirkit.runtime.pyopencl.launchable import Launchable
from spirkit.runtime.pyopencl.launcher import Launcher
from spirkit.strategies import registry
from spirkit.strategies.strategy import Strategy


def built(given: Any, queue: cl.CommandQueue) -> Launcher:
    if isinstance(given, Launchable):
        return given.built_for(context_of(queue), "auto").launcher
    if not isinstance(given, Kernel):
        raise ArgumentError(
            "expected a kernel, from @spirkit.kernel, a cell magic or `program.NAME`, "
            f"but got {describe(given)}"
        )
    return given.launcher


def rebuilt(kernel: Launcher, context: cl.Context, strategy: str | Strategy) -> Launcher:
    """The kernel for this context and strategy, with every other setting of its program."""
    old, chosen = kernel.executable.build, registry.find_or_auto(strategy)
    settings = replace(old.settings, must_lower=chosen is not None or old.settings.route != "auto")
    return Launcher(Executable(context, old.module, chosen, settings), kernel.signature)
