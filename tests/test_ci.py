"""CI selects tests by their markers, and fails if one that it selected skips on every driver."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT

SAMPLES = """
import os
import pytest

pytestmark = pytest.mark.also_on("pocl7")

@pytest.fixture
def context(): ...

@pytest.fixture
def driver():
    return os.environ["DRIVER"]

def test_repeated(context): ...

def test_without_a_device(): ...

@pytest.mark.once
@pytest.mark.oclgrind
def test_slow(context): ...

@pytest.mark.once
@pytest.mark.only_on("pocl3", reason="it is old")
def test_particular(context): ...

@pytest.mark.parametrize("needed", ["intel", "pocl7"])
def test_choosy(context, driver, needed):
    if driver != needed:
        pytest.skip("another driver")
"""


def pytest_on(driver, folder, *options):
    """Runs the folder's tests under the project's settings, as if on this driver."""
    shutil.copy(ROOT / "tests/conftest.py", folder)
    command = [sys.executable, "-m", "pytest", "-v", "-c", ROOT / "pyproject.toml", folder]
    command += [f"--rootdir={folder}", f"--junitxml={folder / driver}.xml", *options]
    environment = os.environ | {"DRIVER": driver}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The folder with the reports of a small CI run, and what ran on each driver."""
    folder = tmp_path_factory.mktemp("ci")
    (folder / "test_samples.py").write_text(SAMPLES)
    done = {"intel": pytest_on("intel", folder)}
    for driver in ("pocl7", "pocl3", "oclgrind"):
        done[driver] = pytest_on(driver, folder, f"--marked-for={driver}")
    passed = {
        driver: set(re.findall(r"::test_(\S+) PASSED", each.stdout))
        for driver, each in done.items()
    }
    return folder, passed


def test_markers_say_what_runs_where(runs):
    _, passed = runs
    assert passed == {
        "intel": {"repeated", "without_a_device", "slow", "choosy[intel]"},
        "pocl7": {"repeated", "choosy[pocl7]"},
        "pocl3": {"particular"},
        "oclgrind": {"slow"},
    }


def test_a_test_that_skips_on_every_driver_fails_the_check(runs):
    folder, _ = runs

    def check(*drivers):
        reports = [folder / f"{driver}.xml" for driver in drivers]
        command = [sys.executable, ROOT / "tools/check_skips.py", *reports]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, re.findall(r"::test_(\S+)", done.stdout)

    assert check("intel", "pocl7", "pocl3") == (0, [])
    assert check("intel", "pocl7") == (1, ["particular"])
    assert check("intel", "pocl3") == (1, ["choosy[pocl7]"])
    assert check() == (1, [])


def test_a_marker_cannot_name_a_driver_that_ci_lacks(tmp_path):
    (tmp_path / "test_samples.py").write_text(
        SAMPLES.replace('also_on("pocl7")', 'also_on("pcol7")')
    )
    done = pytest_on("intel", tmp_path)
    assert done.returncode and "also_on names pcol7" in done.stderr
