"""Describes a `cl.Device` to the engine."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import pyopencl as cl

from spirkit.engine.describing import QUERIES, Answers, decoded, describe
from spirkit.engine.device import Device, common_dialect
from spirkit.engine.source import Recipe
from spirkit.frontends.clang.dialect import Dialect
from spirkit.runtime.device.adapter import INCLUDE_FOLDER, raw_answer


@cache
def answers_of(device: cl.Device) -> Answers:
    owners = ((device.platform if q.of_platform else device, q.code) for q in QUERIES.values())
    return decoded([raw_answer(owner, code) for owner, code in owners])


@cache
def describe_device(device: cl.Device) -> Device:
    return describe(answers_of(device), _stack_limit())


def _stack_limit() -> int | None:
    if os.name != "posix":
        return None
    import resource

    soft, _ = resource.getrlimit(resource.RLIMIT_STACK)
    return None if soft == resource.RLIM_INFINITY else soft


def dialect_of(devices: Iterable[cl.Device]) -> Dialect:
    return common_dialect([*map(describe_device, devices)])


def recipe_for(
    source: str | bytes | Path, options: Sequence[str], devices: Iterable[cl.Device]
) -> Recipe:
    """The recipe that builds source as PyOpenCL does, with PyOpenCL's headers within reach."""
    return Recipe(source, tuple(options), dialect_of(devices), (INCLUDE_FOLDER,))
