"""piglit's program tests, compiled to SPIR-V and run as generated OpenCL C."""

import re
import zlib

import pyopencl as cl
import pytest
from piglit import Suite
from support import EVERY_PRODUCER, data_files, data_folder, produce, sampled

import spirkit

FILES = {
    name: None
    for folder in ("tests/cl/program/execute", "generated_tests/cl")
    for suffix in ("cl", "program_test")
    for name in data_files("SPIRKIT_PIGLIT", f"{folder}/**/*.{suffix}")
    if name != "missing"
} or ["missing"]
SHARE_IN_CI = 50

# By file and producer, the one kernel that gives wrong values from its SPIR-V.
KNOWN_FAILURES = {
    # The producer emits OpSatConvertUToS for convert_char4_sat(int4).
    ("vector-conversion", "clang22-O2"): "convert_int4_to_char4_sat",
    # Work-items race for one local variable.
    ("builtin-float-frexp-1.0.generated", "clang19-O0"): "test_1_frexp_local_float",
    ("builtin-float-frexp-1.0.generated", "intel"): "test_1_frexp_local_float",
    # The producer emits vload_halfn for vloada_half3.
    **{
        (f"vloada_half-float-{space}", "clang22-O2"): f"vloada_half3_{space}_offset"
        for space in ("constant", "global", "local", "private")
    },
}


def marked(name):
    in_ci = zlib.crc32(name.encode()) % SHARE_IN_CI == 0 or name == "missing"
    return pytest.param(name, marks=() if in_ci else pytest.mark.exhaustive)


def failing(queue, cases, source, options, symbols=None):
    """By case, what went wrong."""
    try:
        program = cl.Program(queue.context, source).build(options)
    except cl.Error as error:
        return {id(case): str(error) for case in cases}
    found = {}
    for case in cases:
        try:
            if not case.passes(
                queue, cl.Kernel(program, (symbols or {}).get(case.kernel, case.kernel))
            ):
                found[id(case)] = f"wrong values from {case.kernel}"
        except cl.Error as error:
            found[id(case)] = str(error)
    return found


def failing_after_spirv(queue, suite, module, kernel=None):
    """The whole file is one program. If a kernel stops that, each is one."""
    cases = [case for case in suite.cases if kernel in (None, case.kernel)]
    try:
        source = spirkit.lower(module, kernel)._source
    except spirkit.Error as error:
        if kernel:
            return {id(case): str(error) for case in cases}
        parts = (
            failing_after_spirv(queue, suite, module, name) for name in {c.kernel for c in cases}
        )
        return {key: value for part in parts for key, value in part.items()}
    return failing(queue, cases, source.text, suite.options, source.symbols)


@pytest.mark.parametrize("producer", sampled(EVERY_PRODUCER, EVERY_PRODUCER[:2]))
@pytest.mark.parametrize("name", [marked(name) for name in FILES])
@pytest.mark.only_on("pocl3", reason="it takes no SPIR-V, and the failures are known for it")
def test_what_passes_from_source_passes_after_spirv_and_back(
    queue, name, producer, record_property
):
    path = data_folder("SPIRKIT_PIGLIT") / name
    suite = Suite(path)
    if not suite.cases or not suite.suits(queue.device):
        pytest.skip("it has no case for this device")
    try:
        module = produce(suite.source, producer, *suite.options, "-Xclang", "-cl-ext=-cl_khr_fp16")
    except spirkit.BuildError:
        pytest.skip("clang does not compile it")
    except spirkit.ReadError as error:
        ours = {id(case): str(error) for case in suite.cases}
    else:
        ours = failing_after_spirv(queue, suite, module)
    suspects = [case for case in suite.cases if id(case) in ours]
    also_from_source = failing(queue, suspects, suite.source, suite.options) if ours else {}
    lost = [reason for key, reason in ours.items() if key not in also_from_source]
    record_property("passed", len(suite.cases) - len(ours))
    record_property("lost", len(lost))
    known = KNOWN_FAILURES.get((path.stem, producer))
    assert lost == ([f"wrong values from {known}"] if known else [])


REAL_MISTAKES = re.compile(
    "v_bswap_v2u16|v_clz_u16|v_firstbit_u16|constant_load_global_store_1|opencl_pmk_kernel"
    r"|vload(_half)?3_(local|private)_offset|test_\d+_\w+_local_float"
)
"""Oclgrind agrees on these kernels. The last ones race where the driver chooses a group of several."""
REAL_LINES = {
    "bswap": {209},
    "clz-optimizations": {304, 327, 328},
    "constant-load": {25},
    "pyrit-wpa-psk": {286},
}
"""By file, the lines of those mistakes that every driver has to show."""


@pytest.mark.filterwarnings("ignore::spirkit.errors.UncheckedWarning")
@pytest.mark.parametrize("name", [marked(name) for name in FILES])
def test_a_check_raises_no_false_alarm(queue, name):
    path = data_folder("SPIRKIT_PIGLIT") / name
    suite, found, lost = Suite(path), set(), []
    if not suite.cases or not suite.suits(queue.device):
        pytest.skip("it has no case for this device")
    try:
        program = spirkit.Program(queue.context, suite.source, check=True).build(suite.options)
    except spirkit.BuildError:
        pytest.skip("clang does not compile it")
    for case in suite.cases:
        try:
            lost += [] if case.passes(queue, program[case.kernel]) else [case]
        except spirkit.CheckError as error:
            assert REAL_MISTAKES.fullmatch(case.kernel), str(error)
            found |= set(map(int, re.findall(r"  at <source>:(\d+)", str(error))))
        except (spirkit.Error, cl.Error):
            lost.append(case)
    if path.stem in REAL_LINES:
        assert found == REAL_LINES[path.stem]
    also_from_source = failing(queue, lost, suite.source, suite.options) if lost else {}
    assert [case.kernel for case in lost if id(case) not in also_from_source] == []
