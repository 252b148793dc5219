"""A C host gets from the layer what the specification promises."""

import re
import shutil
import subprocess

import pytest
from support import ROOT, need_clang, sampled, tool

import spirkit

pytestmark = pytest.mark.also_on("pocl7", "pocl3")

HERE = ROOT / "tests/layer"
CHECKS = ("commands", "lifetime", "image_errors", "kernels", "shared_memory", "linking", "events")
CHECKS += ("threads", "il", "save")


@pytest.fixture(scope="session")
def host(compiled):
    need_clang()
    return compiled("host", "-lOpenCL", "-lpthread")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scale.spv").write_bytes(spirkit.load(HERE / "scale.spvasm").to_bytes())


def strategy_of(done):
    """That `--report` gives for the kernel."""
    return set(re.findall(r"^scale +(\S+) +\d+ ", done.stderr.decode(), re.M))


@pytest.mark.only_on("intel", reason="no other has all that the host asks for")
def test_the_expectations_hold_without_the_layer(bare, host):
    bare.output(host, *CHECKS, "load")


def test_the_api_works_and_a_later_process_loads_a_binary(under, host):
    under.layered().output(host, *CHECKS, "finer_errors", "mipmaps")
    assert strategy_of(under.layered("--report").output(host, "load")) == {"buffer"}


@pytest.mark.once
@pytest.mark.parametrize("strategy", ["tiled", "i32-sampler"])
def test_it_works_under_another_strategy(bare, host, strategy):
    checks = CHECKS if strategy == "tiled" else ("kernels", "il", "linking")
    done = bare.layered("--report", "--strategy", strategy).output(host, *checks)
    assert strategy_of(done) == {strategy}


def test_a_binary_of_version_1_still_loads(context, imageless, host):
    shutil.copy(ROOT / "tests/data/program-v1.bin", "scale.bin")
    imageless.layered().output(host, "load")


@pytest.mark.once
@pytest.mark.parametrize("name", ["eager", *sampled(["kestrel", "inverted"], in_ci={"inverted"})])
def test_a_plugin_gives_the_device_its_images(context, imageless, with_plugins, host, name):
    options = ("--report",) if name == "eager" else ("--report", "--strategy", name)
    done = with_plugins(imageless).layered(*options).output(host, *CHECKS, "mipmaps")
    assert strategy_of(done) == {name}


def test_the_slots_are_those_of_khronos_header():
    functions = (ROOT / "spirkit/layer/functions.h").read_text()
    listed = re.findall(r'^\w+\((\d+), (\w+), "(\w+)"', functions, re.M)
    known = [each for each in listed if each[1] != "clGetKernelSuggestedLocalWorkSize"]  # Of 3.1.
    assert len(known) > 60
    lines = [
        "#define CL_TARGET_OPENCL_VERSION 300",
        "#include <CL/cl_icd.h>",
        "#include <stddef.h>",
    ]
    lines.append(
        "template <class R, class... A> constexpr bool fits(R (*)(A...), const char *f) {"
        "  return (((*f++ == 'I') == (sizeof(A) == 4)) && ...) && !*f; }"
    )
    for slot, name, format in known:
        lines.append(f'static_assert(offsetof(cl_icd_dispatch, {name}) == 8 * {slot}, "{name}");')
        lines.append(f'static_assert(fits(cl_icd_dispatch().{name}, "{format}"), "{name}");')
    command = [tool("clang-22"), "-x", "c++", "-std=c++17", "-fsyntax-only", "-nostdinc++", "-"]
    text = "\n".join(lines)
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
