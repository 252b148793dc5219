"""Samplers for images that lie in buffers."""

from __future__ import annotations

import struct
from functools import cached_property
from typing import Any

import pyopencl as cl

import opaque_types
from spirkit.layer import policy
from spirkit.layer.calls import (
    EVERY_CALL,
    answer_from,
    handles,
    read_properties,
    require,
    uint,
    word,
)
from spirkit.layer.objects import OwnObject
from spirkit.runtime.device.failures import Status
from spirkit.runtime.launching.samplers import sampler_state

_Info: Any = cl.sampler_info
_PROPERTIES = 0x1158
_FIRST_ADDRESSING, _FIRST_FILTER = int(cl.addressing_mode.NONE), int(cl.filter_mode.NEAREST)
_CHOICES = {
    _Info.NORMALIZED_COORDS: range(2),
    _Info.ADDRESSING_MODE: range(_FIRST_ADDRESSING, _FIRST_ADDRESSING + 5),
    _Info.FILTER_MODE: range(_FIRST_FILTER, _FIRST_FILTER + 2),
    _Info.MIP_FILTER_MODE: range(_FIRST_FILTER, _FIRST_FILTER + 2),
    _Info.LOD_MIN: range(1 << 64),
    _Info.LOD_MAX: range(1 << 64),
}
"""The last two are floats, in the low half of a property."""
_MAXFLOAT_BITS = 0x7F7FFFFF
_DEFAULTS = dict(
    zip(
        _CHOICES,
        (1, cl.addressing_mode.CLAMP, _FIRST_FILTER, _FIRST_FILTER, 0, _MAXFLOAT_BITS),
        strict=True,
    )
)


class Sampler(OwnObject):
    kind, invalid = "Sampler", Status.INVALID_SAMPLER

    def __init__(self, context: int, modes: dict[int, int], properties: list[int]) -> None:
        require(
            all(value in _CHOICES.get(name, ()) for name, value in modes.items()),
            Status.INVALID_VALUE,
        )
        self.context = cl.Context.from_int_ptr(context)
        self.modes, self.properties = (
            {name: value % 2**32 for name, value in (_DEFAULTS | modes).items()},
            properties,
        )
        super().__init__(self.context)

    @cached_property
    def state(self) -> opaque_types.Sampler:
        return sampler_state(*struct.unpack("=4I2f", uint(*self.modes.values())))


@handles("clCreateSampler", gate=EVERY_CALL)
def create_sampler(context: int, *modes_and_status: int) -> int | None:
    if not policy.for_context(context).layout:
        return None
    return Sampler(context, dict(zip(_CHOICES, modes_and_status[:-1], strict=False)), []).handle


@handles("clCreateSamplerWithProperties", gate=EVERY_CALL)
def create_sampler_with_properties(context: int, address: int, _: int) -> int | None:
    if not policy.for_context(context).layout:
        return None
    properties = read_properties(address)
    modes = dict(zip(properties[::2], properties[1::2], strict=False))
    require(len(modes) == len(properties) // 2, Status.INVALID_VALUE)
    return Sampler(context, modes, properties).handle


@handles("clGetSamplerInfo")
def get_sampler_info(handle: int, name: int, *out: int) -> int:
    sampler = Sampler.of(handle)
    answers = {
        **{each: uint(mode) for each, mode in sampler.modes.items()},
        _Info.REFERENCE_COUNT: uint(sampler.references),
        _Info.CONTEXT: word(sampler.context.int_ptr),
        _PROPERTIES: word(*sampler.properties),
    }
    return answer_from(answers, name, out)
