"""The `spirkit` command. Each subcommand is a module, imported only when it runs."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import click

from spirkit.base.text import printable
from spirkit.base.version import VERSION
from spirkit.errors import Error

_COMMANDS = {
    "exec": "execute",
    "devices": "devices",
    "demo": "demo",
    "info": "info",
    **dict.fromkeys(("as", "dis", "link", "val"), "assembly"),
    "lower": "lower",
    "run": "run",
    "check-strategy": "check_strategy",
    "bench": "bench",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        members = vars(import_module(f"spirkit.cli.{_COMMANDS[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Error as error:
            raise click.ClickException(printable(str(error))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION)
def main() -> None:
    """Run SPIR-V and OpenCL C kernels on OpenCL devices, images included."""
