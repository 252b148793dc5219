"""Messages as bytes. `native/wire.h` is the other side.

A number is 8 bytes, little-endian. Bytes, text and lists follow their length. A record is its fields.
"""

from __future__ import annotations

import hashlib
import io
import struct
from functools import cache
from typing import Any, BinaryIO, TypeVar, cast, get_args, get_origin, get_type_hints

from spirkit.layer import messages

_Message = TypeVar("_Message")
_NUMBER = struct.Struct("<Q")
_ALL_BITS = 2**64 - 1


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


def digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=32).digest()


@cache
def fields(record: type) -> dict[str, Any]:
    return get_type_hints(record)


def definitions() -> list[type]:
    """Every record and enumeration, each after those that it holds."""
    return [
        each
        for each in vars(messages).values()
        if isinstance(each, type) and each.__module__ == messages.__name__
    ]


@cache
def schema() -> bytes:
    """What tells a library that was built for other messages."""
    shapes = [getattr(each, "__members__", None) or fields(each) for each in definitions()]
    return digest(repr([[*each.items()] for each in shapes]).encode()).hex()[:16].encode()


def encode(value: Any) -> bytes:
    if isinstance(value, str):
        value = value.encode(errors="replace")
    if isinstance(value, bytes):
        return _NUMBER.pack(len(value)) + value
    if isinstance(value, tuple):
        count = b"" if hasattr(value, "_fields") else _NUMBER.pack(len(value))
        return count + b"".join(map(encode, value))
    return _NUMBER.pack(int(value) & _ALL_BITS)


def decode(kind: type[_Message], data: bytes) -> _Message:
    return cast(_Message, _read(kind, io.BytesIO(data)))


def _read(kind: Any, stream: BinaryIO) -> Any:
    if hasattr(kind, "_fields"):
        return kind(*(_read(each, stream) for each in fields(kind).values()))
    (number,) = _NUMBER.unpack(stream.read(_NUMBER.size))
    if kind is bytes:
        return stream.read(number)
    if kind is str:
        return stream.read(number).decode(errors="replace")
    if get_origin(kind) is tuple:
        return tuple(_read(get_args(kind)[0], stream) for _ in range(number))
    return kind(number)


def receive(stream: BinaryIO) -> bytes | None:
    """The next request, or None once the host has gone."""
    head = stream.read(_NUMBER.size)
    if len(head) < _NUMBER.size:
        return None
    (size,) = _NUMBER.unpack(head)
    data = stream.read(size)
    return data if len(data) == size else None


def framed(reply: bytes) -> bytes:
    """The length comes twice, since a damaged one would have the host wait for ever."""
    return encode(len(reply)) + encode(~len(reply)) + digest(reply) + reply
