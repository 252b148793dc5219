"""`spirkit exec` with hosts that run on Windows too."""

import json
import os
import sys

import pytest
from support import need_clang

from layer.scripts import BLUR, BLURRED, python

pytestmark = pytest.mark.once


@pytest.fixture
def c_host(context, compiled):
    """Under wine, `make test-wine` has built it."""
    need_clang()
    return os.environ.get("PORTABLE_HOST") or compiled("portable_host", "-lOpenCL")


def test_a_c_host_that_wants_a_gpu_runs_and_then_needs_no_compiler(c_host, bare, cold, tmp_path):
    report, misses = tmp_path / "réport.json", []
    for _ in range(2):
        done = cold(bare).layered("--as-gpu", "--report-json", report).passes(c_host)
        assert done.stdout.split() == b"1 3 6 4".split()
        account = json.loads(report.read_bytes())
        assert [each["strategy"] for each in account["kernels"]] == ["buffer"]
        misses.append(account["parts"]["cache misses"]["count"])
    assert misses[0] > misses[1] == 0


def test_a_c_hosts_mistake_is_found(c_host, bare):
    done = bare.layered("--as-gpu", "--check").run(c_host, "wrongly")
    assert (done.returncode, done.stdout.split()) == (1, b"1 3 6 4".split())
    assert b"the index 32 is outside a length of 32" in done.stderr


@pytest.mark.needs("lowering")
def test_a_c_hosts_kernel_gets_trials(c_host, bare, cold):
    done = cold(bare).layered("--as-gpu", "--tune", "--report").passes(c_host)
    assert done.stdout.split() == b"1 3 6 4".split()
    assert b"fastest of" in done.stderr


def test_a_host_with_pyopencl_runs(context, bare):
    need_clang()
    uncached = bare.having(PYOPENCL_NO_CACHE="1")
    assert uncached.layered().passes(*python(BLUR)).stdout.strip() == BLURRED.strip()
    assert uncached.ways(*python(BLUR)) == {"blur": {"buffer"}, "plain": {"-"}}


def test_the_status_is_the_hosts(bare):
    assert bare.layered().run(sys.executable, "-c", "exit(7)").returncode == 7
    assert bare.layered().run("no-such-program").returncode == 127
