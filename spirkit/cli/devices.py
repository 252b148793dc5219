"""`spirkit devices`."""

from __future__ import annotations

import click

from spirkit.cli.output import print_table
from spirkit.runtime.device import discovery


@click.command()
def devices() -> None:
    """List the OpenCL devices, and how spirkit runs on each."""
    rows = [discovery.summary(device) for device in discovery.devices()]
    if not rows:
        raise discovery.no_driver()
    print_table(rows[0], (row.values() for row in rows))
