"""Reads requests, and has each kind of question answered."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

from spirkit.engine import cache
from spirkit.errors import Error
from spirkit.layer import messages, wire
from spirkit.layer.compiler import programs, setups, translating, trials, variants
from spirkit.layer.compiler.asked import Asked
from spirkit.layer.compiler.policy import policy_for
from spirkit.layer.messages import Reply, Request

_ANSWERERS: dict[type, Callable[[Asked, Any], object]] = {
    messages.SetupQuestion: setups.setup,
    messages.RoomQuestion: setups.room,
    messages.MoverQuestion: setups.mover,
    messages.ModuleQuestion: programs.module_facts,
    messages.OpenQuestion: programs.opened,
    messages.EmbedQuestion: programs.embedded,
    messages.TranslationQuestion: translating.translation,
    messages.KernelQuestion: variants.kernel_facts,
    messages.VariantQuestion: variants.variant,
    messages.TrialQuestion: trials.trial,
}


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    while (request := wire.receive(requests)) is not None:
        reply = wire.encode(reply_to(request, partial(wire.receive, requests)))
        sys.stdout.flush()  # The host passes on what a plugin printed, once it has the reply.
        replies.write(wire.framed(reply))
        replies.flush()


def reply_to(request: bytes, attachment: Callable[[], bytes | None] = bytes) -> Reply:
    try:
        if not request.startswith(wire.encode(wire.schema())):
            raise Error("the layer's library is of another spirkit: install spirkit again")
        decoded = wire.decode(Request, request)
        return _answered(decoded, [attachment() or b"" for _ in range(decoded.attached)])
    except Error as error:
        return Reply(str(error))
    except Exception:
        return Reply(f"an internal error:\n{traceback.format_exc()}")


def _answered(request: Request, attachments: list[bytes]) -> Reply:
    os.chdir("/")
    with suppress(OSError):  # The host's folder may be gone.
        os.chdir(request.folder)
    kind = list(messages.ANSWERS)[request.kind]
    asked = Asked(policy_for(request.setup or request.question), request.binary, attachments)
    answer = wire.encode(_ANSWERERS[kind](asked, wire.decode(kind, request.question)))
    is_lasting = asked.is_lasting and bool(cache.capacity())
    if is_lasting:
        cache.make_room(len(answer))
    return Reply("", is_lasting, (*asked.stamps,), (*asked.contents,), (*asked.listings,), answer)
