"""Trials in both faces. tests/rigged decides who is fastest, and all else is real."""

import json
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from support import ROOT, need_clang

import spirkit

pytestmark = [pytest.mark.needs("lowering"), pytest.mark.also_on("pocl7", "pocl3")]
NUMBERS = np.arange(64 * 16)
FIRST = {
    "whole": 3 * NUMBERS + 1,
    "real": NUMBERS + np.sqrt(NUMBERS),
    "image": 2 * NUMBERS,
    "prints": 2 * NUMBERS,
}


class Run(NamedTuple):
    widths: set
    """For the ways in which the kernel ran, whether they were wide. `Program` tells only the last."""
    trials: str
    is_the_drivers: bool
    output: bytes


@pytest.fixture(params=["pyopencl", pytest.param("program", marks=pytest.mark.once)])
def face(request):
    return request.param


@pytest.fixture
def log(tmp_path):
    """Gives for each sample so far its kernel, its worker, and how many other workers ran."""
    (path := tmp_path / "samples").touch()
    return lambda: [line.split() for line in path.read_text().splitlines()]


@pytest.fixture
def run(face, bare, cold, tmp_path, log, device):
    need_clang()
    if not spirkit.device_target(device).is_cpu:
        pytest.skip("only CPUs have trials")
    report = tmp_path / "report.json"

    def run(kernel, *words, rigged="wide", tune=False, **variables):
        machine = cold(bare).having(
            PYTHONPATH=f"{ROOT / 'tests/rigged'}",
            XDG_CACHE_HOME=str(tmp_path),  # PyOpenCL keeps its binaries there.
            RIGGED=rigged,
            RIGGED_LOG=str(tmp_path / "samples"),
            TRIALS_BEFORE=str(len(log())),
            **variables,
        )
        if face == "pyopencl":
            machine = machine.layered("--report-json", str(report), *["--tune"] * tune)
        done = machine.passes(
            sys.executable, ROOT / "tests/tuned_host.py", face, kernel, *words, *["tune"] * tune
        )
        (line,) = (each for each in done.stdout.splitlines() if each.startswith(b"{"))
        found = json.loads(line)
        if kernel in FIRST:
            np.testing.assert_allclose(found["first"], FIRST[kernel], 1e-6)
        if face == "program":
            is_the_drivers = "as written" in found["Route"]
            return Run(
                {"not" not in found["Width"]}, found.get("Trials", ""), is_the_drivers, done.stdout
            )
        rows = json.loads(report.read_text())["kernels"]
        widths = {"lanes" in each["widened"].split()[:2] for each in rows}
        return Run(
            widths, max(each["trials"] for each in rows), rows[0]["strategy"] == "-", done.stdout
        )

    return run


def test_the_winner_of_a_trial_runs_at_once_and_in_later_runs(run, log):
    assert run("whole").is_the_drivers
    assert not log()
    tuned = run("whole", tune=True)
    assert (tuned.widths, len(log())) == ({True}, 1)
    assert "it is the fastest of" in tuned.trials
    assert run("whole").widths == run("whole", tune=True).widths == {True}
    assert len(log()) == 1
    assert run("whole", SPIRKIT_SKIP="other,whole").is_the_drivers


@pytest.mark.once
def test_the_driver_keeps_a_kernel_that_it_runs_fastest(run):
    tuned = run("real", rigged="", tune=True)
    assert tuned.is_the_drivers
    assert "the driver's own build is the fastest of" in tuned.trials


def test_the_driver_can_win_a_kernel_with_an_image(run):
    assert run("image").widths == {True}
    assert run("image", rigged="driver", tune=True).is_the_drivers
    assert run("image").is_the_drivers


@pytest.mark.once
def test_a_kernel_with_an_image_is_left_to_the_driver_by_name(run):
    assert run("image", SPIRKIT_SKIP="image").is_the_drivers
    assert run("image").widths == {True}


