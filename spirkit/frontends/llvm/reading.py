"""LLVM IR, through llvmlite's SPIR-V target. LLVM aborts on some inputs, so it gets a process.

Run as a module, this is that process: a file's bytes in, SPIR-V out.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from spirkit.base.llvm_extra import require_llvmlite, spirv_machine
from spirkit.codec.compiler_faults import faults_of
from spirkit.codec.listing import LLVM_BACK_END
from spirkit.errors import BuildError
from spirkit.frontends.declared import argument_lists, record_declared_types
from spirkit.frontends.llvm.fixes import write_around
from spirkit.frontends.llvm.integers import spell_out_integers
from spirkit.frontends.llvm.lines import NAME, VALUE, Lines, rewritten
from spirkit.frontends.llvm.opaque_types import inlining_image_helpers
from spirkit.frontends.llvm.retyping import with_target_types
from spirkit.frontends.llvm.spir import lacks_access, refuse_unread_types, with_present_conventions
from spirkit.frontends.llvm.syntax import in_present_syntax, without_debug_information

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_ARCHITECTURE = re.compile(r"spirv?(?P<bits>32|64)|spir\b")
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
    module = _parse(data)
    if not (spir := _ARCHITECTURE.match(module.triple)):
        raise RuntimeError(f"its target is {module.triple or 'not stated'}, not spir64 or spirv64")
    llvm, machine = spirv_machine(int(spir["bits"] or 32))
    text = _with_names(with_present_conventions(str(module)))
    if 'target("spirv.' not in text:
        text = _with_opaque_types(text)
    text = spell_out_integers(text)
    if _CHOICE_OF_AGGREGATES.search(text):
        text = _after(
            "register_to_memory", rewritten(text, {_SELECT_OF_AGGREGATES: _through_memory})
        )

    def write(ir: str) -> bytes:
        module = llvm.parse_assembly(ir)
        module.triple = machine.triple
        return bytes(machine.emit_object(module))

    faults = faults_of(LLVM_BACK_END, llvm.llvm_version_info[0])
    return record_declared_types(write_around(faults, text, write), text)


def _parse(data: bytes) -> Any:
    llvm, _ = spirv_machine()
    module = (
        llvm.parse_bitcode(data)
        if data.startswith(_BITCODE)
        else llvm.parse_assembly(in_present_syntax(data.decode("utf-8-sig")))
    )
    # One kernel may call another, though LLVM no longer allows it with the kernels' convention.
    text = re.sub(r"^(  [^\"\n]*\bcall) spir_kernel ", r"\1 spir_func ", str(module), flags=re.M)
    module = llvm.parse_assembly(text)
    module.verify()
    return module


def _with_names(text: str) -> str:
    """Names every value. A kernel's arguments get the names in its metadata, if it has those."""
    module = spirv_machine()[0].parse_assembly(without_debug_information(text))
    for kernel, lists in argument_lists(text).items():
        function, names = module.get_function(kernel), lists.get("kernel_arg_name", [])
        instructions = (each for block in function.blocks for each in block.instructions)
        for value in (*function.arguments, *function.blocks, *instructions):
            if value.name and value.name in names:
                value.name = ""
        for argument, name in zip(function.arguments, names, strict=False):
            argument.name = name
    return _after("instruction_namer", str(module))


def _with_opaque_types(text: str) -> str:
    refuse_unread_types(text)
    if lacks_access(text):
        text = _after("instruction_namer", _after("always_inliner", inlining_image_helpers(text)))
    text = with_target_types(text)
    try:
        spirv_machine()[0].parse_assembly(text)
    except RuntimeError as error:
        raise RuntimeError(
            f"it treats an image, a sampler or an event as a number or an address: {error}"
        ) from None
    return text


def _after(name: str, text: str) -> str:
    """The IR after the pass of LLVM that has this name."""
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
