"""The options that commands share, and values as they are typed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import click

from spirkit.errors import ArgumentError

_Value = TypeVar("_Value")

FILE = click.Path(dir_okay=False, path_type=Path)

VERSION = click.Choice([f"1.{minor}" for minor in range(7)])

device_option = click.option(
    "--device", "-d", metavar="NAME", help="PLATFORM[:DEVICE], each an index or a part of a name."
)


route_option = click.option(
    "--route", type=click.Choice(["auto", "il", "source"]), default="auto", show_default=True
)
constant_option = click.option(
    "--constant",
    "constants",
    multiple=True,
    metavar="KEY=NUMBER",
    help="Set a specialization constant, by SpecId or name.",
)


def parse_number(text: str) -> int | float:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    parsers: list[Callable[[str], int | float]] = [int, lambda text: int(text, 0), float]
    for parse in parsers:
        with suppress(ValueError):
            return parse(text)
    raise ArgumentError(f"{text!r} is not a number")


def assignments(texts: Iterable[str], parse: Callable[[str], _Value]) -> dict[int | str, _Value]:
    """Each `KEY=VALUE`, where a key is a name or a number."""
    found: dict[int | str, _Value] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise ArgumentError(f"expected NAME=VALUE, got {text!r}")
        found[int(key) if key.isdecimal() else key] = parse(value)
    return found
