"""LLVM IR, through llvmlite's SPIR-V target. LLVM aborts on some inputs, so it gets a process.

Run as a module, this is that process: a file's bytes in, SPIR-V out.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

from spirkit.base.llvm_extra import require_llvmlite, spirv_machine
from spirkit.errors import BuildError
from spirkit.frontends.llvm_fixes import avoid_back_end_faults, restore

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def compile_llvm(path: Path) -> bytes:
    require_llvmlite("reading LLVM IR")
    # -P keeps a user's files in the current folder from standing in for modules.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(
        command, input=path.read_bytes(), env=environment, capture_output=True, check=False
    )
    if done.returncode:
        message = (
            done.stderr.decode(errors="replace").strip()[:2000]
            or f"it died of signal {-done.returncode}"
        )
        raise BuildError(f"LLVM cannot make SPIR-V of {path}: {message}")
    return done.stdout


def _translate(data: bytes) -> bytes:
    llvm, machine = spirv_machine()
    module = (
        llvm.parse_bitcode(data)
        if data.startswith(_BITCODE)
        else llvm.parse_assembly(data.decode("utf-8-sig"))
    )
    module.verify()
    text = str(module)
    if not module.triple.startswith(("spir64", "spirv64")):
        raise RuntimeError(f"its target is {module.triple or 'not stated'}, not spir64 or spirv64")
    if re.search(
        r'!"(opencl\.)?(image\dd\w*|sampler)_t"|@_Z\w+ocl_(image|sampler)', text
    ) and not re.search(r'target\("spirv\.(Image|Sampler)"', text):
        raise RuntimeError(
            "it spells images and samplers as SPIR 1.2 does, as pointers and integers; "
            "compile it with clang 17 or later, which gives them target extension types"
        )
    module = llvm.parse_assembly(avoid_back_end_faults(text))
    module.triple = machine.triple
    return restore(bytes(machine.emit_object(module)), text)


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(_translate(sys.stdin.buffer.read()))
    except (RuntimeError, UnicodeDecodeError) as error:
        sys.exit(str(error))
