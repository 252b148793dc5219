"""What a kernel can call besides its helpers: `spirkit.lang`, types, and some of Python's own."""

from __future__ import annotations

import builtins
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opaque_types import Sampler
from spirkit import lang
from spirkit.errors import BuildError
from spirkit.frontends.python import memory
from spirkit.frontends.python.library import images, maths, python, work_items
from spirkit.frontends.python.numbers import capture, construct, number_kind
from spirkit.frontends.python.source import on_host
from spirkit.frontends.python.values import describe, is_static
from spirkit.ir import Builder

RULES: dict[str, Callable[..., Any]] = {
    **maths.RULES,
    **images.RULES,
    **work_items.RULES,
    "local_array": memory.local_array,
    "private_array": memory.private_array,
}
"""For each function of `spirkit.lang`. A rule takes the builder, then the arguments."""


def _is_ours(callee: Any) -> bool:
    return inspect.isfunction(callee) and callee.__module__ == lang.__name__


def is_helper(callee: Any) -> bool:
    return inspect.isfunction(callee) and not _is_ours(callee)


def takes_element(callee: Any) -> bool:
    """Whether the first argument is a place in memory, not its value."""
    return _is_ours(callee) and callee.__name__.startswith("atomic_")


def bind(b: Builder, callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """The arguments by parameter, with the defaults."""
    signature = inspect.signature(callee, follow_wrapped=_is_ours(callee))
    try:
        bound = signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise BuildError(f"{callee.__name__}({', '.join(signature.parameters)}): {error}") from None
    bound.apply_defaults()
    return {name: capture(b, value) for name, value in bound.arguments.items()}


def call(b: Builder, callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    name = getattr(callee, "__name__", "")
    if _is_ours(callee):
        return RULES[name](b, *bind(b, callee, arguments, keywords).values())
    is_builtin, is_math = (getattr(module, name, None) is callee for module in (builtins, math))
    is_pure = is_math or callee is Sampler or isinstance(callee, np.ufunc)
    is_plain = all(isinstance(each, int | float | str) for each in arguments)
    if is_static((*arguments, *keywords.values())) and (
        is_pure or (is_builtin and name in python.FOLDED and is_plain)
    ):
        return capture(b, on_host(callee, *arguments, **keywords))
    if (kind := number_kind(callee)) and not keywords:
        return construct(b, kind, arguments)
    if rule := (python.BUILTINS if is_builtin else python.MATH if is_math else {}).get(name):
        try:
            inspect.signature(rule).bind(b, *arguments, **keywords)
        except TypeError as error:
            raise BuildError(f"{name} in a kernel: {error}") from None
        return rule(b, *arguments, **keywords)
    if is_math and name in RULES:
        return call(b, getattr(lang, name), arguments, keywords)
    raise BuildError(_refusal(callee, name))


def _refusal(callee: Any, name: str) -> str:
    if callee is Sampler:
        return "a Sampler in a kernel is made of constants; else pass it as an argument"
    if hasattr(callee, "kernels"):
        return "a kernel cannot call a kernel: a helper is a function with no decorator"
    package = str(getattr(callee, "__module__", "")).partition(".")[0]
    called = f"NumPy's {name}" if package == "numpy" else name or describe(callee)
    allowed = "it calls plain functions, spirkit.lang, math and some built-ins"
    advice = f"use spirkit.lang.{name}" if name in RULES else allowed
    return f"a kernel cannot call {called}: {advice}"
