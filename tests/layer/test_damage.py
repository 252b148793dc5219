"""A damaged or cut cache entry, reply or program binary is never trusted."""

import hashlib
import json
import os
import random
import shutil
import sys
from enum import IntEnum
from typing import get_args, get_origin

import pyopencl as cl
import pytest
from support import ROOT, output_of, sampled

from layer import damages
from layer.conftest import HANG, HERE, ways_in
from layer.damages import cut, flipped, garbage
from layer.sanitizers import ADDRESS, NATIVE, compile_with
from spirkit.engine.binaries import MAGIC
from spirkit.layer import messages, wire

pytestmark = pytest.mark.usefixtures("folder")

LOWERED = {"scale": {"buffer"}}
RIGHT, INVALID_BINARY = 0, cl.status_code.INVALID_BINARY
"""What the host's `try_` checks print. A number above zero is for wrong pixels."""


def few_or_many(few, many):
    return pytest.mark.parametrize("count", sampled([few, many], in_ci={few}))


# The readers alone

KINDS = [messages.Reply, *messages.ANSWERS.values()]
EDGES = [0, 1, 2, 7, 8, 255, 2**31 - 1, 2**31, 2**32, 2**62, 2**63, 2**64 - 8, 2**64 - 1]


@pytest.fixture(scope="session")
def read_natively(tmp_path_factory):
    """For pairs of a kind and bytes, gives pairs of a digest and what was read, encoded again."""
    program = tmp_path_factory.mktemp("readers") / "readers"
    kinds = "-DKINDS=" + ",".join(each.__name__ for each in KINDS)
    compile_with(ADDRESS, "-std=c++17", kinds, f"-I{NATIVE}", HERE / "readers.cpp", "-o", program)

    def read(cases):
        given = b"".join(wire.encode(KINDS.index(kind)) + wire.encode(data) for kind, data in cases)
        printed = wire.encode(2 * len(cases)) + output_of([program], given)
        parts = wire.decode(tuple[bytes, ...], printed)
        return [*zip(parts[::2], parts[1::2], strict=True)]

    return read


def any_value(kind, chance):
    if hasattr(kind, "_fields"):
        return kind(*(any_value(each, chance) for each in wire.fields(kind).values()))
    if get_origin(kind) is tuple:
        return tuple(any_value(get_args(kind)[0], chance) for _ in range(chance.randrange(3)))
    if kind is bytes:
        return chance.randbytes(chance.randrange(20))
    if kind is str:
        return "".join(chance.choices("a\0\né", k=chance.randrange(20)))
    if kind is messages.Status:
        return chance.choice([0, -11, -(2**31), 2**31 - 1])
    return chance.choice([*kind] if issubclass(kind, IntEnum) else [*map(kind, EDGES)])


def with_an_edge(data, chance):
    at = chance.randrange(len(data))
    at -= at % 8 * chance.randrange(2)  # Numbers are aligned up to the first text.
    return data[:at] + wire.encode(chance.choice(EDGES)) + data[at + 8 :]


def without_a_piece(data, chance):
    at = chance.randrange(len(data))
    return data[:at] + data[at + chance.randint(1, 16) :]


def check_digests(read_natively):
    sizes = [*range(3 * 128 + 2), 2**16 - 1, 2**16, 2**16 + 1]
    cases = [(messages.Reply, random.Random(size).randbytes(size)) for size in sizes]
    for (_, data), (digest, _) in zip(cases, read_natively(cases), strict=True):
        assert digest == hashlib.blake2b(data, digest_size=32).digest(), len(data)


def check_reader(read_natively, kind, count):
    def read(encodings):
        return [again for _, again in read_natively([(kind, each) for each in encodings])]

    chance = random.Random(kind.__name__)
    valid = [wire.encode(any_value(kind, chance)) for _ in range(count)]
    assert read(valid) == valid, kind

    unfit = [valid[0][:size] for size in range(len(valid[0]))]
    unfit += [each for data in valid for each in (cut(data, chance), data + b"\0")]
    assert not any(read(unfit)), kind

    # A change within a text or a number gives another valid message, which checksums are for.
    changes = 3 * (flipped, with_an_edge, without_a_piece) + (garbage,)
    changed = [change(data, chance) for data in valid for change in changes]
    taken = [(data, again) for data, again in zip(changed, read(changed), strict=True) if again]
    assert 0 < len(taken) < len(changed), kind
    for data, again in taken:
        assert again == data, kind
        wire.decode(kind, data)  # It raises for a number that no enumeration has.


