"""Program binaries, alone and inside a driver's."""

import hashlib
import json
import random
import struct
from contextlib import suppress

import numpy as np
import pyopencl as cl
import pytest
from support import ROOT, launch

import spirkit
from spirkit.engine.binaries import MAGIC, Binary
from spirkit.engine.embedding import embed, extract
from spirkit.runtime.device import adapter

OURS = (ROOT / "tests/data/program-v1.bin").read_bytes()
OTHER = Binary.from_bytes(OURS)._replace(options=("-DLONGER=THAN_THE_FIRST",)).to_bytes()
HEADER = {"kind": "executable", "options": ["-w"], "constants": [[7, 1.5]]}


def elf(text=b"a made-up driver's code", table_is_last=False, segments=0):
    """A file with the null section, one of text, and the sections' names."""
    names = b"\0.text\0"
    body, table_at = (64, 64 + len(text + names)) if table_is_last else (256, 64)
    sections = [(0, 0, 0, 0), (1, 1, body, len(text)), (0, 3, body + len(text), len(names))]
    table = b"".join(struct.pack("<II16xQQ24x", *each) for each in sections)
    head = struct.pack("<40sQ4xHHHHHH", b"\x7fELF\2\1\1", table_at, 64, 0, segments, 64, 3, 2)
    return head + (text + names + table if table_is_last else table + text + names)


def sections_of(data):
    at, count = struct.unpack_from("<40xQ12xH", data)
    places = struct.iter_unpack("<24xQQ24x", data[at : at + 64 * count])
    return [data[offset : offset + size] for offset, size in places]


def sealed(data):
    return data + hashlib.sha256(data).digest()


def version_1(header, module):
    return sealed(MAGIC + struct.pack("<II", 1, len(header)) + header + module)


def mutated(data, chance):
    at, size = chance.randrange(len(data)), chance.choice([1, 1, 1, 4, 8])
    new = chance.choice([chance.randbytes(size), bytes(size), b"\xff" * size])
    return data[:at] + chance.choice([b"", new, data[at + size :], *[new + data[at + size :]] * 5])


DRIVERS = {"tail": b"made up\0", "elf": elf(), "table last": elf(table_is_last=True)}
on_each = pytest.mark.parametrize("drivers", DRIVERS.values(), ids=DRIVERS)


@on_each
def test_a_part_comes_back_and_a_later_one_replaces_it(drivers):
    both = embed(drivers, OURS)
    assert extract(both) == extract(both + b"\0") == OURS
    assert both[both.index(MAGIC) :].startswith(OURS)
    assert embed(both, OTHER) == embed(drivers, OTHER)
    assert embed(embed(drivers, OTHER), OURS) == both


def test_a_binary_that_is_all_ours_or_all_a_drivers():
    assert extract(OURS) == embed(OTHER, OURS) == embed(b"", OURS) == OURS
    assert extract(b"") is None
    assert extract(elf(b"/usr/lib/spirkit\0\1\0\0\0")) is None


@pytest.mark.parametrize("table_is_last", [False, True])
def test_an_elf_file_keeps_its_sections_and_they_cover_it(table_is_last):
    before = elf(table_is_last=table_is_last)
    after = embed(before, OURS)
    *kept, added = sections_of(after)
    assert kept == sections_of(before)
    assert OURS in added
    assert len(after) == len(before) + 64 + len(added)


def test_segments_stay_where_they_are():
    assert embed(elf(segments=1), OURS).startswith(elf(segments=1))


@on_each
def test_every_cut_in_the_part_and_every_changed_byte_is_noticed(drivers):
    both = embed(drivers, OURS)
    cut = [both[:size] for size in range(both.index(MAGIC), len(both))]
    changed = [both[:at] + bytes([byte ^ 1]) + both[at + 1 :] for at, byte in enumerate(both)]
    for data in cut + changed:
        with pytest.raises(spirkit.ReadError, match="truncated or damaged"):
            extract(data)


@on_each
def test_nonsense_around_a_part_raises_nothing_else(drivers):
    chance, both = random.Random(1), embed(drivers, MAGIC)
    for _ in range(1000):
        assert extract(embed(mutated(drivers, chance), OURS)) == OURS
        with suppress(spirkit.ReadError):
            extract(sealed(mutated(both[:-32], chance)))


def test_nonsense_with_a_right_checksum_raises_nothing_else():
    chance = random.Random(2)
    for _ in range(2000):
        with suppress(spirkit.ReadError):
            Binary.from_bytes(sealed(mutated(OURS[:-32], chance)))


@pytest.mark.parametrize(
    "field",
    [
        *({"kind": each} for each in ("program", None, [], {})),
        *({"options": each} for each in ("-w", [1], [[]], {"-w": 1}, None)),
        *({"constants": each} for each in (["ab"], [[1]], [[1, "2"]], [[[], 1]], [[1.5, 1]], 3)),
    ],
    ids=str,
)
def test_a_field_of_the_wrong_type_is_refused(field):
    module = Binary.from_bytes(OURS).module.to_bytes()
    assert Binary.from_bytes(version_1(json.dumps(HEADER).encode(), module)).options == ("-w",)
    with pytest.raises(spirkit.ReadError, match="malformed"):
        Binary.from_bytes(version_1(json.dumps(HEADER | field).encode(), module))


@pytest.mark.parametrize("header", [b"", b"[]", b"{}", b"\xff", b"[" * 100_000], ids=len)
def test_a_header_that_is_no_record_is_refused(header):
    with pytest.raises(spirkit.ReadError, match="malformed"):
        Binary.from_bytes(version_1(header, b""))


def test_the_stored_example_still_loads(context):
    stored = (ROOT / "tests/data/program-in-elf.bin").read_bytes()
    assert extract(stored) == OURS
    devices = context.devices * 2
    for code in ([stored], [devices, [stored, embed(b"for another device", OURS)]]):
        assert spirkit.Program(context, *code).build().kernel_names == "scale"
    with pytest.raises(spirkit.ReadError, match="damaged") as caught:
        spirkit.Program(context, context.devices, [stored[:-1]])
    assert caught.value.code == cl.status_code.INVALID_BINARY


@pytest.mark.only_on("intel", "pocl3", "pocl7", reason="others may refuse a longer binary")
@pytest.mark.parametrize("kind", ["executable", "object", "library"])
def test_the_bare_driver_takes_its_binary_with_a_part(context, device, queue, kind):
    program = adapter.program_from_source(context, "kernel void k(global int *p) { *p += 7; }")
    link = type(program).link
    if kind == "executable":
        adapter.build(program, [device], ())
    else:
        program.compile(b"", [device], [])
    if kind == "library":
        program = link(context, [program], b"-create-library", [device])
    both = embed(embed(adapter.binary_of(program, device), OTHER), OURS)
    again = adapter.program_from_binary(context, device, both)
    if kind == "executable":
        adapter.build(again, [device], ())
    else:
        again = link(context, [again], b"", [device])
    assert launch(cl.Kernel(again, "k"), queue, (1,), np.ones(1, np.int32)) == [8]
    assert extract(embed(adapter.binary_of(again, device), OTHER)) == OTHER
