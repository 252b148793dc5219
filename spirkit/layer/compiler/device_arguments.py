"""A plan's device arguments, as the few kinds that the native library can fill."""

from __future__ import annotations

import struct
from collections.abc import Mapping

import numpy as np

from opaque_types import Format, Sampler
from spirkit.engine.device import Device
from spirkit.engine.findings import unbounded
from spirkit.errors import UnsupportedError
from spirkit.ir.layout import layout, round_up
from spirkit.ir.types import Opaque, Pointer
from spirkit.layer import messages
from spirkit.layer.messages import DeviceArgument, Holds
from spirkit.passes.globals import SharedVariable
from spirkit.plan import plan as planned
from spirkit.strategies.hooks.samplers import as_bytes
from spirkit.strategies.software.levels import filter_of
from spirkit.strategies.strategy import Strategy, parts_of

_HOSTS_ARGUMENT = object()
"""What a plugin's `bind` gets, since only the host's process has the argument itself."""


class DeviceArguments:
    def __init__(
        self,
        plan: planned.Plan,
        strategy: Strategy,
        device: Device,
        known: Mapping[int, Format | Sampler],
    ) -> None:
        """`known` has the launch's samplers, unless the variant is one that is never launched."""
        self._plan, self._strategy, self._known = plan, strategy, known
        self._address_bits = device.target.address_bits or 64
        self.variables: list[messages.Variable] = []
        self.listed = tuple(map(self._described, plan.device_arguments))

    def _described(self, argument: planned.DeviceArgument) -> DeviceArgument:
        word = self._address_bits // 8
        match argument:
            case planned.Given(source):
                return DeviceArgument(Holds.GIVEN, source, self._padded_size(source))
            case planned.Texels(source, buffer):
                return DeviceArgument(Holds.TEXELS, source, buffer=buffer)
            case planned.Field(source, name):
                return _fields(source, name)
            case planned.Descriptor(source, names):
                return _fields(source, *names)
            case planned.SamplerBits(source):
                return _fixed(as_bytes(self._strategy.samplers, self._sampler(source)))
            case planned.LevelFilter(source):
                return _fixed(struct.pack("=4f", *filter_of(self._sampler(source))))
            case planned.Part(source, number):
                return self._part(source, number)
            case planned.BufferSize(source):
                return DeviceArgument(Holds.BUFFER_SIZE, source, word)
            case planned.Variable(variable):
                self.variables.append(_variable(variable))
                return DeviceArgument(Holds.VARIABLE, len(self.variables) - 1)
            case planned.GlobalSize():
                return DeviceArgument(Holds.GLOBAL_SIZE, size=word)
            case planned.GlobalOffset():
                return DeviceArgument(Holds.GLOBAL_OFFSET, size=word)
            case planned.Bound(source):
                remark = unbounded(self._plan.kernel, self._plan.arguments[source].argument.name)
                return DeviceArgument(Holds.BOUND, source, word, if_unknown=remark)
            case planned.Report() | planned.Shadow() | planned.ShadowSize():
                return DeviceArgument(Holds[argument.holds.upper()], size=word)

    def _padded_size(self, source: int) -> int:
        type = self._plan.arguments[source].argument.ir_type
        is_padded = self._plan.padded and not isinstance(type, Opaque | Pointer)
        return round_up(layout(type, self._address_bits).size, 4) if is_padded else 0

    def _sampler(self, source: int) -> Sampler:
        state = self._known.get(source)
        return state if isinstance(state, Sampler) else Sampler()

    def _part(self, source: int, number: int) -> DeviceArgument:
        argument = self._plan.arguments[source].argument
        assert isinstance(argument.ir_type, Opaque)
        part = _HOSTS_ARGUMENT
        if meaning := argument.ir_type.meaning:
            count = len(self._plan.made_from(source))
            part = parts_of(self._strategy, meaning, _HOSTS_ARGUMENT, count)[number]
        if part is _HOSTS_ARGUMENT:
            return DeviceArgument(Holds.GIVEN, source)
        if isinstance(part, bytes | np.generic | np.ndarray):
            return _fixed(part if isinstance(part, bytes) else part.tobytes())
        raise UnsupportedError(
            f"under the layer, a part of argument {argument.name!r} is the argument itself or a "
            f"constant, and `bind` gave {part!r}"
        )


def _fixed(data: bytes) -> DeviceArgument:
    return DeviceArgument(Holds.FIXED, fixed=data)


def _fields(source: int, *names: str) -> DeviceArgument:
    return DeviceArgument(
        Holds.FIELDS, source, fields=tuple(messages.Field[n.upper()] for n in names)
    )


def _variable(variable: SharedVariable) -> messages.Variable:
    addresses = (messages.Address(at, target or 0, by) for at, target, by in variable.addresses)
    return messages.Variable(
        variable.origin or 0, variable.size, variable.initial, tuple(addresses)
    )
