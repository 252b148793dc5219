"""`spirkit exec`."""

from __future__ import annotations

import shlex

import click

from spirkit.engine.routes import ROUTES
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
    if command:
        replace_process(command, strategy, route, report, without)
    given = environment.without_pip_runtime()
    for name, value in environment.variables(given, strategy, route, report, without).items():
        click.echo(f"{name}={shlex.quote(value)}")
