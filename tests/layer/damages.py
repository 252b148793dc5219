"""Ways to damage bytes. As a program, it is a compiler process that damages its replies.

`damages.py FOLDER` follows the file `plan` there, and keeps each true reply, so that only the first
run has to import the compiler.
"""

import json
import os
import random
import socket
import sys
from pathlib import Path

from spirkit.layer import wire
from spirkit.layer.messages import Reply, Request


def cut(data, chance):
    return data[: chance.randrange(len(data))]


def flipped(data, chance, start=0, stop=None):
    changed = bytearray(data)
    changed[chance.randrange(start, stop or len(data))] ^= 1 << chance.randrange(8)
    return bytes(changed)


def garbage(data, chance):
    return chance.randbytes(len(data))


def with_cut_answer(reply, chance):
    whole = wire.decode(Reply, reply)
    return wire.encode(whole._replace(answer=cut(whole.answer, chance)))


def with_length(frame, length):
    return wire.encode(length) + wire.encode(~length) + frame[16:]


IN_TRANSIT = {
    "cut": cut,
    "flipped": flipped,
    "flipped_length": lambda frame, chance: flipped(frame, chance, 0, 8),
    "garbage": garbage,
    "huge": lambda frame, chance: with_length(frame, 2 ** chance.randrange(31, 64)),
}
"""These change a whole frame."""
AT_THE_SOURCE = {"cut_reply": cut, "garbage_reply": garbage, "cut_answer": with_cut_answer}
"""These change a reply before it gets its checksum."""


def true_reply(request, folder):
    kept = folder / wire.digest(request).hex()
    if not kept.exists():
        from spirkit.layer.compiler.serving import reply_to

        kept.write_bytes(wire.encode(reply_to(request)))
    return kept.read_bytes()


def serve(folder):
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests, log = channel.makefile("rb"), folder / "damaged"
    while (request := wire.receive(requests)) is not None:
        reply = true_reply(request, folder)
        frame = wire.framed(reply)
        kind, damage, times, seed = json.loads((folder / "plan").read_text())
        done = log.stat().st_size
        is_due = wire.decode(Request, request).kind == kind and done < times
        if is_due:
            log.write_bytes(bytes(done + 1))
            chance = random.Random(f"{kind} {seed} {done}")
            if damage in IN_TRANSIT:
                frame = IN_TRANSIT[damage](frame, chance)
            else:
                frame = wire.framed(AT_THE_SOURCE[damage](reply, chance))
        channel.sendall(frame)
        if is_due and damage == "cut":
            return  # One that lived on could not be told from one that is still at work.


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
