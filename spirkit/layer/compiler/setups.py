"""The tables by which the native library works on a context's devices."""

from __future__ import annotations

from collections.abc import Iterator

from opaque_types import FORMATS, IMAGE_TYPES, Format, ImageType
from spirkit.conversion.workarounds import INTEL, POCL
from spirkit.engine import cache, movers
from spirkit.engine.code import STORE_ADDRESS, Code, check_linker, options_against_faults
from spirkit.engine.opaque_arguments import limit_names, object_type
from spirkit.errors import Error
from spirkit.layer import messages, wire
from spirkit.layer.compiler import devices
from spirkit.layer.compiler.asked import Asked
from spirkit.layer.compiler.policy import Policy
from spirkit.layer.messages import Encoding
from spirkit.passes.widen.request import MOST_IDS, SMALL_BUFFER
from spirkit.plan.tuning import HUGE_PAGES_FROM, TRIALS, Tuning
from spirkit.strategies import registry
from spirkit.strategies.layouts import transfers
from spirkit.strategies.layouts.arithmetic import SMALL_IMAGE
from spirkit.strategies.software.levels import MOST_LEVELS
from spirkit.strategies.strategy import takes_pitches

_TYPES = [each for each in IMAGE_TYPES.values() if not (each.depth or each.multisampled)]
_READ_ALIKE = {"sBGRA": "BGRA", "sRGBA": "RGBA", "sRGB": "RGB", "sRGBx": "RGBx", "DEPTH": "R"}
"""The orders that an image of an image may change between."""
_SHARING_VENDORS, _SHARED_ALIGNMENT = (INTEL, POCL), 128
"""On a CPU, these drivers use host memory with this alignment in place. OpenCL does not promise it."""
_ZEROED_BYTES = 128 << 10
"""glibc takes larger blocks from the system at first, and those hold zeros."""
_SUGGESTED_WIDTH = 64
_MANGLED_IMAGE = b"ocl_image"
_PROBE = Code("kernel void probe(local int *unused) {}", "probe")
_TRIALS = {
    name: wire.nanoseconds(rule) if isinstance(rule, float) else rule
    for name, rule in TRIALS._asdict().items()
    if name in messages.TrialRules._fields
}


def setup(asked: Asked, question: messages.SetupQuestion) -> messages.Setup:
    on = asked.on
    asked.rely_on_stamps([*cache.own_files(), *registry.plugin_files()])
    generation = wire.digest(wire.encode(tuple(asked.stamps)))
    asked.rely_on_installed_packages()  # One may be a plugin.
    targets = [each.target for each in on.devices]
    is_cpu = all(each.is_cpu for each in targets)
    shares = is_cpu and all(each.vendor.startswith(_SHARING_VENDORS) for each in targets)
    return messages.Setup(
        generation=generation,
        strategy=on.strategy.name,
        devices=tuple(_device(on, position) for position in range(len(targets))),
        changes_anything=on.changes_anything,
        keeps_binaries=bool(cache.capacity()),
        stores_images=on.layout is not None,
        has_driver_images=on.has_driver_images,
        sign_of_lacking_images=b"" if on.has_driver_images else _MANGLED_IMAGE,
        takes_pitches=takes_pitches(on.strategy),
        shared_alignment=_SHARED_ALIGNMENT * shares,
        zeroed_bytes=_ZEROED_BYTES * (is_cpu and on.changes_anything),
        huge_page_bytes=HUGE_PAGES_FROM,
        largest_image_bytes=max(each["max_mem_alloc_size"] for each in on.answers),
        most_levels=MOST_LEVELS,
        formats=tuple(map(_format, FORMATS)),
        kinds=tuple(_kind(on, each) for each in _TYPES),
        most_ids=MOST_IDS,
        small_buffer=SMALL_BUFFER,
        trials=messages.TrialRules(
            generation + repr((on.strategy.name, on.settings)).encode(),
            wire.nanoseconds(TRIALS.first_wait_with_the_driver(on.devices[0].target)),
            **_TRIALS,
        ),
        suggested_width=_SUGGESTED_WIDTH,
        probe=for_the_driver(on, _PROBE),
        store_address=for_the_driver(on, STORE_ADDRESS),
    )


