"""What `help`, an editor and a notebook's `?` say of a kernel."""

from __future__ import annotations

import inspect
import keyword
import re
from collections.abc import Callable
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
        name, type = identifier(argument.name), _Unquoted(argument.qualified_type)
        while name in (each.name for each in parameters):
            name += "_"
        parameters.insert(position, parameters[0].replace(name=name, annotation=type))
    return inspect.Signature(parameters)


def offer_help_to_the_shell() -> None:
    """Left alone, IPython adds a scrap of the module's assembly, and the signature with `*args`."""
    if shell := running_shell():
        getattr(shell.inspector, "mime_hooks", {}).setdefault("text/plain", _inspected)


def _inspected(data: Any) -> list[tuple[str, str]] | None:
    signature = inspect.getattr_static(type(data.obj), "__signature__", None)
    if not isinstance(signature, SignatureOfTheKernel):
        return None
    definition = data.info_dict["definition"]
    documentation = inspect.cleandoc(vars(data.obj).get("__doc__") or "<no docstring>")
    return [("Signature", definition), ("Docstring", documentation), ("Type", "spirkit kernel")]
