"""Puts spirkit's program binary inside a driver's, so that one file serves with and without spirkit.

docs/layer.md has the format, which stays since users store it. The part has a mark at each end, so
that the other one still shows a part that is cut or damaged.

PoCL ignores what follows its binary. Intel's is an ELF file, which has to be as long as its sections
say. So a 64-bit little-endian ELF file gets one more entry at the end of its section table, with no
name and the inactive type SHT_NULL, that spans the part. What lay after the table moves up by that entry.
"""

from __future__ import annotations

import hashlib
import struct
from typing import NamedTuple

from spirkit.engine.binaries import MAGIC
from spirkit.errors import ReadError

MARK = b"\x89spirkit-part\r\n\x1a"
_LENGTH = struct.Struct("<Q")
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_FRAME_BYTES = 2 * len(MARK) + _LENGTH.size + _CHECKSUM_BYTES

_ELF = b"\x7fELF\x02\x01"
_ELF_HEADER = struct.Struct("<40xQ8xHHH2x")
"""Where the section table is, the number of segments, an entry's size, and the number of sections."""
_SECTION_COUNT, _MOST_SECTIONS = slice(60, 62), 0xFEFF
_SECTION = struct.Struct("<24sQQ24s")


class _Section(NamedTuple):
    before: bytes
    offset: int
    size: int
    after: bytes


def embed(drivers: bytes, ours: bytes) -> bytes:
    """`ours` takes the place of a part that `drivers` has. Raises `ReadError` if that is damaged."""
    if not drivers or drivers.startswith(MAGIC):
        return ours
    if part := _find(drivers):
        drivers = drivers[: part.start - len(MARK)]
    data = _with_section(drivers, len(ours) + _FRAME_BYTES)
    data += MARK + ours + _LENGTH.pack(len(ours)) + MARK
    return data + hashlib.sha256(data).digest()


def extract(data: bytes) -> bytes | None:
    """spirkit's part, which may be all of `data`, or None if the binary is only a driver's."""
    if data.startswith(MAGIC):
        return data
    part = _find(data)
    return data[part] if part else None


def _find(data: bytes) -> slice | None:
    """Where the `Binary` lies. Bytes after the part do not count, since some hosts add a zero."""
    mark = data.rfind(MARK)
    if mark < 0:
        return None
    end, covered = mark - _LENGTH.size, mark + len(MARK)
    if end > 0 and data.startswith(hashlib.sha256(data[:covered]).digest(), covered):
        start = end - _LENGTH.unpack_from(data, end)[0]
        if start > 0 and data.endswith(MARK, 0, start):
            return slice(start, end)
    raise ReadError("the program binary is truncated or damaged")


def _with_section(data: bytes, size: int) -> bytes:
    """An ELF file with a section for `size` bytes after its end, or any other file as it is."""
    if not data.startswith(_ELF) or len(data) < _ELF_HEADER.size:
        return data
    start, segments, entry_size, count = _ELF_HEADER.unpack_from(data)
    end = start + count * _SECTION.size
    has_table = entry_size == _SECTION.size and _ELF_HEADER.size <= start < end <= len(data)
    # A segment cannot move, since its place in the file decides its address.
    if not has_table or count >= _MOST_SECTIONS or (segments and end < len(data)):
        return data
    sections = [*map(_Section._make, _SECTION.iter_unpack(data[start:end]))]
    if sections[-1].offset == len(data) and sections[-1].size:
        sections[-1] = sections[-1]._replace(size=size)  # It held the part that is being replaced.
    else:
        sections.append(_Section(b"", len(data), size, b""))
        sections = [
            each._replace(offset=each.offset + _SECTION.size)
            if end <= each.offset <= len(data)
            else each
            for each in sections
        ]
    head = bytearray(data[:start])
    head[_SECTION_COUNT] = len(sections).to_bytes(2, "little")
    return b"".join([head, *(_SECTION.pack(*each) for each in sections), data[end:]])
