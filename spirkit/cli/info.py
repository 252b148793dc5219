"""`spirkit info`."""

from __future__ import annotations

from pathlib import Path

import click

from spirkit.base.text import printable
from spirkit.cli.options import FILE
from spirkit.cli.output import print_table
from spirkit.ir.types import Opaque
from spirkit.module import load


@click.command()
@click.argument("file", type=FILE)
def info(file: Path) -> None:
    """Show what a module needs, and each kernel's arguments."""
    module = load(file)
    sections, declarations = module.sections, module.declarations
    opaque = (str(type) for type in declarations.types.values() if isinstance(type, Opaque))
    facts = {
        "SPIR-V": ["{}.{}".format(*module.version), sections.addressing],
        "Graphics stages": [
            f"{name} ({model})"
            for name, model in sections.models.items()
            if name not in module.kernels
        ],
        "Capabilities": sections.capabilities,
        "Extensions": sections.extensions,
        "Opaque types": list(dict.fromkeys(opaque)),
        "Specialization constants": declarations.describe_specializable(),
    }
    for title, values in facts.items():
        if values:
            click.echo(printable(f"{title}: {', '.join(values)}"))
    for name, kernel in module.kernels.items():
        required = f", local size {kernel.local_size}" if kernel.local_size else ""
        click.echo(printable(f"\nkernel {name}{required}"))
        rows = [(i, each.name, each.shown_type, each.access or "") for i, each in enumerate(kernel)]
        if rows:
            print_table(("", "Argument", "Type", "Access"), rows)
