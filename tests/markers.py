"""Which drivers a test asks for. CI runs every test on one driver, and on others where it asks."""

import pytest

DRIVERS = ("intel", "pocl7", "pocl3", "oclgrind", "rusticl")


def marked_drivers(item):
    """The drivers that the test's markers name. pyproject.toml describes the markers."""
    if item.get_closest_marker("only_on"):
        return _named_by(item, "only_on")
    drivers = {"oclgrind"} if item.get_closest_marker("oclgrind") else set()
    if item.get_closest_marker("driver") and not item.get_closest_marker("once"):
        drivers |= _named_by(item, "also_on")
    return drivers


def _named_by(item, marker):
    names = {name for each in item.iter_markers(marker) for name in each.args}
    if unknown := names.difference(DRIVERS):
        raise pytest.UsageError(f"{item.nodeid}: {marker} names {min(unknown)}, which CI lacks")
    return names
