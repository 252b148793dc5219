"""Runs other programs on the benchmark's device, with or without the layer."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence

import pyopencl as cl

from spirkit.errors import Error
from spirkit.layer.environment import without_pip_runtime
from spirkit.runtime.device import loader
from spirkit.runtime.device.targets import device_target

_EXEC = (sys.executable, "-m", "spirkit", "exec", "--")


class Host:
    def __init__(self, device: cl.Device) -> None:
        platform, target = device.platform, device_target(device)
        self.device = platform.name, str(platform.get_devices().index(device))
        self._variables = without_pip_runtime()
        if target.is_cpu and "Intel" in platform.name and (runtime := loader.pip_runtime()):
            self._variables["OCL_ICD_VENDORS"] = str(runtime)

    def run(self, side: str, command: Sequence[str]) -> str:
        words = [*(_EXEC if side == "layer" else ()), *command]
        done = subprocess.run(
            words, env=self._variables, capture_output=True, text=True, check=False
        )
        if done.returncode or "failed" in done.stderr.lower():  # FFmpeg may still exit with 0.
            raise Error(f"{command[0]} failed:\n{done.stderr}")
        return done.stdout
