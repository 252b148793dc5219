"""Names a plugin's mistakes at the plugin's own lines."""

from __future__ import annotations

import difflib
import inspect
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from operator import ne
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from spirkit.base.lines import Line, Source
from spirkit.errors import ArgumentError, Error, PluginError, UnsupportedError
from spirkit.ir import Expr, Type

_NO_PLUGINS = {"spirkit", "opaque_types", "numpy", "pyopencl", *sys.stdlib_module_names}
_CLASS_STATEMENTS: WeakKeyDictionary[type, tuple[str, int]] = WeakKeyDictionary()
"""The file and the line of each class with hooks. `inspect` cannot find a notebook's classes."""


def is_plugins(module: str) -> bool:
    return module.partition(".")[0] not in _NO_PLUGINS


def _in_plugins(frames: Iterable[tuple[FrameType, int]]) -> list[tuple[FrameType, int]]:
    return [pair for pair in frames if is_plugins(pair[0].f_globals.get("__name__", ""))]


@contextmanager
def naming_plugins_lines() -> Iterator[None]:
    """Reports a plugin's exception at the plugin's line, unless it refuses a kernel or argument."""
    try:
        yield
    except (PluginError, UnsupportedError, ArgumentError):
        raise
    except Exception as error:
        own = _in_plugins(traceback.walk_tb(error.__traceback__))
        if not own:
            raise
        frame, line = own[-1]
        kind = "" if isinstance(error, Error) else f"{type(error).__name__}: "
        name = frame.f_code.co_qualname
        at = Source(frame.f_code.co_filename, name).line(line)
        raise PluginError(_shown(at, name, f"{kind}{error}")) from error


def fault(hook: Any, message: str, text: str = "") -> PluginError:
    """An error in a function or class, at its first line that has the text, or else its start."""
    name, line = _name(hook), _find(hook, text)
    return PluginError(_shown(line, name, message) if line else f"in {name}: {message}")


def location(hook: Any, attribute: str = "") -> str:
    """The name of a function or of a class's attribute, and its line where that is known."""
    name, line = f"{_name(hook)}.{attribute}".rstrip("."), _find(hook, attribute)
    return f"{name} ({line})" if line else name


def _name(hook: Any) -> str:
    return str(getattr(hook, "__qualname__", type(hook).__name__))


def _find(hook: Any, text: str) -> Line | None:
    hook = inspect.unwrap(hook)
    if code := getattr(hook, "__code__", None):
        file, first = code.co_filename, code.co_firstlineno
    elif isinstance(hook, type) and hook in _CLASS_STATEMENTS:
        file, first = _CLASS_STATEMENTS[hook]
    else:
        return None
    return Source(file, _name(hook)).find(text, first)


def _shown(line: Line, name: str, message: str) -> str:
    return f"{line}, in {name}: {message}\n    {line.text}".rstrip()


def check_keys(hook: Any, keys: Collection[Any], known: Collection[str], what: str) -> None:
    for key in keys:
        if key not in known:
            near = difflib.get_close_matches(str(key).removeprefix("Op"), known, 1)
            message = f"{key!r} is not {what}"
            if near:
                message += f"; did you mean {near[0]!r}?"
            elif len(known) < 10:
                message += f": there are {', '.join(known)}"
            raise fault(hook, message, str(key))


class HasHooks:
    """Warns of a subclass's misspelt hook, which would silently leave the default in force."""

    def __init_subclass__(cls) -> None:
        frames = _in_plugins(traceback.walk_stack(inspect.currentframe()))
        if frames and is_plugins(cls.__module__):
            frame, number = frames[0]
            _CLASS_STATEMENTS[cls] = frame.f_code.co_filename, number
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
                line = _find(cls, name) or Line("<plugin>", 0)
                warnings.warn_explicit(message, UserWarning, line.file, line.number)


def _is_slip_for(hook: str, name: str) -> bool:
    """Whether the name is the hook's with letters out of order, or one wrong, missing or added."""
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
