"""What a kernel takes, for the native library's checks and answers."""

from __future__ import annotations

import struct

from spirkit.engine import reflection
from spirkit.engine.build import Build
from spirkit.engine.opaque_arguments import FORBIDDEN_FLAGS, object_type
from spirkit.ir.layout import layout
from spirkit.ir.signature import Argument
from spirkit.ir.types import Opaque, Pointer, image_type, sampler
from spirkit.layer.messages import Answer, Parameter, Signature, Takes
from spirkit.plan.rivals import rivals

_HANDLE_BYTES = struct.calcsize("P")
_TYPE_QUALIFIER = 0x1199
"""The only query whose answer is a bit field, and so has 64 bits."""


def described(build: Build, kernel: str, uses_groups: bool, answers: bool = True) -> Signature:
    """Without `answers` to queries, it serves for a kernel whose handle is the driver's."""
    signature = build.signature(kernel)
    compared, bits = rivals(signature), build.devices[0].target.address_bits or 64

    def parameter(index: int, argument: Argument) -> Parameter:
        info = reflection.argument_info(build, signature, index) if answers else {}
        return _taken(argument, bits)._replace(
            answers=tuple(Answer(code, _packed(code, each)) for code, each in info.items()),
            can_be_apart=index in compared,
            rivals=tuple(compared.get(index, ())),
        )

    return Signature(
        kernel,
        tuple(parameter(*each) for each in enumerate(signature)),
        signature.local_size or (),
        reflection.attributes(build, signature) if answers else "",
        uses_groups,
        build.why_untried(kernel),
    )


def _taken(argument: Argument, address_bits: int) -> Parameter:
    type = argument.ir_type
    if image := image_type(type):
        return Parameter(
            Takes.IMAGE,
            _HANDLE_BYTES,
            image_kind=object_type(image),
            is_depth=image.depth,
            forbidden_flags=sum(FORBIDDEN_FLAGS[image.access].values()),
            is_written=image.access != "read_only",
        )
    if isinstance(type, Opaque):
        return Parameter(Takes.SAMPLER if type is sampler else Takes.VALUE, _HANDLE_BYTES)
    if isinstance(type, Pointer):
        return Parameter(
            Takes.LOCAL if type.storage == "Workgroup" else Takes.BUFFER, _HANDLE_BYTES
        )
    return Parameter(Takes.VALUE, layout(type, address_bits).size)


def _packed(code: int, answer: int | str) -> bytes:
    if isinstance(answer, str):
        return answer.encode(errors="replace") + b"\0"
    return struct.pack("Q" if code == _TYPE_QUALIFIER else "I", answer)