@few_or_many(30, 2000)
def test_the_native_readers_agree_with_python_and_refuse_what_is_malformed(read_natively, count):
    """It is one test, since each worker would build the readers again."""
    check_digests(read_natively)
    for kind in KINDS:
        check_reader(read_natively, kind, count)


# Hosts


@pytest.fixture(params=sampled(["installed", "sanitized"], in_ci={"installed"}))
def passes(request, host, sanitized):
    """Runs the host's checks under the layer and its report, with one build of the library."""

    def passes(machine, *checks, before=()):
        machine = machine.layered("--report")
        if request.param == "installed":
            return machine.passes(*before, host, *checks)
        return sanitized(ADDRESS).passes(machine, *checks, before=before, timeout=HANG)

    return passes


def outcomes(done):
    return [*map(int, done.stdout.split())]


# The cache


def rewriting(change):
    def rewrite(entries, chance):
        for each in entries:
            each.write_bytes(change(each.read_bytes(), chance))

    return rewrite


def replacing(make):
    def replace(entries, chance):
        for each in entries:
            each.unlink()
            make(each)

    return replace


def swap(entries, chance):
    """Neighbours in size tend to answer the same question about the host's two programs."""
    entries = sorted(entries, key=lambda each: each.stat().st_size)
    contents = [each.read_bytes() for each in entries]
    step = chance.choice([1, -1])
    for each, data in zip(entries, contents[step:] + contents[:step], strict=True):
        each.write_bytes(data)


OF_ENTRIES = {
    "cut": rewriting(cut),
    "flipped": rewriting(flipped),
    "emptied": rewriting(lambda data, chance: b""),
    "swapped": swap,
    "folder": replacing(os.mkdir),
    "fifo": replacing(os.mkfifo),
}
TWO_PROGRAMS = ("build", "run", "build", "run")


def files_in(cache):
    return {each: each.read_bytes() for each in sorted(cache.glob("*.spirkit")) if each.is_file()}


@pytest.mark.parametrize("which", sampled(["later", "all"], in_ci={"later"}))
def test_damaged_entries_are_made_again(imageless, cold, passes, folder, which):
    """Without images, only a lowered kernel gives the right pixels.

    After its first answer the compiler clears empty files away, so `later` spares the setup's entry.
    """
    machine, cache = cold(imageless), folder / "cache"
    passes(machine, "buffer_flags")
    spared = files_in(cache) if which == "later" else {}
    passes(machine, *TWO_PROGRAMS)
    whole = files_in(cache)
    chosen = [each for each in whole if each not in spared]
    assert len(chosen) > 4
    for name, damage in OF_ENTRIES.items():
        damage(chosen, random.Random(which))
        damaged = files_in(cache).items() - spared.items()
        assert ways_in(passes(machine, *TWO_PROGRAMS).stderr) == LOWERED, name
        assert not damaged & files_in(cache).items(), name

        shutil.rmtree(cache)
        cache.mkdir()
        for path, data in whole.items():
            path.write_bytes(data)


# Replies

QUESTIONS = [messages.SetupQuestion, messages.TranslationQuestion, messages.VariantQuestion]
DAMAGES = [*damages.IN_TRANSIT, *damages.AT_THE_SOURCE]
ALWAYS = 1000


@pytest.fixture
def with_damaged_replies(cold, passes, folder):
    """Runs a host with an empty cache, while so many replies to one kind of question are damaged."""
    (kept := folder / "replies").mkdir()
    script = folder / "python"
    script.write_text(f"#!/bin/sh\nexec '{sys.executable}' -P '{damages.__file__}' '{kept}'\n")
    script.chmod(0o755)

    def run(machine, question, damage, times, seed, keeps_cache=False):
        if not keeps_cache:
            shutil.rmtree(folder / "cache", ignore_errors=True)
        plan = [[*messages.ANSWERS].index(question), damage, times, seed]
        (kept / "plan").write_text(json.dumps(plan))
        (kept / "damaged").write_bytes(b"")
        done = passes(cold(machine), "try_source", before=("env", f"SPIRKIT_PYTHON={script}"))
        assert bool((kept / "damaged").read_bytes()) == bool(times), plan
        return done

    return run