def for_the_driver(on: Policy, code: Code) -> messages.Code:
    options = " ".join([*code.options, *options_against_faults(on.workarounds)])
    content = code.content.encode() if isinstance(code.content, str) else code.content
    return messages.Code(content, isinstance(code.content, bytes), code.kernel, options)


def _device(on: Policy, position: int) -> messages.DeviceSetup:
    device, answers = on.devices[position], on.answers[position]
    tuning = Tuning.of(device.target)
    rules = (
        messages.ScaleRule(scale.value, *(messages.Span(each.start, each.stop) for each in ranges))
        for scale, *ranges in tuning.scale_rules
    )
    return messages.DeviceSetup(
        answers=tuple(map(messages.Answer._make, devices.own_answers(on, position).items())),
        has_core_il=device.has_core_il,
        largest_group=device.largest_group,
        longest_group=tuple(answers["max_work_item_sizes"]),
        local_bytes=answers["local_mem_size"],
        scale_rules=tuple(rules),
        rows=tuning.rows,
        widest_whole_group=tuning.widest_whole_group,
    )


def _format(format: Format) -> messages.Format:
    order = format.channel_order
    # The versions of OpenCL disagree on the size of three channels that are not packed. For an order
    # with an x, the specification and the conformance suite disagree on the border's alpha.
    is_in_doubt = order.endswith("x") or (order in ("RGB", "sRGB") and not format.type.fields)
    return messages.Format(
        order=format.order.code,
        type=format.type.code,
        texel=format.texel_size,
        channels=tuple(_channels(format)),
        is_offered=not is_in_doubt,
        is_depth=order == "DEPTH",
        family=f"{_READ_ALIKE.get(order, order)},{format.channel_type}",
        small_bytes=SMALL_IMAGE * format.type.dtype.itemsize,
    )


def _channels(format: Format) -> Iterator[messages.Channel]:
    bits = 8 * format.type.dtype.itemsize
    fields = format.type.fields or [(bits * number, bits) for number in range(format.elements)]
    for name, field in zip(format.order.stored, fields, strict=False):
        is_srgb = format.order.srgb and name != "a"
        encoding = Encoding.SRGB if is_srgb else Encoding[format.type.kind.upper()]
        if name != "x":
            yield messages.Channel("rgba".index(name), *field, encoding)


def _kind(on: Policy, type: ImageType) -> messages.ImageKind:
    axes = (
        messages.Axis(
            messages.Extent[extent.upper()], max(devices.limit(each, name) for each in on.answers)
        )
        for extent, name in zip(type.extents, limit_names(type), strict=True)
    )
    lies_in_rows = on.layout is None or on.layout.lies_in_rows(type.axes)
    return messages.ImageKind(object_type(type), tuple(axes), type.dim == "2D", lies_in_rows)


def room(asked: Asked, question: messages.RoomQuestion) -> messages.Room:
    assert asked.on.layout
    try:
        rooms = transfers.rooms(asked.on.layout, question.sizes, FORMATS[question.format])
    except Error as error:
        return messages.Room(str(error))
    return messages.Room(buffers=rooms)


def mover(asked: Asked, question: messages.MoverQuestion) -> messages.Mover:
    on, type, format = asked.on, _TYPES[question.kind], FORMATS[question.format]
    device = on.devices[question.device]
    check_linker(device)
    try:
        code = movers.transfer_code(device, on.strategy, type, format, question.to_layout)
    except Error as error:
        return messages.Mover(str(error))
    return messages.Mover(code=for_the_driver(on, code), group=movers.GROUP)
