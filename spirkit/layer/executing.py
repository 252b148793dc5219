"""Puts a program in this process's place, with the layer on."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from spirkit.base.text import printable
from spirkit.layer import environment

_NOT_FOUND, _NOT_RUNNABLE = 127, 126
"""As a shell reports them."""


def replace_process(command: Sequence[str], wishes: environment.Wishes) -> NoReturn:
    given = environment.without_pip_runtime()
    variables = environment.variables(given, wishes)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    if wishes.check:
        from spirkit.layer.watching import watch_a_child

        variables[environment.FINDINGS] = watch_a_child()
    try:
        os.execvpe(command[0], [*command], given | variables)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        print(printable(f"Error: cannot run {command[0]!r}: {cause}"), file=sys.stderr)
        sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE)
