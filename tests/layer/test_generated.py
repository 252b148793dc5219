"""The native library's generated headers agree with what they were made from."""

import re
import runpy
import subprocess

from support import ROOT, tool

NATIVE = ROOT / "spirkit/layer/native"
OPENCL = (NATIVE / "opencl.h").read_text()
LATER = {"clGetKernelSuggestedLocalWorkSize"}
"""Of OpenCL 3.1, which Debian's header lacks. They follow its last slot."""


def members(record):
    """Its body, and the names of its members in order."""
    body = re.search(rf"^struct {record} {{\n(.*?)^}};", OPENCL, re.M | re.S)[1]
    return body, [re.search(r"\* (\w+)[);]", line)[1] for line in body.splitlines()]


def assert_compiles_after_khronos_header(lines):
    head = ["#define CL_TARGET_OPENCL_VERSION 300", "#include <CL/cl_icd.h>", "#include <cstddef>"]
    command = [tool("clang-22"), "-x", "c++", "-std=c++17", "-fsyntax-only", "-"]
    text = "\n".join([*head, *lines])
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_the_messages_are_what_the_tool_writes():
    lines = runpy.run_path(str(ROOT / "tools/generate_messages.py"))["lines"]
    written = (NATIVE / "messages.h").read_text()
    assert written == "\n".join(lines()), "run `python tools/generate_messages.py`"


def test_the_slots_and_signatures_are_those_of_khronos_header():
    body, names = members("Dispatch")
    known = [each for each in names if each.startswith("cl") and each not in LATER]
    assert len(known) > 60
    # A type that both declare has to be the same, or its second declaration is an error.
    lines = re.findall(r"^typedef .*", OPENCL, re.M)
    lines.append(f"struct Dispatch {{\n{body}}};")
    for name in known:
        places = f"offsetof(Dispatch, {name}) == offsetof(cl_icd_dispatch, {name})"
        types = f"__is_same(decltype(Dispatch::{name}), decltype(cl_icd_dispatch::{name}))"
        lines += [f"static_assert({places});", f"static_assert({types});"]
    for name in LATER:
        lines.append(f"static_assert(offsetof(Dispatch, {name}) >= sizeof(cl_icd_dispatch));")
    assert_compiles_after_khronos_header(lines)


def test_the_constants_are_those_of_khronos_header():
    constants = re.findall(r"^inline constexpr (\w+) (CL_\w+) = (.*);", OPENCL, re.M)
    assert len(constants) > 100
    lines = ["#include <CL/cl_layer.h>"]
    lines += [f"static_assert({type}({name}) == ({value}));" for type, name, value in constants]
    assert_compiles_after_khronos_header(lines)


def test_each_function_that_is_called_or_hooked_is_declared():
    code = "".join(each.read_text() for each in NATIVE.glob("*.[hc]*"))
    named = set(re.findall(r"\b(?:below|hooks)\s*\.\s*(cl\w+)", code))
    assert len(named) > 60
    assert not named.difference(members("Dispatch")[1]), "run tools/generate_opencl.py"
