"""What the shim runs first. It runs it as a script, since the host's Python may lack spirkit."""

import gc
import importlib
import os
import signal
import sys


def start(shim: str, owns_python: bool) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        raise RuntimeError("the host's Python is older than 3.11")
    if owns_python and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Importing `signal` took it from the host.
    if owns_python:
        gc.disable()  # Imports leave no garbage, and looking for it takes a fifth of their time.
    is_new = "spirkit" not in sys.modules
    if is_new:  # Also where it finds the package, since the strategies are listed beside it.
        folders = os.environ["SPIRKIT_PYTHON_PATH"].split(os.pathsep)
        sys.path += [each for each in folders if each not in sys.path]
    loader = importlib.import_module("spirkit.runtime.device.loader")
    if is_new:
        loader.withdraw_pip_runtime(os.environ)
    importlib.import_module("spirkit.layer.handlers").install(shim)
    if owns_python:
        gc.freeze()
        gc.enable()
