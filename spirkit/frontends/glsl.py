"""GLSL compute shaders, through a glslang on the PATH."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from spirkit.base import limits
from spirkit.base.text import shortened
from spirkit.codec.binary import decode
from spirkit.codec.listing import Listing, Record
from spirkit.errors import BuildError

_OF_DEBUGGING = ("String", "Source", "SourceContinued", "ModuleProcessed", "Line", "NoLine")


def glsl_with_lines(text: str, file: str) -> Listing:
    """The lines are kept beside the instructions, since people read those."""
    listing, texts = decode(compile_glsl(text, "-g")), text.split("\n")
    records, lines, line = list[Record](), dict[int, str](), 0
    for record in listing.records:
        if record.entry.name == "Line":
            line = record.operands[1]
        elif record.entry.name not in _OF_DEBUGGING:
            if 0 < line <= len(texts):
                lines[len(records)] = f"{file}:{line}\n{shortened(texts[line - 1])}"
            records.append(record)
    return replace(listing, records=records, source_lines=lines)


def compile_glsl(text: str, *options: str) -> bytes:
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
        done = subprocess.run([glslang, *flags, *options], input=text.encode(), capture_output=True)
        if done.returncode:
            log = (done.stdout + done.stderr).decode(errors="replace").removeprefix("stdin")
            raise BuildError(f"glslang failed:\n{log.strip()}")
        return output.read_bytes()
