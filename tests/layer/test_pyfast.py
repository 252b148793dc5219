"""pyfast, whose kernels choose their reads and writes by an image's type, runs unchanged."""

import re

import numpy as np
import pytest
from support import ROOT, environment_with


@pytest.mark.exhaustive
def test_it_gives_the_bare_drivers_results(context, bare, tmp_path):
    python = environment_with("pyfast", "4.18.0", "numpy")
    host = ROOT / "tests/layer/pyfast_host.py"

    def run(machine, name):
        # It keeps binaries in its user's home, whichever driver they are for.
        (home := tmp_path / name).mkdir()
        done = machine.having(HOME=str(home)).output(python, host, home / "results.npz")
        return dict(np.load(home / "results.npz")), done.stderr.decode()

    (expected, _), (results, report) = run(bare, "bare"), run(bare.layered("--report"), "layered")
    assert len(set(re.findall(r"^(\w+) +buffer ", report, re.M))) >= 6
    assert len(results) == len(expected) == 12
    for name, pixels in expected.items():
        # A filter's sum may round either way, by a level of bytes or by a float's last bits.
        level = 1 if pixels.dtype.kind in "iu" else 255e-6
        np.testing.assert_allclose(results[name], pixels.astype(float), 0, level, err_msg=name)