@pytest.mark.once
def test_a_build_whose_results_differ_is_dropped_and_reported(run):
    tuned = run("groups", tune=True)
    assert tuned.is_the_drivers
    assert "16 lanes in 4 rows was dropped, because its results differ" in tuned.trials


@pytest.mark.only_on("intel", reason="its `native_` functions are rough")
def test_a_kernel_keeps_the_drivers_functions_where_its_own_would_change_its_results(run):
    tuned = run("rough", tune=True)
    assert tuned.widths == {True}
    assert "was dropped, because its results differ" in tuned.trials


@pytest.mark.once
def test_a_build_that_crashes_is_dropped_and_the_next_is_tried(run):
    tuned = run("whole", rigged="wide crash", tune=True)
    assert tuned.widths == {True}
    assert "4 rows was dropped, because it ended the process that tried it" in tuned.trials


@pytest.mark.once
def test_a_kernel_that_prints_gets_no_trial(run, log):
    tuned = run("prints", tune=True)
    assert (tuned.output.count(b"printed"), log()) == (1, [])
    assert "no trial, because it prints" in tuned.trials


@pytest.mark.once
def test_shared_memory_gets_no_trial(run, log, device):
    if not device.svm_capabilities:
        pytest.skip("the device lacks shared virtual memory")
    assert run("whole", "shared", tune=True).is_the_drivers
    assert not log()


@pytest.mark.once
def test_no_launch_waits_for_an_event_that_the_host_has_yet_to_set(run, log):
    gated = run("whole", "gated", tune=True)
    assert gated.is_the_drivers
    assert "the commands before it did not end" in gated.trials
    assert not log()


@pytest.mark.once
def test_a_winner_that_may_round_otherwise_takes_over_in_the_next_process(run):
    assert run("real", "waits", rigged="wide soon").widths == {False}
    assert run("real").widths == {True}


def test_an_exact_winner_takes_over_at_once_and_the_next_run_goes_on(run, log):
    first = run("whole", "waits", rigged="wide soon")
    assert True in first.widths
    assert "so far" in first.trials or len(log()) > 1
    assert "so far" not in run("whole", tune=True).trials


@pytest.mark.once
def test_the_first_trial_is_earned_where_the_driver_has_the_kernel(run, log):
    assert run("whole", "repeats", rigged="wide soon costly").is_the_drivers
    assert not log()
    run("image", "waits", "loads", rigged="wide soon costly")
    assert [kernel for kernel, *_ in log()] == ["image"]


@pytest.mark.parametrize("face", ["pyopencl"])
def test_a_launch_counts_although_the_driver_reports_its_start_late(run, compiled):
    late = compiled("late_callbacks", "-shared", "-fPIC")
    found = run("slow", "repeats", rigged="soon later", OPENCL_LAYERS=str(late))
    assert "too briefly" not in found.trials
    assert "too briefly" in run("whole", rigged="soon later", OPENCL_LAYERS=str(late)).trials


@pytest.mark.once
def test_trials_in_the_background_run_one_at_a_time(run, log):
    run("whole", "waits", "loads", "two-sizes", rigged="wide soon")
    assert [others for *_, others in log()[:2]] == ["0", "0"]


@pytest.mark.once
def test_arguments_that_are_too_large_get_no_trial(run, log):
    tuned = run("whole", rigged="wide small", tune=True)
    assert (tuned.is_the_drivers, log()) == (True, [])
    assert "no trial, because its arguments are too large to copy" in tuned.trials


@pytest.mark.once
def test_a_host_with_many_open_files_gets_its_trial(run):
    assert run("whole", "descriptors", tune=True).widths == {True}


@pytest.mark.once
def test_a_trial_ends_with_its_host(run, log):
    run("real", "waits", "loads", rigged="wide soon")
    ((_, worker, _),) = log()
    status, end = Path("/proc", worker, "cmdline"), time.monotonic() + 60
    while status.exists() and status.read_bytes():
        assert time.monotonic() < end
        time.sleep(0.05)
