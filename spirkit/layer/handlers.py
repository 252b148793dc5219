"""Gives every handler to the shim."""

from __future__ import annotations

import threading

from spirkit.layer import (  # noqa: F401
    building,
    devices,
    extensions,
    image_commands,
    launches,
    policy,
    report,
    shim,
    sub_groups,
)
from spirkit.layer.calls import HANDLERS
from spirkit.runtime.device import discovery

_installing = threading.Lock()


def install(path: str) -> None:
    """Every thread that comes while the layer starts calls this."""
    with _installing:
        if shim.is_connected():
            return
        policy.settings()
        shim.connect(path)
        for name, (handler, gate) in HANDLERS.items():
            shim.hook(name, handler, gate)
        if report.IS_WANTED:
            shim.at_exit(report.print_report)
    discovery.devices()  # A loader of PyOpenCL's own refuses all calls until it has found the drivers.
