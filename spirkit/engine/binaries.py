"""The program binaries that spirkit hands out. Users store them, so every version stays readable.

Version 1 is the magic bytes, the version and the length of a header as little-endian 32-bit
integers, that header in JSON, a SPIR-V module, and the SHA-256 of all that.
"""

from __future__ import annotations

import hashlib
import json
import struct
from typing import NamedTuple

from spirkit.engine.source import module_of
from spirkit.errors import ReadError
from spirkit.module import Module

MAGIC = b"spirkit\0"
_VERSION = 1
_NUMBERS = struct.Struct("<II")
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_KINDS = ("object", "library", "executable")
_Constants = tuple[tuple[int | str, int | float], ...]


class Binary(NamedTuple):
    module: Module
    kind: str = "executable"
    options: tuple[str, ...] = ()
    constants: _Constants = ()
    """Specialization constants, each with its value."""
    is_from_source: bool = False
    """Whether a driver's binary that holds this one was built of OpenCL C. The header may lack it."""

    def to_bytes(self) -> bytes:
        names = self._fields[1 : None if self.is_from_source else -1]
        header = json.dumps({name: getattr(self, name) for name in names}).encode()
        data = MAGIC + _NUMBERS.pack(_VERSION, len(header)) + header + self.module.to_bytes()
        return data + hashlib.sha256(data).digest()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Binary:
        data, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
        start = len(MAGIC) + _NUMBERS.size
        if not stored.startswith(MAGIC):
            raise ReadError("the program binary is not one of spirkit's")
        if (
            len(stored) >= start
            and (found := _NUMBERS.unpack_from(stored, len(MAGIC))[0]) > _VERSION
        ):
            raise ReadError(f"the program binary has version {found}, of a later spirkit")
        if len(data) < start or hashlib.sha256(data).digest() != checksum:
            raise ReadError("the program binary is truncated or damaged")
        end = start + _NUMBERS.unpack_from(data, len(MAGIC))[1]
        header = _read_header(data[start:end])
        return cls(module_of(data[end:]), *header)


def _read_header(text: bytes) -> tuple[str, tuple[str, ...], _Constants, bool]:
    try:
        header = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ReadError(f"the header of the program binary is malformed: {error}") from None
    match header:
        case {"kind": kind, "options": [*options], "constants": [*constants]} if (
            kind in _KINDS
            and all(isinstance(each, str) for each in options)
            and all(map(_is_constant, constants))
        ):
            is_from_source = header.get("is_from_source") is True
            return kind, tuple(options), tuple(dict(constants).items()), is_from_source
    raise ReadError("the header of the program binary is malformed: a field is missing or wrong")


def _is_constant(entry: object) -> bool:
    match entry:
        case [int() | str(), int() | float()]:
            return True
    return False
