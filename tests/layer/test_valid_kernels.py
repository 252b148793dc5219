"""Kernels that the bare driver runs give the same under the layer, and none is refused."""

import re
import sys

import pytest
from support import ROOT, need_clang

import spirkit

pytestmark = pytest.mark.also_on("pocl7", "pocl3")

HOST = sys.executable, ROOT / "tests/layer/valid_host.py"


def checks(driver):
    return ["choices", *["default_language"] * driver.startswith("pocl")]


def test_the_expectations_hold_without_the_layer(driver, bare):
    bare.output(*HOST, *checks(driver), *["in_place"] * (driver == "intel"))


def test_reads_and_writes_may_be_chosen_or_undefined(driver, bare):
    need_clang()
    done = bare.layered("--report").output(
        *HOST, *checks(driver), "undefined", "outside_without_addressing"
    )
    assert re.search(r"^by_type +buffer ", done.stderr.decode(), re.M)


def test_an_update_in_place_is_applied_once(driver, bare):
    if not driver.startswith(("intel", "pocl")):
        pytest.skip("a device with memory of its own keeps a copy for each object")
    need_clang()
    report = bare.layered("--report").output(*HOST, "in_place").stderr.decode()
    for name in ("buffers", "images", "image_to_buffer", "buffer_to_image"):
        assert re.search(rf"^{name} +buffer +\d+ +[\d.]+ +- +(8|16) ", report, re.M), report


def test_a_program_without_images_has_the_macros_that_its_host_expects(bare):
    need_clang()
    checks = "macros_of_the_driver", "added_macros"
    assert bare.layered().output(*HOST, *checks).stdout == bare.output(*HOST, *checks).stdout


def test_a_cpu_has_halves_whatever_its_driver_lacks(bare, device):
    need_clang()
    if not spirkit.device_target(device).is_cpu:
        pytest.skip("only a CPU gets them")
    ways = bare.ways(*HOST, "halves")
    assert ways["enabled"] == {"-"}
    assert (ways["halved"] == {"-"}) == ("cl_khr_fp16" in device.extensions)


def test_a_division_alone_takes_no_program_from_the_driver(bare):
    need_clang()
    report = bare.layered("--report").output(*HOST, "division").stderr.decode()
    assert re.search(r"^divide +- .* the driver", report, re.M), report


def test_a_linked_program_avoids_the_faults_of_the_driver(bare):
    need_clang()
    bare.layered().output(*HOST, "linked")


def test_a_broken_compiler_leaves_a_program_without_images_to_the_driver(bare, tmp_path):
    broken = tmp_path / "clang"
    broken.write_bytes(b"\0")
    broken.chmod(0o755)
    bare.layered().output("env", f"SPIRKIT_CLANG={broken}", *HOST, "division")
