"""Tests run on the device that PYOPENCL_CTX names, or else on spirkit's default."""

import os
from pathlib import Path

import pyopencl as cl
import pytest
from support import unavailable

import spirkit


def pytest_collection_modifyitems(items):
    for item in items:
        if "context" in item.fixturenames:
            item.add_marker("driver")


@pytest.fixture(scope="session")
def context():
    if not spirkit.devices():
        unavailable("an OpenCL driver")
    return spirkit.create_context()


@pytest.fixture(scope="session")
def device(context):
    return context.devices[0]


@pytest.fixture
def queue(context):
    queue = cl.CommandQueue(context)
    yield queue
    queue.finish()


@pytest.fixture(scope="session")
def driver(device):
    """`intel`, `pocl3`, `pocl7`, `oclgrind`, or another platform's name."""
    platform = device.platform.name.lower()
    if "portable" in platform:
        return "pocl" + device.driver_version.partition(".")[0]
    return "intel" if "intel" in platform else platform


@pytest.fixture(autouse=True)
def no_invalid_access(request):
    """Oclgrind raises nothing, and only writes to its log."""
    if "OCLGRIND_LOG" not in os.environ or "context" not in request.fixturenames:
        yield
        return
    request.getfixturevalue("context")
    log = Path(os.environ["OCLGRIND_LOG"])
    before = len(log.read_bytes())
    yield
    assert log.read_bytes()[before:].decode() == ""
