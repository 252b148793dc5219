"""Holds trials on the copy of a launch that the native library sends."""

from __future__ import annotations

import os
import pickle
from collections.abc import Iterator, Mapping, Sequence

from opaque_types import Format, Sampler
from spirkit.engine.code import Code
from spirkit.engine.trials.contest import hold_trials
from spirkit.engine.trials.sample import Given, Local, Memory, Sample
from spirkit.engine.trials.standing import Default, Standing
from spirkit.engine.trials.worker import Worker
from spirkit.ir.signature import Signature
from spirkit.ir.types import image_type
from spirkit.ir.unit import storage_of
from spirkit.layer import messages, wire
from spirkit.layer.compiler.asked import Asked
from spirkit.layer.compiler.setups import for_the_driver
from spirkit.layer.compiler.variants import build_of, formats_and_samplers, key_of
from spirkit.plan.schedule import Widening

_worker = Worker()


def trial(asked: Asked, question: messages.TrialQuestion) -> messages.Tried:
    asked.is_lasting = False  # The library keeps the standing, under the class of the launch.
    before = pickle.loads(question.record) if question.record else Standing()
    standing, wait, built = hold_trials(
        _sample(asked, question), before, _worker, question.tries_all
    )
    winner = standing.winner
    described = messages.Standing(
        prefers_the_driver=winner is Default.DRIVERS and not question.is_the_drivers,
        widening=winner.to_numbers() if isinstance(winner, Widening) else (),
        is_settled=standing.is_settled,
        is_exact=standing.is_exact,
        gain=round(100 * (standing.gain or 0)),
        summary=standing.summary,
        record=pickle.dumps(standing),
    )
    code, binary = (
        (for_the_driver(asked.on, built[0]), built[1]) if built else (messages.Code(), b"")
    )
    return messages.Tried(described, wire.nanoseconds(wait), code, binary)


def _sample(asked: Asked, question: messages.TrialQuestion) -> Sample:
    build, facts = build_of(asked.on.question, asked.binary), question.facts
    signature = build.signature(facts.kernel)
    known = formats_and_samplers(signature, facts)
    memories = [*map(Memory, asked.attachments)]
    for index, (each, sampled) in enumerate(zip(signature, question.arguments, strict=True)):
        if (type := image_type(each.ir_type)) and isinstance(format := known[index], Format):
            image = type, format, sampled.extents[: type.axes]
            memories[sampled.attachment - 1] = Memory(
                asked.attachments[sampled.attachment - 1], image
            )
    content = question.drivers_source or question.drivers_binary
    drivers = Code(
        content,
        facts.kernel,
        (os.fsdecode(question.drivers_options),),
        is_the_users=True,
        is_a_binary=not question.drivers_source,
        salt=build.module.digest,
    )
    return Sample(
        build,
        facts.device,
        facts.kernel,
        key_of(build, signature, build.devices[facts.device], known, facts),
        (question.global_size, question.local_size or None, question.offset or None),
        tuple(_arguments(signature, question.arguments, known)),
        tuple(memories),
        question.is_the_drivers,
        has_drivers_build=bool(content),
        drivers_code=drivers,
        driver_library=os.fsdecode(question.driver_library),
    )


def _arguments(
    signature: Signature,
    arguments: Sequence[messages.SampledArgument],
    known: Mapping[int, Format | Sampler],
) -> Iterator[Given]:
    for index, (each, sampled) in enumerate(zip(signature, arguments, strict=True)):
        storage, state = storage_of(each.ir_type), known.get(index)
        if sampled.attachment:
            yield sampled.attachment - 1
        elif isinstance(state, Sampler):
            yield state
        elif storage:
            yield Local(sampled.size) if storage == "Workgroup" else None
        else:
            yield sampled.value
