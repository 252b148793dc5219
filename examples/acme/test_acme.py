from spirkit.testing import check_strategy


def test_acme_conforms():
    report = check_strategy("acme")
    assert report.passed, report
