"""GLSL compute shaders, through a glslang on the PATH."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path

from spirkit.base import limits
from spirkit.errors import BuildError


def compile_glsl(text: str) -> bytes:
    limits.check_size(len(text), "the source")
    glslang = shutil.which("glslang") or shutil.which("glslangValidator")
    if glslang is None:
        raise BuildError(
            "compiling GLSL needs glslang, and the PATH has none. Install it with "
            "`apt install glslang-tools` or `conda install -c conda-forge glslang`"
        )
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "shader.spv")
        flags = ["--stdin", "-S", "comp", "--target-env", "vulkan1.1", "-o", str(output)]
        done = subprocess.run([glslang, *flags], input=text.encode(), capture_output=True)
        if done.returncode:
            log = (done.stdout + done.stderr).decode(errors="replace").removeprefix("stdin")
            raise BuildError(f"glslang failed:\n{log.strip()}")
        return output.read_bytes()
