"""Finds the contest of one of `Program`'s launches, and copies its arguments for a trial."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyopencl as cl

from opaque_types import Sampler
from spirkit.engine.trials.sample import Given, Local, Memory, Sample
from spirkit.ir.signature import Signature
from spirkit.plan.key import VariantKey
from spirkit.plan.tuning import TRIALS, size_class
from spirkit.runtime.device.description import describe_device
from spirkit.runtime.device.waiting import catch_up
from spirkit.runtime.images.image import Image
from spirkit.runtime.launching.choice import facts_of, formats_and_samplers
from spirkit.runtime.launching.executable import Executable
from spirkit.runtime.launching.geometry import Geometry
from spirkit.runtime.trials.contests import Contest, contest_at


def contest_for(
    executable: Executable,
    signature: Signature,
    device: cl.Device,
    values: Sequence[Any],
    sizes: Geometry,
) -> Contest | None:
    """None for a launch that gets no trials."""
    build, facts = executable.build, facts_of(signature, device, values, sizes)
    if (
        build.why_untried(signature.name)
        or facts.mipmaps
        or any(isinstance(e, cl.Image) for e in values)
    ):
        return None
    key = (
        ("standings", signature.name, device.driver_version, build.settings.must_lower),
        formats_and_samplers(signature, values),
        (facts.group, facts.scale, size_class(sizes.global_size)),
    )
    described, wait = describe_device(device), TRIALS.first_wait
    if _starts_with_the_driver(executable, values):
        wait = TRIALS.first_wait_with_the_driver(described.target)
    return contest_at(build.cache_entry(described, *key), build.settings.tunes, wait)


def _starts_with_the_driver(executable: Executable, values: Sequence[Any]) -> bool:
    has_images = any(isinstance(each, Image) for each in values)
    return not has_images and not executable.build.settings.must_lower


def sample_of(
    executable: Executable,
    kernel: str,
    queue: cl.CommandQueue,
    key: VariantKey,
    values: Sequence[Any],
    sizes: Geometry,
    events: Sequence[cl.Event],
) -> Sample | str:
    """The copy of a launch, or a clause that says why there is none."""
    held = list({_identity(each): each for each in values if _is_memory(each)}.values())
    plain = (bytes, Sampler, cl.LocalMemory, type(None))
    if not all(_is_memory(each) or isinstance(each, plain) for each in values):
        return "it takes shared virtual memory or a slice"
    if sum(map(_size_of, held)) > TRIALS.largest_sample:
        return "its arguments are too large to copy"
    images, build = [each for each in held if isinstance(each, Image)], executable.build
    uses = [event for each in images for event in each.uses.before(queue, False, True)]
    patience = TRIALS.patience_if_asked if build.settings.tunes else TRIALS.patience
    if not catch_up(queue, [*events, *uses], patience):
        return "the commands before it did not end in time"
    positions = {_identity(each): index for index, each in enumerate(held)}

    def given(value: Any) -> Given:
        if _is_memory(value):
            return positions[_identity(value)]
        return Local(value.size) if isinstance(value, cl.LocalMemory) else value

    own = cl.CommandQueue(queue.context, queue.device)
    return Sample(
        build,
        build.devices.index(describe_device(queue.device)),
        kernel,
        replace(key, widening=None),
        (*sizes,),
        tuple(map(given, values)),
        tuple(_copy(own, each) for each in held),
        is_the_drivers=_starts_with_the_driver(executable, values),
        has_drivers_build=not build.settings.must_lower
        and queue.device.image_support >= bool(images),
    )


def _is_memory(value: Any) -> bool:
    return isinstance(value, Image | cl.MemoryObjectHolder)


def _identity(memory: Any) -> int:
    return id(memory) if isinstance(memory, Image) else int(memory.int_ptr)


def _size_of(memory: Any) -> int:
    if isinstance(memory, Image):
        return memory.format.texel_size * math.prod(memory.description.sizes)
    return int(memory.size)


def _copy(queue: cl.CommandQueue, memory: Any) -> Memory:
    """A buffer may be one that the host cannot read, and its copy is not."""
    if isinstance(memory, Image):
        return Memory(
            memory.get().astype(memory.format.type.dtype).tobytes(), (*memory.description,)
        )
    readable, contents = (
        cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, memory.size),
        bytearray(memory.size),
    )
    cl.enqueue_copy(queue, readable, memory)
    cl.enqueue_copy(queue, contents, readable)
    return Memory(bytes(contents))
