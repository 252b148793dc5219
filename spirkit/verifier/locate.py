"""Ties an error to the instruction that caused it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from spirkit.errors import ModuleError
from spirkit.ir.values import Node


@contextmanager
def at(node: Node) -> Iterator[None]:
    try:
        yield
    except ModuleError as error:
        error.origin = node.origin
        raise
