"""What `help`, an editor and a notebook's `?` say of a kernel."""

from __future__ import annotations

import inspect
import keyword
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from spirkit.base.cells import running_shell
from spirkit.ir.signature import Signature


class _Unquoted(str):
    __repr__ = str.__str__


def identifier(name: str) -> str:
    plain = name if name.isidentifier() else re.sub(r"\W|^(?=\d|$)", "_", name, flags=re.ASCII)
    return plain + "_" * keyword.iskeyword(plain)


class SignatureOfTheKernel:
    """A `__signature__` for instances. Their class keeps that of its constructor."""

    def __get__(self, kernel: Any, _: type) -> inspect.Signature | None:
        return None if kernel is None else _python_signature(kernel.__call__, kernel.signature)


def _python_signature(call: Callable[..., Any], kernel: Signature) -> inspect.Signature:
    """The signature of `call`, with the kernel's arguments in the place of `*args`."""
    given = inspect.signature(call).parameters.values()
    parameters = [each.replace(annotation=each.empty) for each in given]
    start = next(i for i, each in enumerate(parameters) if each.kind == each.VAR_POSITIONAL)
    del parameters[start]
    for position, argument in enumerate(kernel, start):
        name, spelled = identifier(argument.name), argument.qualified_type
        type = _Unquoted(spelled.replace(" ", " const ", 1) if argument.is_const else spelled)
        while name in (each.name for each in parameters):
            name += "_"
        parameters.insert(position, parameters[0].replace(name=name, annotation=type))
    return inspect.Signature(parameters)


class CommentAboveTheKernel:
    """A `__doc__` for instances, which is looked for only when it is asked for."""

    def __init__(self, of_the_class: str | None) -> None:
        self.of_the_class = of_the_class

    def __get__(self, kernel: Any, _: type) -> str | None:
        if kernel is None:
            return self.of_the_class
        build = kernel.launcher.executable.build
        recipe, module = build.settings.recipe, build.module
        source = recipe.source if recipe else module.source_file
        if source is None:
            return str(vars(module).get("__doc__") or "") or None
        with suppress(OSError):
            data = source.read_bytes() if isinstance(source, Path) else os.fsencode(source)
            return comment_above(kernel.function_name, data.decode("utf-8-sig", "replace"))
        return None


def comment_above(kernel: str, source: str) -> str | None:
    blanked = _blanked(source)
    head = re.search(rf"^.*kernel\b[^;{{}}]*?\b{re.escape(kernel)}\s*\(", blanked, re.M)
    above = source[: head.start()].splitlines() if head else []
    blanks = blanked.splitlines()[: len(above)]
    comment: list[str] = []
    for line, code in reversed([*zip(above, blanks, strict=True)]):
        if not line.strip() or (code.strip() and not code.lstrip().startswith("__attribute__")):
            break
        if not code.strip():
            comment.append(re.sub(r"\s*\*/|^\s*(//+|/?\*+) ?", "", line))
    return "\n".join(reversed(comment)).strip() or None


def _blanked(source: str) -> str:
    """The source with spaces in the place of its comments."""
    return re.sub(r"(?s)//[^\n]*|/\*.*?\*/", lambda found: re.sub(r"\S", " ", found[0]), source)


def offer_help_to_the_shell() -> None:
    """Left alone, IPython adds a scrap of the module's assembly, and the signature with `*args`."""
    if shell := running_shell():
        getattr(shell.inspector, "mime_hooks", {}).setdefault("text/plain", _inspected)


def _inspected(data: Any) -> list[tuple[str, str]] | None:
    signature = inspect.getattr_static(type(data.obj), "__signature__", None)
    if not isinstance(signature, SignatureOfTheKernel):
        return None
    definition = data.info_dict["definition"]
    documentation = inspect.cleandoc(data.obj.__doc__ or "<no docstring>")
    return [("Signature", definition), ("Docstring", documentation), ("Type", "spirkit kernel")]
