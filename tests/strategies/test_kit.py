"""The default check fails every wrong plugin, with a report that points to the cause."""

import pytest
from support import sampled
from wrong_plugins import WRONG

import spirkit
from spirkit.testing import Case, check_strategy
from spirkit.testing.cases import default_cases
from spirkit.testing.report import Report

IN_CI = {"ForgetsTilesPerRow", "LastRowOfATile", "SwapsRepeats", "UploadsUpsideDown"}


def test_there_are_enough_of_them():
    assert len(WRONG) >= 30


@pytest.mark.once
@pytest.mark.parametrize("name", sampled(WRONG, in_ci=IN_CI))
def test_a_wrong_plugin_fails(context, monkeypatch, name):
    strategy, said = WRONG[name]
    failures, add = [], Report.add

    def noting(report, case, result):
        add(report, case, result)
        failures[:] = report.failures

    def until_one_fails(cases):
        assert cases == default_cases()
        return (case for case in cases if not failures)

    monkeypatch.setattr(Report, "add", noting)
    report = check_strategy(strategy, context, progress=until_one_fails)
    assert not report.passed
    assert [each for each in (*said, "wrong_plugins.py:") if each not in str(report)] == [], report


def test_a_case_that_opencl_leaves_undefined_is_refused():
    with pytest.raises(spirkit.ArgumentError, match="only for a normalized sampler"):
        Case("image2d_t", spirkit.Format("R", "FLOAT"), spirkit.Sampler(), mipmapped=True)
