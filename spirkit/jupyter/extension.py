"""`%load_ext spirkit`. Each magic pads its text with blank lines, so line numbers are the cell's."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from spirkit import lowering
from spirkit.base.cells import blank_lines_on_top
from spirkit.codec.assemble import assemble
from spirkit.codec.declarations import Declarations
from spirkit.conversion.legality import check_imports
from spirkit.conversion.target import Target
from spirkit.engine.source import Recipe, build_options
from spirkit.engine.source_lines import fault_in_source
from spirkit.errors import Error, SourceError
from spirkit.frontends.glsl import glsl_with_lines
from spirkit.jupyter import displays
from spirkit.jupyter.pictures import image_png
from spirkit.module import Module, verify
from spirkit.runtime.device.description import recipe_for
from spirkit.runtime.device.discovery import Devices, chosen_devices
from spirkit.runtime.images.image import Image
from spirkit.runtime.pyopencl.help import comment_above, identifier
from spirkit.runtime.pyopencl.launchable import Launchable

_DISPLAYS: list[tuple[str, type, Callable[[Any], Any]]] = [
    ("text/html", Module, displays.module_html),
    ("text/html", Devices, displays.devices_html),
    ("image/png", Image, image_png),
]


def load(shell: Any) -> None:
    for magic in (opencl, spirv, glsl):
        bound = partial(_run, shell, magic)
        bound.__doc__ = magic.__doc__
        shell.register_magic_function(bound, "cell", magic.__name__)
    for mime, kind, display in _DISPLAYS:
        shell.display_formatter.formatters[mime].for_type(kind, display)


def opencl(line: str, text: str) -> dict[str, Launchable]:
    """`%%opencl [NAME] [BUILD OPTIONS]` defines each kernel of the cell's OpenCL C, or its only one as NAME."""
    wanted = "" if line.startswith("-") else "".join(line.split()[:1])
    options = line.removeprefix(wanted).strip()
    if options and not options.startswith("-"):
        raise Error(f"the magic takes one name and then build options, not {line!r}")
    recipe = recipe_for(_padding() + text, build_options(options), chosen_devices())
    binary, remarks, _ = recipe.compile()
    if remarks:
        print(remarks, file=sys.stderr)
    module = Module(binary)
    for name in module.kernels:
        check = partial(_check, name)
        with module.explaining(name, partial(fault_in_source, recipe, check)):
            check(module.declarations)
    kernels = _kernels(module, wanted, options, recipe)
    for kernel in kernels.values():
        kernel.__doc__ = comment_above(kernel.name, text)
    return kernels


def spirv(line: str, text: str) -> dict[str, Launchable]:
    """`%%spirv [NAME]` defines each kernel of the cell's assembly, or its only one as NAME."""
    return _kernels(Module(assemble(_padding() + text, "<cell>")), line)


def glsl(line: str, text: str) -> dict[str, Launchable]:
    """`%%glsl [NAME]` defines the cell's compute shader as NAME, or as `main`. It needs glslang."""
    # In GLSL ES, nothing may stand before `#version`.
    code = text.lstrip("\n")
    numbered = code.replace("\n", "\n" * (1 + len(text) - len(code)) + _padding(), 1)
    return _kernels(Module(glsl_with_lines(numbered, "<cell>")), line)


def _padding() -> str:
    return "\n" * (1 + blank_lines_on_top())


def _check(kernel: str, source: Declarations) -> None:
    """Raises at once for a kernel that every launch would refuse."""
    check_imports(lowering.as_kernels(source, [kernel], Target()))


def _run(shell: Any, magic: Callable[[str, str], Any], line: str, cell: str) -> None:
    with _without_traceback():
        kernels = magic(line.strip(), cell)
    shell.push(kernels)
    for name, kernel in kernels.items():
        arguments = ", ".join(map(str, kernel.signature))
        print(f"Defined {name}({arguments})")


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise SourceError(str(error)) from None


def _kernels(
    module: Module, name: str, options: str = "", recipe: Recipe | None = None
) -> dict[str, Launchable]:
    """The module's kernels, by the Python name that each gets."""
    verify(module)
    if not module.kernels:
        raise Error("the cell has no kernel")
    if name and (name != identifier(name) or len(module.kernels) > 1):
        raise Error(
            f"what follows the magic is a Python name for a cell's only kernel, not {name!r}"
        )
    named = {name or identifier(each): each for each in module.kernels}
    if len(named) < len(module.kernels):
        raise Error(f"two of these would get one Python name: {', '.join(module.kernels)}")
    return {key: Launchable(module.listing, each, options, recipe) for key, each in named.items()}
