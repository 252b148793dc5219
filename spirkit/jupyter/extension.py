"""`%load_ext spirkit`. Each magic adds a blank line for its own, so line numbers are the cell's."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from spirkit.codec.assemble import assemble
from spirkit.errors import Error, SourceError
from spirkit.frontends.glsl import compile_glsl
from spirkit.jupyter import displays
from spirkit.jupyter.pictures import image_png
from spirkit.module import Module, verify
from spirkit.runtime.discovery import Devices, chosen_devices
from spirkit.runtime.image import Image
from spirkit.runtime.launchable import Launchable
from spirkit.runtime.source import Recipe, build_options, common_dialect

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
    """`%%opencl [BUILD OPTIONS]` defines each kernel of the cell's OpenCL C. It needs clang."""
    recipe = Recipe(f"\n{text}", tuple(build_options(line)), common_dialect(chosen_devices()))
    return _kernels(Module(recipe.compile().binary), "", line, recipe)


def spirv(line: str, text: str) -> dict[str, Launchable]:
    """`%%spirv [NAME]` defines each kernel of the cell's assembly, or its only one as NAME."""
    return _kernels(Module(assemble(f"\n{text}", "<cell>")), line)


def glsl(line: str, text: str) -> dict[str, Launchable]:
    """`%%glsl [NAME]` defines the cell's compute shader as NAME, or as `main`. It needs glslang."""
    numbered = text.replace("\n", "\n\n", 1)  # In GLSL ES, nothing may stand before `#version`.
    return _kernels(Module(compile_glsl(numbered)), line)


def _run(shell: Any, magic: Callable[[str, str], Any], line: str, cell: str) -> None:
    with _without_traceback():
        kernels = magic(line.strip(), cell)
    shell.push(kernels)
    for name, kernel in kernels.items():
        arguments = ", ".join(map(str, kernel.kernels[kernel.name]))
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
    """By the Python name that each gets."""
    verify(module)
    if not module.kernels:
        raise Error("the cell has no kernel")
    if name and (name != _identifier(name) or len(module.kernels) > 1):
        raise Error(
            f"what follows the magic is a Python name for a cell's only kernel, not {name!r}"
        )
    named = {name or _identifier(each): each for each in module.kernels}
    if len(named) < len(module.kernels):
        raise Error(f"two of these would get one Python name: {', '.join(module.kernels)}")
    return {key: Launchable(module._listing, each, options, recipe) for key, each in named.items()}


def _identifier(name: str) -> str:
    plain = name if name.isidentifier() else re.sub(r"\W|^(?=\d|$)", "_", name, flags=re.ASCII)
    return plain + "_" * keyword.iskeyword(plain)
