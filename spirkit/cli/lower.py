"""`spirkit lower`."""

from __future__ import annotations

from pathlib import Path

import click

from spirkit import module
from spirkit.cli.common import FILE, write_files


@click.command()
@click.argument("file", type=FILE)
@click.option("--kernel", "-k", help="Only this kernel; by default, all of them.")
@click.option("--strategy", "-s", default="native", show_default=True)
@click.option("--to", type=click.Choice(["spirv"]), default="spirv", show_default=True)
@click.option("--output", "-o", type=FILE, required=True)
def lower(file: Path, kernel: str | None, strategy: str, to: str, output: Path) -> None:
    """Lower a module's opaque types ahead of time. It needs no device."""
    lowered = module.lower(module.load(file), kernel, strategy=strategy)
    write_files({output: lowered.module.to_bytes()})
