"""The process in which builds are tried, as its caller sees it. `runtime/trials` is the other side."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any, NamedTuple

from spirkit.engine.trials.standing import Entrant
from spirkit.errors import Error


class Failed(Error):
    """A step of a trial went wrong. The message is a clause that says how."""


class Built(NamedTuple):
    twin: Entrant | None
    """An earlier entrant with the same code."""
    why_narrow: str
    is_scattered: bool


class Worker:
    """Its caller starts it, and again after a call that it did not survive."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self.seconds = 0.0
        """The processor's time that all calls have taken."""

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start(self, driver_library: str) -> None:
        if getattr(sys, "frozen", False):  # Its executable is the user's application.
            raise Failed("a frozen application has no Python to start")
        variables = {name: value for name, value in os.environ.items() if name != "OPENCL_LAYERS"}
        variables["PYTHONPATH"] = os.pathsep.join(filter(os.path.isabs, sys.path))
        if driver_library:
            variables["OCL_ICD_VENDORS"] = driver_library
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "spirkit.runtime.trials", str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=variables,
            )
        except OSError as error:
            raise Failed(f"no process could be started for it: {error.strerror}") from None

    def call(self, patience: float, name: str, *arguments: object) -> Any:
        """Calls a method of `runtime.trials.measuring.Bench`, and waits so many seconds for it."""
        process = self._process
        assert process and process.stdin and process.stdout
        is_late = threading.Event()

        def give_up() -> None:
            is_late.set()
            process.kill()

        watch = threading.Timer(patience, give_up)
        watch.daemon = True
        try:
            pickle.dump((name, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            watch.start()
            answer, seconds = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.stop()
            cause = "took too long" if is_late.is_set() else "ended the process that tried it"
            raise Failed(f"it {cause}") from None
        finally:
            watch.cancel()
        self.seconds += seconds
        if isinstance(answer, Failed):
            raise answer
        return answer

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError), process:  # It closes the pipes, in which data may be left.
                pass
