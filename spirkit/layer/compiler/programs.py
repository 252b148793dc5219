"""What a host's SPIR-V and program binaries hold."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from spirkit.engine import delegation
from spirkit.engine.binaries import Binary
from spirkit.engine.embedding import embed, extract
from spirkit.engine.settings import binary_type
from spirkit.engine.source import module_of
from spirkit.errors import Error, UnknownCapabilityError
from spirkit.ir.layout import layout
from spirkit.ir.types import Float, boolean
from spirkit.layer import messages
from spirkit.layer.compiler.asked import Asked
from spirkit.module import Module

_SPIRV_MAGIC = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")
_FLOAT_CODES = {2: "=e", 4: "=f", 8: "=d"}


def module_facts(asked: Asked, question: messages.ModuleQuestion) -> messages.ModuleFacts:
    on = asked.on
    try:
        module = module_of(question.il)
        types = module.declarations.specializable_types()
    except Error as error:
        # A driver may have a language or a capability of its own. A damaged module can crash it.
        is_spirv = question.il.startswith(_SPIRV_MAGIC)
        is_foreign = not is_spirv or isinstance(error, UnknownCapabilityError)
        return messages.ModuleFacts(str(error), is_foreign and not on.lacks_il)
    can_read = all(delegation.can_read(each, module) for each in on.devices)
    is_for_opencl = module.sections.memory_model == "OpenCL"
    sizes = (
        messages.ConstantSize(id, layout(types[id]).size) for id in types if isinstance(id, int)
    )
    return messages.ModuleFacts(
        "", can_read and is_for_opencl and not on.settings.must_lower, tuple(sizes)
    )


def constant_values(
    module: Module, constants: Iterable[messages.Constant]
) -> tuple[tuple[int, int | float], ...]:
    types = module.declarations.specializable_types()

    def value(id: int, data: bytes) -> int | float:
        if isinstance(types[id], Float):
            return float(*struct.unpack(_FLOAT_CODES[len(data)], data))
        return any(data) if types[id] is boolean else int.from_bytes(data, "little")

    return tuple((id, value(id, data)) for id, data in constants if id in types)


def opened(asked: Asked, question: messages.OpenQuestion) -> messages.Opened:
    try:
        ours = extract(question.saved)
        kind = Binary.from_bytes(ours).kind if ours else None
    except Error as error:
        return messages.Opened(str(error))
    return messages.Opened("", ours or b"", binary_type(kind))


def embedded(asked: Asked, question: messages.EmbedQuestion) -> messages.Embedded:
    return messages.Embedded(embed(question.drivers, asked.binary))
