"""`spirkit check-strategy`."""

from __future__ import annotations

import sys

import click

from spirkit import testing
from spirkit.cli.options import device_option, route_option
from spirkit.cli.output import print_table, progress
from spirkit.runtime.device.discovery import create_context
from spirkit.testing.report import OUTCOMES


@click.command("check-strategy")
@click.argument("name")
@click.option("--full", is_flag=True, help="Every image type, format and sampler, not a sample.")
@route_option
@device_option
def check_strategy(name: str, full: bool, route: str, device: str | None) -> None:
    """Check a strategy against the reference sampler, on a device."""
    context = create_context(device)
    report = testing.check_strategy(name, context, full=full, route=route, progress=progress)
    rows = [[type, *(counts[each] for each in OUTCOMES)] for type, counts in report.counts.items()]
    print_table(("Image type", *map(str.capitalize, OUTCOMES)), sorted(rows))
    click.echo(f"\n{report}")
    sys.exit(0 if report.passed else 1)
