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
from spirkit.frontends.declared import record_declared_types
from spirkit.frontends.llvm_fixes import avoid_back_end_faults, restore
from spirkit.frontends.llvm_integers import spell_out_integers
from spirkit.frontends.llvm_lines import NAME, VALUE, Lines, rewritten

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_EXTENSIONS = (
    "+SPV_EXT_shader_atomic_float_add,+SPV_EXT_shader_atomic_float_min_max,+SPV_INTEL_subgroups"
)
_AGGREGATE = r"(?:[\[{%]|<\{)"
_CHOICE_OF_AGGREGATES = re.compile(rf"^  {NAME} = (?:phi|select i1 {VALUE},) {_AGGREGATE}", re.M)
"""The back end takes an aggregate only on its way into memory or out of it."""
_SELECT_OF_AGGREGATES = (
    rf"select i1 ({VALUE}), ({_AGGREGATE}.*?) ({VALUE}|[\[{{<].*[\]}}>]), \3 (.+?)"
)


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
    text = spell_out_integers(_after("instruction_namer", text))
    if _CHOICE_OF_AGGREGATES.search(text):
        text = _after(
            "register_to_memory", rewritten(text, {_SELECT_OF_AGGREGATES: _through_memory})
        )
    module = llvm.parse_assembly(avoid_back_end_faults(text))
    module.triple = machine.triple
    return record_declared_types(restore(bytes(machine.emit_object(module)), text), text)


def _after(name: str, text: str) -> str:
    """One of LLVM's passes."""
    llvm, machine = spirv_machine()
    module, passes = llvm.parse_assembly(text), llvm.create_new_module_pass_manager()
    getattr(passes, f"add_{name}_pass")()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return str(module)


def _through_memory(lines: Lines, condition: str, type: str, chosen: str, other: str) -> str:
    first, second = (lines.new(f"alloca {type}") for _ in range(2))
    lines += [f"  store {type} {chosen}, ptr {first}", f"  store {type} {other}, ptr {second}"]
    return f"load {type}, ptr {lines.select(condition, first, second, 'ptr')}"


if __name__ == "__main__":
    spirv_machine()[0].set_option("spirkit", f"--spirv-ext={_EXTENSIONS}")
    try:
        sys.stdout.buffer.write(_translate(sys.stdin.buffer.read()))
    except (RuntimeError, UnicodeDecodeError) as error:
        sys.exit(str(error))
