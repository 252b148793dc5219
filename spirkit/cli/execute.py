"""`spirkit exec`."""

from __future__ import annotations

import os
import shlex
import signal
import sys

import click

from spirkit.base.text import printable
from spirkit.engine.routes import ROUTES
from spirkit.layer import environment

_NOT_FOUND, _NOT_RUNNABLE = 127, 126
"""As a shell reports them."""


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
@click.option("--report", is_flag=True, help="End with a table of the kernels that ran.")
@click.option("--env", "only_print", is_flag=True, help="Print the variables, and run nothing.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[--] PROGRAM [ARGS]...")
def execute(
    strategy: str,
    route: str | None,
    without: tuple[str, ...],
    report: bool,
    only_print: bool,
    command: tuple[str, ...],
) -> None:
    """Run an OpenCL program, unchanged, with spirkit's images, SPIR-V and speed."""
    if only_print == bool(command):
        raise click.UsageError("give either a program or --env")
    given = environment.without_pip_runtime()
    variables = environment.variables(given, strategy, route, report, without)
    if only_print:
        for name, value in variables.items():
            click.echo(f"{name}={shlex.quote(value)}")
        return
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, given | variables)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        click.echo(printable(f"Error: cannot run {command[0]!r}: {cause}"), err=True)
        sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE)
