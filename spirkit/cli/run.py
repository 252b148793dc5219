"""`spirkit run`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
import pyopencl as cl

from spirkit.cli.file_arguments import FileArguments
from spirkit.cli.options import (
    FILE,
    assignments,
    constant_option,
    device_option,
    parse_number,
    route_option,
)
from spirkit.cli.output import write_files
from spirkit.errors import ArgumentError
from spirkit.module import lower
from spirkit.runtime.device.discovery import create_context
from spirkit.runtime.pyopencl.program import Program


def _size(text: str | None) -> Any:
    return [parse_number(part) for part in text.replace("x", ",").split(",")] if text else None


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("file", type=FILE)
@click.argument("kernel")
@click.argument("arguments", nargs=-1)
@click.option(
    "--global", "global_size", metavar="X[,Y[,Z]]", help="By default, the first output's."
)
@click.option("--local", "local_size", metavar="X[,Y[,Z]]")
@click.option("--strategy", default="auto", show_default=True)
@click.option(
    "--check", is_flag=True, help="Look for the kernel's mistakes, such as a wrong index."
)
@constant_option
@route_option
@device_option
def run(
    file: Path,
    kernel: str,
    arguments: tuple[str, ...],
    global_size: str | None,
    local_size: str | None,
    strategy: str,
    check: bool,
    constants: tuple[str, ...],
    route: str,
    device: str | None,
) -> None:
    """Launch a kernel on files, with one of ARGUMENTS for each of its own.

    \b
    a number, vector or struct   0.5   or   1,2,3
    a sampler                    normalized,repeat,linear
    an image or buffer to read   in.png   or   in.npy
    an image to write            out.png, like the first input; or out.npy:480x640x4:float32
    a buffer to write            out=sums.npy, or out=sums.npy:100:int32
    one to read and write        in.npy=out.npy
    local memory                 its size in bytes
    """
    context = create_context(device)
    chosen = assignments(constants, parse_number)
    program = Program(context, file, strategy, route, check=check).build(constants=chosen)
    queue, launch = cl.CommandQueue(context), program[kernel]
    if len(arguments) != len(launch.signature):
        count = len(launch.signature)
        raise ArgumentError(f"{launch.signature} takes {count} arguments, but got {len(arguments)}")
    accesses = (
        lower(program.module, kernel, strategy="buffer", constants=chosen).plans[kernel].accesses
    )
    integer = {access.image for access in accesses if access.integer}
    files = FileArguments(queue, launch.signature, arguments, integer)
    event = launch(
        queue, _size(global_size) or files.default_size(), _size(local_size), *files.values
    )
    try:
        event.wait()
    except cl.Error as error:
        raise ArgumentError(f"the launch failed: {error}") from None
    results = files.results()
    write_files(results)
    for path in results:
        click.echo(f"Wrote {path}")
