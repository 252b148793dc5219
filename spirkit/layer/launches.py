"""Launches the layer's kernels through the runtime's binders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from spirkit.errors import ArgumentError
from spirkit.layer import report
from spirkit.layer.calls import (
    EVERY_CALL,
    asked_number,
    handles,
    if_ours,
    read,
    read_bytes,
    require,
)
from spirkit.layer.events import CommandType, Steps
from spirkit.layer.images import Image
from spirkit.layer.kernels import Bound, Kernel
from spirkit.layer.shim import below
from spirkit.runtime.device.failures import Status, with_code
from spirkit.runtime.device.targets import opencl_version
from spirkit.runtime.images.copies import copy
from spirkit.runtime.images.storage import StoredImage, new_surface
from spirkit.runtime.images.surfaces import START
from spirkit.runtime.launching.geometry import Geometry, Size, check_group_size, geometry
from spirkit.runtime.launching.variant import Binder
from spirkit.strategies.hooks.images import BufferImages

_GATE = EVERY_CALL if report.IS_WANTED else if_ours(1)
_ONE = Geometry((1,), (1,), None)


class _Copy(StoredImage):
    """Of an image whose texels do not lie as kernels expect them."""

    def __init__(self, image: Image, layout: BufferImages | None) -> None:
        super().__init__(image.description)
        self.surface = new_surface(image.context, image.description, layout)

    def memory_in(self, layout: BufferImages | None, buffer: int = 0) -> Any:
        return self.surface.buffers[buffer][0]


@handles("clEnqueueNDRangeKernel", gate=_GATE)
def enqueue_range(
    queue: int, handle: int, axes: int, offset: int, size: int, local: int, *events: int
) -> int:
    kernel = Kernel.find(handle)
    if kernel is None:
        enqueue = below.clEnqueueNDRangeKernel
        return _by_the_driver(enqueue, queue, handle, axes, offset, size, local, *events)
    device = _device(kernel, queue)
    require(1 <= axes <= 3, Status.INVALID_WORK_DIMENSION)
    length = 8 * axes
    given = (
        device,
        size and read_bytes(size, length),
        local and read_bytes(local, length),
        offset and read_bytes(offset, length),
    )
    if kernel.sizes is None or kernel.sizes[0] != given:
        parts = (read(each, axes) if each else None for each in (size, local, offset))
        kernel.sizes = given, _checked(kernel, device, *parts)
    return _launch(kernel, queue, device, kernel.sizes[1], events)


@handles("clEnqueueTask", gate=_GATE)
def enqueue_task(queue: int, handle: int, *events: int) -> int:
    kernel = Kernel.find(handle)
    if kernel is None:
        return _by_the_driver(below.clEnqueueTask, queue, handle, *events)
    device = _device(kernel, queue)
    return _launch(kernel, queue, device, _checked(kernel, device, *_ONE), events, is_task=True)


def _by_the_driver(enqueue: Any, queue: int, kernel: int, *rest: int) -> int:
    """Only a report needs to know of these."""
    steps = Steps(queue, *rest[-3:])
    steps.call(enqueue, kernel, *rest[:-3])
    report.note_driver_launch(kernel, steps.last)
    return steps.finish(None)


def _device(kernel: Kernel, queue: int) -> cl.Device:
    devices = kernel.program.policy.devices
    if len(devices) == 1:
        return devices[0]  # The driver checks the queue.
    handle = asked_number(below.clGetCommandQueueInfo, queue, cl.command_queue_info.DEVICE)
    found = [each for each in devices if each.int_ptr == handle]
    require(found, Status.INVALID_CONTEXT)
    return found[0]


def _checked(
    kernel: Kernel, device: cl.Device, size: Size | None, local: Size | None, offset: Size | None
) -> Geometry:
    if not size or 0 in size:
        require(opencl_version(device) >= (2, 1), Status.INVALID_GLOBAL_WORK_SIZE)
        return Geometry((0,), None, None)
    if local:
        check_group_size(kernel.signature.name, local, device.max_work_group_size)
        fits = all(map(int.__le__, local, device.max_work_item_sizes))
        require(fits, Status.INVALID_WORK_ITEM_SIZE)
    return geometry(size, local, offset, kernel.signature.local_size)


def _launch(
    kernel: Kernel,
    queue: int,
    device: cl.Device,
    sizes: Geometry,
    events: Sequence[int],
    is_task: bool = False,
) -> int:
    values = kernel.values
    require(None not in values, Status.INVALID_KERNEL_ARGS)
    command = CommandType.TASK if is_task else CommandType.NDRANGE_KERNEL
    if sizes.global_size == (0,):
        steps = Steps(queue, *events)
        steps.call(below.clEnqueueMarkerWithWaitList)
        return steps.finish(command)
    bound = kernel.latest.recall((device, sizes), values)
    if bound is None:
        kernel.latest.keep((device, sizes), values, bound := _bind(kernel, device, sizes))
    binder, is_direct = bound
    if sizes.local_size and binder.variant.groups.obstacle_to_uneven:
        is_even = not any(map(int.__mod__, sizes.global_size, sizes.local_size))
        require(is_even, Status.INVALID_WORK_GROUP_SIZE)
    if not is_direct or is_task:
        return _launch_in_steps(kernel, binder, Steps(queue, *events), sizes, command)
    status: int = binder.enqueue(queue, sizes, values, values, events, kernel.submit)
    return status


def _bind(kernel: Kernel, device: cl.Device, sizes: Geometry) -> Bound:
    images = {i: v for i in kernel.binders.images if isinstance(v := kernel.values[i], Image)}
    try:
        binder = kernel.binders.find(device, kernel.values, sizes)
    except ArgumentError as error:
        raise with_code(error, Status.INVALID_KERNEL_ARGS) from None
    is_direct = all(each.suits_kernels for each in images.values())
    return Bound(binder, is_direct and not report.IS_WANTED)


def _launch_in_steps(
    kernel: Kernel, binder: Binder, steps: Steps, sizes: Geometry, command: int
) -> int:
    values, copies, written = list(kernel.values), {}, {}
    for index in kernel.binders.images:
        if isinstance(image := values[index], Image) and not image.suits_kernels:
            if image not in copies:
                copies[image] = _Copy(image, binder.variant.layout)
                home = image.home
                steps.add(copy, home, START, copies[image].surface, START, home.sizes)
            values[index] = copies[image]
            if kernel.signature[index].access != "read_only":
                written[image] = copies[image].surface

    def enqueue(queue: int, *events: object) -> int:
        status: int = binder.enqueue(queue, sizes, values, values, events, kernel.submit)
        return status

    steps.call(enqueue)
    report.note_launch(binder.variant, steps.last)
    for image, surface in written.items():
        steps.add(copy, surface, START, image.home, START, surface.sizes)
    return steps.finish(command if written or copies or command == CommandType.TASK else None)
