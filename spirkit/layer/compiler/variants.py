"""Lowers a kernel for the facts of a launch, and writes its plan in the native library's terms."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from opaque_types import Format, Sampler
from spirkit.codec.lift import lift_signature
from spirkit.engine.binaries import Binary
from spirkit.engine.build import FOR_ANY_ARGUMENTS, Build
from spirkit.engine.device import Device
from spirkit.engine.findings import Wordings
from spirkit.engine.opaque_arguments import sampler_state
from spirkit.engine.reflection import group_facts
from spirkit.errors import Error
from spirkit.ir.signature import Signature
from spirkit.ir.types import image_type, sampler
from spirkit.layer import messages
from spirkit.layer.compiler.asked import Asked
from spirkit.layer.compiler.device_arguments import DeviceArguments
from spirkit.layer.compiler.policy import policy_for
from spirkit.layer.compiler.setups import for_the_driver
from spirkit.passes.checks.findings import SLOTS
from spirkit.plan.key import VariantKey
from spirkit.plan.plan import SPARE_LOCAL_BYTES, Plan
from spirkit.plan.schedule import Scale, Widening
from spirkit.strategies.applying import driver_images
from spirkit.strategies.applying.mistakes import check_atomics
from spirkit.strategies.hooks.images import BufferImages


@lru_cache(maxsize=64)
def build_of(setup: bytes, binary: bytes) -> Build:
    return policy_for(setup).build_of(Binary.from_bytes(binary))


def kernel_facts(asked: Asked, question: messages.KernelQuestion) -> messages.KernelFacts:
    build = build_of(asked.on.question, asked.binary)
    try:
        facts = group_facts(build, build.signature(question.kernel), build.devices[question.device])
    except Error as error:
        return messages.KernelFacts(str(error))
    return messages.KernelFacts("", *facts.memory, facts.largest, facts.preferred_multiple or 0)


def variant(asked: Asked, question: messages.VariantQuestion) -> messages.Variant:
    on, build = asked.on, build_of(asked.on.question, asked.binary)
    device = on.devices[question.device]
    try:
        signature = build.signature(question.kernel)
        known = {} if question.is_general else formats_and_samplers(signature, question)
        key = key_of(build, signature, device, known, question)
        compiled = build.compile(question.kernel, device, build.first_choice(device), key)
        with build.module.explaining(question.kernel):
            check_atomics(compiled.plan.accesses, signature.arguments, known)
            arguments = DeviceArguments(compiled.plan, on.strategy, device, known)
    except Error as error:
        return messages.Variant(str(error))
    launch, stack_limit = compiled.plan.launch, device.stack_limit(compiled.memory.private)
    why = launch.why_narrow.reason if launch.why_narrow else "its strategy does not widen here"
    modes = lift_signature(build.source, question.kernel).modes if launch.sub_group else {}
    schedule = launch.schedule
    return messages.Variant(
        code=for_the_driver(on, compiled.code),
        arguments=arguments.listed,
        variables=tuple(arguments.variables),
        width=schedule.widening.described() if launch.lanes > 1 else f"no: {why}",
        uses_groups=launch.uses_groups,
        takes_uneven_groups=not compiled.obstacle_to_uneven_groups,
        is_whole_group=launch.is_whole_group,
        block=schedule.block,
        shapes=tuple(map(messages.GroupShape._make, schedule.shapes)),
        has_stack_limit=stack_limit is not None,
        stack_limit=stack_limit or 0,
        widest_on_a_small_stack=launch.widest_on_a_small_stack,
        local_bytes=compiled.memory.local,
        sub_group=launch.sub_group or 0,
        required_sub_group=modes.get("SubgroupSize", [0])[0],
        checks=_checks(build, compiled.plan),
    )


def _checks(build: Build, plan: Plan) -> messages.Checks:
    if not plan.checks:
        return messages.Checks()
    places, names, remarks = Wordings.of(plan.kernel, plan.checks, build.module)
    wordings = (messages.Wording((*map(messages.Piece._make, p),), kind) for p, kind in places)
    return messages.Checks((*wordings,), names, remarks, SLOTS, SPARE_LOCAL_BYTES)


def _images(signature: Signature, facts: Sequence[Any]) -> dict[int, Any]:
    positions = (index for index, each in enumerate(signature) if image_type(each.ir_type))
    return dict(zip(positions, facts, strict=True))


def formats_and_samplers(
    signature: Signature, question: messages.VariantQuestion
) -> dict[int, Format | Sampler]:
    known: dict[int, Format | Sampler] = {}
    images, samplers = iter(question.images), iter(question.samplers)
    for index, argument in enumerate(signature):
        if image_type(argument.ir_type):
            known[index] = Format.from_codes(*next(images)[:2])
        elif argument.ir_type is sampler:
            *modes, least, most = next(samplers)
            known[index] = sampler_state(
                *modes, *struct.unpack("2f", struct.pack("2I", least, most))
            )
    return known


def key_of(
    build: Build,
    signature: Signature,
    device: Device,
    known: Mapping[int, Format | Sampler],
    question: messages.VariantQuestion,
) -> VariantKey:
    if question.is_general:
        return FOR_ANY_ARGUMENTS
    strategy, images = build.first_choice(device), _images(signature, question.images)
    if not isinstance(strategy.images, BufferImages):
        for format in (each for each in known.values() if isinstance(each, Format)):
            driver_images.check_format(format, device.target)
    return replace(
        build.key_for(signature, device, strategy, known),
        mipmaps=tuple(index for index, each in images.items() if each.is_mipmap),
        padded=tuple(index for index, each in images.items() if each.is_padded),
        small_images=all(each.is_small for each in images.values()),
        apart=question.apart,
        is_small=question.is_small,
        widening=Widening.from_numbers(question.widening) if question.widening else None,
        group=question.group or None,
        scale=Scale(question.scale),
    )
