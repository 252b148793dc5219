"""Seeded damage to the project's own modules."""

import random
import re
from functools import cache

import numpy as np
from backends.test_opencl_c import complete
from conversion.test_conversion import ASYNC, TRAVELS
from random_programs import random_program
from support import ROOT, produce, produce_file

from spirkit.cli.demo import rotation
from spirkit.codec import binary
from spirkit.grammar import CORE
from spirkit.testing.kernels import probes


@cache
def originals():
    """Valid modules from the builder and from both producers."""
    compiled = [produce(TRAVELS, "clang19-O0"), produce(TRAVELS), produce(ASYNC, "clang19-O2")]
    compiled += [
        produce(complete(name), "clang19-O2")
        for name in ("structs", "tables", "atomics", "library")
    ]
    compiled += [produce(complete(name)) for name in ("local memory", "rounding", "half storage")]
    compiled += [produce_file(ROOT / "examples/c_host/shift.cl", "clang22-O0")]
    return [
        rotation(),
        probes("image3d_t", False),
        probes("image2d_t", True),
        random_program(3),
        *compiled,
    ]


def mutated_binary(seed):
    """One word, operand, type or length is changed."""
    chance = random.Random(seed)
    listing = chance.choice(originals()).listing
    words = np.frombuffer(binary.encode(listing), "<u4").tolist()
    starts = [5]
    while (following := starts[-1] + (words[starts[-1]] >> 16)) < len(words):
        starts.append(following)
    kind = chance.choice(["word", "operand", "type", "length"])
    fitting = [
        s
        for s in starts
        if words[s] >> 16 > 1 and (kind != "type" or CORE.by_number[words[s] & 0xFFFF].has_type)
    ]
    start = chance.choice(fitting)
    count = words[start] >> 16
    if kind == "word":
        index = chance.randrange(len(words))
        words[index] = chance.choice(
            [words[index] ^ 1 << chance.randrange(32), words[index] + 1, 0, chance.getrandbits(32)]
        )
    elif kind == "operand":
        words[start + chance.randrange(1, count)] = chance.randrange(listing.bound)
    elif kind == "type":
        words[start + 1] = chance.choice(
            [r.id for r in listing.records if r.entry.name.startswith("Type")]
        )
    else:
        change = chance.choice([-1, 1])
        words[start] += change << 16
        if (
            chance.random() < 0.8
        ):  # The words follow the count, so that what comes after still reads.
            words[start + count + min(change, 0) : start + count] = [
                chance.randrange(listing.bound)
            ] * (change > 0)
    return np.array([word % 2**32 for word in words], "<u4").tobytes()


def mutated_text(seed):
    chance = random.Random(seed)
    pieces = re.split(r"(\s+)", str(chance.choice(originals())))
    index = chance.randrange(0, len(pieces), 2)
    oddities = [
        '"',
        "=",
        "%",
        "-1",
        "1e999",
        "0x",
        "0x1p+99999",
        "9" * 5000,
        "Op",
        "!7",
        "|",
        "\0",
        "é",
        '"\\',
        ";",
        "",
    ]
    piece, other = pieces[index], chance.choice(pieces[::2])
    pieces[index] = chance.choice(
        [other, other, f"{piece} {other}", piece[:-1], chance.choice(oddities)]
    )
    return "".join(pieces)
