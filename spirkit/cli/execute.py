"""`spirkit exec`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import click

from spirkit.engine.routes import ROUTES
from spirkit.errors import Error
from spirkit.layer import environment
from spirkit.layer.executing import replace_process


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.option("--strategy", "-s", default="auto", show_default=True, help="How images are stored.")
@click.option(
    "--route",
    type=click.Choice(ROUTES),
    help="Send every program through spirkit, and to the driver this way.",
)
@click.option(
    "--without",
    multiple=True,
    metavar="CAPABILITY",
    help="Lower every program as if the device lacked this, such as GenericPointer or Groups.",
)
@click.option(
    "--tune", is_flag=True, help="Try each kernel's builds at its first launch, and wait."
)
@click.option(
    "--check",
    is_flag=True,
    help="Find the kernels' mistakes, such as a wrong index, at their lines.",
)
@click.option("--as-gpu", is_flag=True, help="Show CPUs as GPUs, for a program that wants one.")
@click.option("--skip", multiple=True, metavar="KERNEL", help="Leave this kernel to the driver.")
@click.option("--report", is_flag=True, help="End with an account of the run and its kernels.")
@click.option(
    "--report-json",
    "json_report",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write that account to this file, as a line of JSON for each process.",
)
@click.option("--env", "only_print", is_flag=True, help="Print the variables, and run nothing.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[--] PROGRAM [ARGS]...")
def execute(only_print: bool, command: tuple[str, ...], **options: Any) -> None:
    """Run an OpenCL program, unchanged, with spirkit's images, SPIR-V and speed."""
    if only_print == bool(command):
        raise click.UsageError("give either a program or --env")
    wishes = environment.Wishes(**options)
    if command and wishes.json_report:
        try:
            wishes.json_report.write_bytes(b"")
        except OSError as error:
            raise Error(f"cannot write {wishes.json_report}: {error.strerror}") from None
    if command:
        replace_process(command, wishes)
    for name, value in environment.variables(environment.without_pip_runtime(), wishes).items():
        click.echo(f"{name}={shlex.quote(value)}")
