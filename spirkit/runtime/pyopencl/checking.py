"""Decides whether a launch is checked, and gives it to a build that looks for its mistakes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyopencl as cl

from spirkit.base.cells import running_shell
from spirkit.engine.build import Build
from spirkit.engine.source import Recipe, module_of
from spirkit.engine.source_lines import AS_WRITTEN, with_text_of_lines
from spirkit.errors import BuildError, Error, ModuleError
from spirkit.frontends.clang.dialect import Dialect
from spirkit.runtime.device.failures import Status
from spirkit.runtime.device.waiting import catch_up
from spirkit.runtime.launching.executable import Executable
from spirkit.runtime.launching.reports import raise_findings, remark
from spirkit.runtime.pyopencl.launcher import Launcher

_LACKS_ROOM = (Status.OUT_OF_RESOURCES, Status.INVALID_WORK_GROUP_SIZE)
"""The checks take local memory and registers."""
_by_default: bool | None = None


def check_launches(wanted: bool | None = True) -> None:
    """Whether launches are checked from now on, where their program does not say.

    With None, which is how it starts, they are in a notebook and nowhere else.
    """
    global _by_default
    _by_default = wanted


def _are_checked() -> bool:
    return bool(running_shell()) if _by_default is None else _by_default


class Checking:
    """Stands beside a program's executable. `explain`, `compare` and all queries still get that."""

    def __init__(self, plain: Executable, wanted: bool | None) -> None:
        # Each build has program-scope variables of its own, so such a program keeps to one.
        is_fixed = wanted is None and plain.build.source.sections.has_variables
        self.plain, self.wanted = plain, _are_checked() if is_fixed else wanted
        self._launchers: dict[str, list[Launcher]] = {}

    @property
    def is_on(self) -> bool:
        return _are_checked() if self.wanted is None else self.wanted

    def launch(
        self,
        plain: Launcher,
        queue: cl.CommandQueue,
        global_size: Any,
        local_size: Any,
        args: Sequence[Any],
        offset: Any,
        wait_for: Any,
    ) -> cl.Event:
        """It waits for the kernel, unless that waits for the user. A later launch then raises."""
        name, launch = plain.signature.name, (queue, global_size, local_size, args, offset)
        *_, events = plain.checked(*launch, wait_for)
        can_wait = catch_up(queue, events, math.inf)
        if name not in self._launchers:
            self._launchers[name] = [Launcher(e, plain.signature) for e in self._executables]
        refusal: Error | None = None
        for launcher in [*self._launchers[name]]:
            try:
                event = launcher.launch(*launch, events)
            except (BuildError, ModuleError) as error:
                self._launchers[name].remove(launcher)
                refusal = error
            except Error as error:
                if getattr(error, "code", None) not in _LACKS_ROOM:
                    raise
                refusal = error
            else:
                raise_findings(can_wait)
                return event
        event = plain.launch(*launch, events)  # If it fails too, its error is the user's.
        if refusal:
            remark(f"kernel {name!r} is not checked, since its checked build fails: {refusal}")
        return event

    @cached_property
    def _executables(self) -> list[Executable]:
        """A driver or a lowering may refuse unoptimised code, and take the usual one."""
        build, context = self.plain.build, self.plain.context
        settings = replace(build.settings, checks=True, tunes=False)
        found = [Executable(context, build.module, build.strategy, settings)]
        with suppress(Error):
            if recipe := _recipe_of(build):
                binary = with_text_of_lines(recipe.compile(*AS_WRITTEN).binary, recipe.source)
                own = replace(settings, options=(*settings.options, *AS_WRITTEN), recipe=None)
                found.insert(0, Executable(context, module_of(binary), build.strategy, own))
        return found


def _recipe_of(build: Build) -> Recipe | None:
    """None if a file of the source has been edited since."""
    file = build.module.source_file
    recipe = build.settings.recipe or (Recipe(file, (), Dialect()) if file else None)
    is_current = recipe and module_of(recipe.compile().binary).digest == build.module.digest
    return recipe if is_current else None
