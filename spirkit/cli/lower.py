"""`spirkit lower`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import click

from opaque_types import Format, Sampler
from spirkit import module
from spirkit.cli.options import FILE, VERSION, assignments, constant_option, parse_number
from spirkit.cli.output import write_files
from spirkit.conversion.target import Target
from spirkit.errors import Error


@click.command()
@click.argument("file", type=FILE)
@click.option("--kernel", "-k", help="Only this kernel; by default, all of them.")
@click.option("--strategy", "-s", default="native", show_default=True)
@click.option(
    "--to", type=click.Choice(["spirv", "opencl-c", "llvm"]), default="spirv", show_default=True
)
@click.option(
    "--format",
    "formats",
    multiple=True,
    metavar="ARG=ORDER,TYPE",
    help="Specialise on an image's format: src=RGBA,UNORM_INT8.",
)
@click.option(
    "--sampler",
    "samplers",
    multiple=True,
    metavar="ARG=STATE",
    help="Specialise on a sampler: s=normalized,repeat,linear.",
)
@click.option(
    "--mipmap",
    "mipmaps",
    multiple=True,
    metavar="ARG",
    help="An image with several levels. By default, those that a kernel accesses at a level.",
)
@constant_option
@click.option(
    "-O", "level", type=click.Choice(["0", "2"]), default="0", help="-O2 optimises LLVM IR."
)
@click.option(
    "--spir-1.2", "spir_1_2", is_flag=True, help="Spell opaque types in LLVM IR as SPIR 1.2 does."
)
@click.option(
    "--without",
    multiple=True,
    metavar="CAPABILITY",
    help="Lower for a device that lacks it, such as Float16.",
)
@click.option(
    "--spirv-version", type=VERSION, default="1.6", help="The latest that the device takes."
)
@click.option(
    "--narrow-doubles", is_flag=True, help="With --without Float64, compute doubles in float."
)
@click.option("--widen", is_flag=True, help="Widen image kernels for a CPU. It needs --plan.")
@click.option("--plan", type=FILE, help="Write the binding plan here, as JSON.")
@click.option("--output", "-o", type=FILE, default="-", help="By default, standard output.")
def lower(
    file: Path,
    kernel: str | None,
    strategy: str,
    to: str,
    formats: tuple[str, ...],
    samplers: tuple[str, ...],
    mipmaps: tuple[str, ...],
    constants: tuple[str, ...],
    level: str,
    spir_1_2: bool,
    without: tuple[str, ...],
    spirv_version: str,
    narrow_doubles: bool,
    widen: bool,
    plan: Path | None,
    output: Path,
) -> None:
    """Lower a module's opaque types ahead of time. It needs no device.

    ARG is an argument's name or position. What is not bound stays a run-time value.
    """
    if plan and plan.resolve() == output.resolve():
        raise Error("--plan and --output name the same file")
    if widen and not plan:
        raise Error("--widen changes how kernels are launched, which only --plan tells")
    if to != "llvm" and (spir_1_2 or level != "0"):
        raise Error("-O2 and --spir-1.2 go with --to llvm")
    lowered = module.lower(
        module.load(file),
        kernel,
        target=Target((1, int(spirv_version[-1])), narrow_doubles=narrow_doubles).without(without),
        strategy=strategy,
        bindings={**assignments(formats, Format.parse), **assignments(samplers, Sampler.parse)},
        constants=assignments(constants, parse_number),
        widen=widen,
        mipmaps=[int(each) if each.isdecimal() else each for each in mipmaps] or None,
    )
    for name, each in lowered.plans.items():
        if refusal := each.launch.why_narrow:
            click.echo(f"kernel {name!r} is not widened, because {refusal.reason}", err=True)
    writers: dict[str, Callable[[], bytes]] = {
        "spirv": lowered.module.to_bytes,
        "opencl-c": lambda: lowered.opencl_c().encode(),
        "llvm": lambda: lowered.llvm(level == "2", spir_1_2).encode(),
    }
    code = writers[to]()
    write_files({output: code} | ({plan: lowered.plan_json(to).encode()} if plan else {}))