def plans(names, count):
    """Each damage meets `count` of the questions."""
    return [
        (QUESTIONS[(number + turn) % len(QUESTIONS)], name, turn)
        for number, name in enumerate(names)
        for turn in range(count)
    ]


@few_or_many(1, 3)
def test_a_reply_that_is_damaged_on_its_way_is_asked_for_again(bare, with_damaged_replies, count):
    for question, damage, seed in plans(damages.IN_TRANSIT, count):
        done = with_damaged_replies(bare, question, damage, 1, seed)
        assert (outcomes(done), ways_in(done.stderr)) == ([RIGHT], LOWERED), (question, damage)


@few_or_many(1, 3)
def test_without_a_sound_reply_the_driver_runs_the_kernel(bare, with_damaged_replies, count):
    for question, damage, seed in plans(DAMAGES, count):
        done = with_damaged_replies(bare, question, damage, ALWAYS, seed)
        assert outcomes(done) == [RIGHT], (question, damage)
        assert ways_in(done.stderr) == {"scale": {"-"}}, (question, damage)


@few_or_many(1, 3)
def test_without_images_a_call_fails_and_no_trace_stays(imageless, with_damaged_replies, count):
    for question, damage, seed in plans(DAMAGES, count):
        done = with_damaged_replies(imageless, question, damage, ALWAYS, seed)
        assert outcomes(done)[0] < 0, (question, damage)
        assert b"spirkit: the compiler process" in done.stderr, (question, damage)
        if damage in damages.AT_THE_SOURCE:  # Its checksum is right, so the cache would take it.
            done = with_damaged_replies(imageless, question, damage, 0, seed, keeps_cache=True)
            assert outcomes(done) == [RIGHT], (question, damage)


# Program binaries

MARK = b"\x89spirkit-part\r\n\x1a"


def zeroed(data, start, size):
    """As a disk loses a block."""
    return data[:start] + bytes(len(data[start : start + size])) + data[start + size :]


def damaged_binaries(whole, count):
    """Those that still hold a mark. The others are the driver's to judge, as without the layer."""
    chance, ours = random.Random(count), whole.rindex(MAGIC + b"\1\0\0\0")
    start = max(ours - len(MARK), 0)
    seams = [*range(start, ours + 20), *range(len(whole) - 60, len(whole))]
    found = [whole[:at] for at in seams] + [flipped(whole, chance, at, at + 1) for at in seams]
    for _ in range(count):
        found += [cut(whole, chance), whole[: chance.randrange(start, len(whole))]]
        found += [flipped(whole, chance), flipped(whole, chance, start)]
        found += [zeroed(whole, chance.randrange(len(whole)), 512)]
        at = chance.randrange(start + 1)
        found += [zeroed(whole, at, ours + len(MAGIC) - at)]
    return [each for each in found if each != whole and (MARK in each or MAGIC in each)]


@few_or_many(30, 200)
@pytest.mark.parametrize("form", ["version 1", "in the driver's"])
def test_a_damaged_binary_is_refused_or_right(bare, cold, passes, folder, form, count):
    if form == "version 1":
        whole = (ROOT / "tests/data/program-v1.bin").read_bytes()
    else:
        passes(cold(bare), "save")
        whole = (folder / "scale.bin").read_bytes()
        assert MARK in whole
    binaries = [whole, *damaged_binaries(whole, count), whole]
    for number, data in enumerate(binaries):
        (folder / f"{number}.bin").write_bytes(data)
    first, *damaged, last = outcomes(passes(cold(bare), "try_binaries"))
    assert (first, len(damaged), last) == (RIGHT, len(binaries) - 2, RIGHT)
    assert INVALID_BINARY in damaged
    assert not {n: each for n, each in enumerate(damaged, 1) if each not in (RIGHT, INVALID_BINARY)}
