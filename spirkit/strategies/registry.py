"""Finds strategies through the entry point group `spirkit.strategies`, and loads each on demand."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path

from spirkit.conversion.target import Target
from spirkit.errors import Error, PluginError
from spirkit.strategies.faults import naming_plugins_lines
from spirkit.strategies.strategy import Strategy

_imported_by_plugins: set[Path] = set()


@cache
def _entry_points() -> dict[str, metadata.EntryPoint]:
    found = metadata.entry_points(group="spirkit.strategies")
    # Ours come last, so that no plugin can take over a built-in name.
    return {
        e.name: e for e in sorted(found, key=lambda e: (e.module.startswith("spirkit."), e.name))
    }


def names() -> list[str]:
    return sorted(_entry_points())


def find(strategy: str | Strategy) -> Strategy:
    if isinstance(strategy, Strategy):
        return strategy
    if not isinstance(strategy, str):
        raise Error(f"a strategy is a name or an instance of Strategy, not {strategy!r}")
    if strategy not in _entry_points():
        known = ", ".join(names()) or "none, because spirkit is not installed: run `pip install .`"
        raise Error(f"there is no strategy {strategy!r}; the known ones are {known}")
    return _load(strategy)


def is_built_in(strategy: Strategy) -> bool:
    return type(strategy).__module__.startswith("spirkit.") and vars(strategy).keys() <= {"name"}


def find_or_auto(strategy: str | Strategy) -> Strategy | None:
    return None if strategy == "auto" else find(strategy)


@contextmanager
def _noting_imports() -> Iterator[None]:
    before = set(sys.modules)
    try:
        yield
    finally:
        files = (getattr(sys.modules[name], "__file__", None) for name in set(sys.modules) - before)
        _imported_by_plugins.update(map(Path, filter(None, files)))


@cache
def _load(name: str) -> Strategy:
    entry = _entry_points()[name]
    try:
        with naming_plugins_lines(), _noting_imports():
            loaded = entry.load()
            strategy = loaded() if isinstance(loaded, type) else loaded
        if not isinstance(strategy, Strategy):
            raise TypeError("it is not a Strategy")
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, PluginError) else f"{type(error).__name__}: {error}"
        raise Error(
            f"the plugin for strategy {name!r} ({entry.value}) is broken: {cause}"
        ) from error
    strategy.name = name
    return strategy


def preferences(target: Target) -> list[tuple[Strategy, str]]:
    """What `auto` tries, best first, each with its reason."""
    choices = [(plugin, "it says that it suits the device") for plugin in _suitable(target)]
    buffer, native = find("buffer"), find("native")
    if not target.has_images:
        return [*choices, (buffer, "the device has no images")]
    if target.gains_from_lowering:
        return [
            *choices,
            (buffer, "the device is a CPU, where specialised code beats the driver's images"),
            (native, "buffer refused"),
        ]
    why = "the driver's images are faster" if target.is_cpu else "the device has image hardware"
    return [*choices, (native, why), (buffer, "native refused")]


def working_names() -> list[str]:
    """The names of the strategies that load. A broken plugin is reported in a warning."""
    working = []
    for name in names():
        try:
            working.append(_load(name).name)
        except Error as error:
            warnings.warn(str(error), stacklevel=2)
    return working


def plugin_files() -> list[Path]:
    """The files of the plugins that are loaded: a module's own, or all in a package."""
    tops = {each.module.partition(".")[0] for each in _entry_points().values()} - {"spirkit"}
    files: set[Path] = set(_imported_by_plugins)
    for module in filter(None, map(sys.modules.get, tops)):
        for folder in map(Path, getattr(module, "__path__", ())):
            files.update(each for each in folder.rglob("*") if each.is_file())
    return sorted(each for each in files if each.suffix != ".pyc")


def _suitable(target: Target) -> list[Strategy]:
    suitable = []
    for strategy in map(_load, working_names()):
        try:
            if strategy.suits(target):
                suitable.append(strategy)
        except Exception as error:
            warnings.warn(f"strategy {strategy.name!r} failed in suits(): {error!r}", stacklevel=2)
    return suitable
