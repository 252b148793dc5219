"""Runs a compiler's programs, and tells an error in the source from a fault of theirs."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from spirkit.errors import BuildError

_ERROR_IN_SOURCE = re.compile(
    r":\d+:\d+: (fatal )?error: |^clang\S*: error: (?!unable|clang)|^error: (unknown|invalid)", re.M
)


class ToolchainFault(BuildError):
    """The source may be fine: the tool crashed, or met something that it cannot translate."""


def run_tool(
    command: Sequence[str], input: bytes = b"", reads_source: bool = False, name: str = ""
) -> tuple[bytes, str]:
    """Returns what the command writes, and what it remarks."""
    with tempfile.TemporaryDirectory() as empty:
        # clang crashes in a folder that it may not enter, and could include nothing from there.
        folder = None if os.path.isdir(os.curdir) else empty
        done = subprocess.run(command, input=input, cwd=folder, capture_output=True, check=False)
    remarks = done.stderr.decode(errors="replace").strip()
    if done.returncode:
        ending = f"it ended with status {done.returncode}"
        kind = BuildError if reads_source and _ERROR_IN_SOURCE.search(remarks) else ToolchainFault
        raise kind(f"{name or Path(command[0]).name} failed:\n{remarks or ending}")
    return done.stdout, remarks


@cache
def major_version(program: str) -> int | None:
    report = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    match = re.search(r"version (\d+)\.", report.stdout)
    return int(match[1]) if match else None
