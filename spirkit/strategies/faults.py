"""Names a plugin's mistakes at the plugin's own lines."""

from __future__ import annotations

import difflib
import inspect
import linecache
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from operator import ne
from typing import Any

from spirkit.errors import ArgumentError, Error, PluginError, UnsupportedError
from spirkit.ir import Expr, Type

_NO_PLUGINS = {"spirkit", "opaque_types", "numpy", "pyopencl", *sys.stdlib_module_names}


def is_plugins(module: str) -> bool:
    return module.partition(".")[0] not in _NO_PLUGINS


@contextmanager
def naming_plugins_lines() -> Iterator[None]:
    """For code that calls a plugin. Its refusals of kernels and arguments are no mistakes."""
    try:
        yield
    except (PluginError, UnsupportedError, ArgumentError):
        raise
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        own = [pair for pair in frames if is_plugins(pair[0].f_globals.get("__name__", ""))]
        if not own:
            raise
        (frame, line), kind = own[-1], f"{type(error).__name__}: " * (not isinstance(error, Error))
        code = frame.f_code
        raise PluginError(
            _shown(code.co_filename, line, code.co_qualname, f"{kind}{error}")
        ) from error


def fault(hook: Any, message: str, text: str = "") -> PluginError:
    """Of a function or a class, at its first line that has the text, or else where it starts."""
    name = getattr(hook, "__qualname__", type(hook).__name__)
    if place := _find(hook, text):
        return PluginError(_shown(*place, name, message))
    return PluginError(f"in {name}: {message}")


def location(hook: Any, text: str = "") -> str:
    """The hook's name, and its file and line where those are known."""
    name, place = getattr(hook, "__qualname__", type(hook).__name__), _find(hook, text)
    return "{} ({}:{})".format(name, *place) if place else name


def _find(hook: Any, text: str) -> tuple[str, int] | None:
    with suppress(OSError, TypeError):
        lines, first = inspect.getsourcelines(hook)
        found = (number for number, line in enumerate(lines, first) if text in line)
        return inspect.getfile(hook), next(found, first)
    return None


def _shown(file: str, line: int, name: str, message: str) -> str:
    return (
        f"{file}:{line}, in {name}: {message}\n    {linecache.getline(file, line).strip()}".rstrip()
    )


def check_keys(hook: Any, keys: Collection[Any], known: Collection[str], what: str) -> None:
    for key in keys:
        if key not in known:
            near = difflib.get_close_matches(str(key).removeprefix("Op"), known, 1)
            advice = f"; did you mean {near[0]!r}?" if near else ""
            listed = f": there are {', '.join(known)}" * (len(known) < 10 and not near)
            raise fault(hook, f"{key!r} is not {what}{advice}{listed}", str(key))


class HasHooks:
    """A misspelt hook would otherwise leave the default in force, and the kit would pass that."""

    def __init_subclass__(cls) -> None:
        ours = [each for each in cls.__mro__ if not is_plugins(each.__module__)]
        defined = {name for each in cls.__mro__ if each not in ours for name in vars(each)}
        hooks = {name for each in ours for name in vars(each) if not name.startswith("_")}
        for name in sorted(vars(cls).keys() & defined):
            value = vars(cls)[name]
            if name in hooks and isinstance(value, type) and issubclass(value, HasHooks):
                raise fault(cls, f"`{name}` takes an instance: write {value.__name__}()", name)
            near = [each for each in hooks - defined if _is_slip_for(each, name)]
            if near and name not in hooks:
                message = f"{name!r} is no hook of {cls.__name__}; did you mean {min(near)!r}?"
                warnings.warn_explicit(message, UserWarning, *_find(cls, name) or ("<plugin>", 0))


def _is_slip_for(hook: str, name: str) -> bool:
    """Letters out of order, or one that is wrong, missing or too many."""
    missing, more = Counter(hook) - Counter(name), Counter(name) - Counter(hook)
    if missing and more:
        return len(hook) == len(name) and sum(map(ne, hook, name)) == 1
    return not name.startswith("_") and (missing + more).total() <= 1


def checked(hook: Any, result: Any, type: Type) -> Expr:
    """What the hook returned, if it is a value of this type."""
    if isinstance(result, Expr) and result.type is type:
        return result
    got = result.type if isinstance(result, Expr) else repr(result)
    raise fault(hook, f"it has to return a value of type {type}, not {got}")
