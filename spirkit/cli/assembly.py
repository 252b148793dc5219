"""`spirkit as`, `dis`, `link` and `val`."""

from __future__ import annotations

from pathlib import Path

import click

from spirkit import module
from spirkit.base.text import printable
from spirkit.cli.options import FILE, VERSION, device_option
from spirkit.cli.output import write_files
from spirkit.codec.disassemble import Disassembler
from spirkit.errors import VerifyError
from spirkit.module.loading import load_with, read_assembly
from spirkit.module.verifying import find_defects


@click.command("as")
@click.argument("file", type=FILE)
@click.option("--output", "-o", type=FILE, help="By default, FILE with the extension .spv.")
@click.option(
    "--spirv-version",
    type=VERSION,
    help="By default, the lowest that will do, and at least that of a '; Version:' comment.",
)
def assemble(file: Path, output: Path | None, spirv_version: str | None) -> None:
    """Assemble text into a binary."""
    version = (1, int(spirv_version[-1])) if spirv_version else None
    assembled = load_with(lambda path: read_assembly(path, version), file)
    write_files({output or file.with_suffix(".spv"): assembled.to_bytes()})


@click.command("dis")
@click.argument("file", type=FILE)
@click.option("--output", "-o", type=FILE, default="-", help="By default, standard output.")
@click.option("--raw-id", is_flag=True, help="Show ids as numbers, not as names.")
def disassemble(file: Path, output: Path, raw_id: bool) -> None:
    """Print a module as assembly text."""
    text = Disassembler(module.load(file).listing, raw_id).text()
    write_files({output: text.encode("utf-8", "surrogateescape")})


@click.command()
@click.argument("files", type=FILE, nargs=-1, required=True)
@click.option("--output", "-o", type=FILE, required=True)
def link(files: tuple[Path, ...], output: Path) -> None:
    """Join modules by their linkage names."""
    write_files({output: module.link(*map(module.load, files)).to_bytes()})


@click.command()
@click.argument("file", type=FILE)
@click.option("--strict", is_flag=True, help="Fail on the defects that lowering would repair.")
@device_option
def val(file: Path, strict: bool, device: str | None) -> None:
    """Verify a module; with --device, also against what that device has."""
    target = None
    if device:
        from spirkit import create_context, device_target

        target = device_target(create_context(device).devices[0])
    defects = find_defects(module.load(file), target)
    for defect in defects:
        click.echo(printable(f"Warning: {defect}"), err=True)
    if strict and defects:
        raise VerifyError(f"{file} has defects, and --strict refuses them")
    click.echo(f"{file} is valid{' once repaired' * bool(defects)}")
