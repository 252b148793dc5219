"""Images that lie in the driver's buffers, and what they say of themselves."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pyopencl as cl

from opaque_types import ImageType
from spirkit.layer.calls import answer_from, handles, if_ours, require, uint, word
from spirkit.layer.objects import Object
from spirkit.layer.shim import NOT_FROM_PYTHON, below
from spirkit.runtime.device.failures import Status
from spirkit.runtime.images.storage import Description, StoredImage, object_type
from spirkit.runtime.images.surfaces import Surface, Triple
from spirkit.runtime.launching.aliasing import span_of_buffer
from spirkit.strategies.hooks.images import BufferImages

Flags: Any = cl.mem_flags
_Info: Any = cl.image_info
_MemoryInfo: Any = cl.mem_info
_USES_SVM_POINTER, _PROPERTIES = 0x1109, 0x110A


@dataclass(frozen=True)
class Origin:
    """How the host made an image."""

    flags: int
    properties: list[int]
    row_pitch: int
    """Not that of a surface where this is a 1D array."""
    address: int = 0
    """Of the texels, where they lie in the host's own memory."""
    parent: int = 0
    """The buffer or image whose memory it shares."""
    levels: int = 0
    """As the host gave it: both 0 and 1 mean one."""


class Mapping(NamedTuple):
    address: int
    surface: Surface
    """That of the image, or a copy of the region."""
    write_back: tuple[Surface, Triple] | None
    """Where in the image that copy goes in the end."""


class Image(Object, StoredImage):
    """The handle is a buffer, so the driver sees to its lifetime and its destructor callbacks."""

    kind, invalid = "MemObject", Status.INVALID_MEM_OBJECT

    def __init__(
        self,
        context: cl.Context,
        description: Description,
        levels: list[Surface],
        origin: Origin,
        layout: BufferImages,
    ) -> None:
        StoredImage.__init__(self, description, len(levels))
        self.context, self.origin, self._levels, home = context, origin, levels, levels[0]
        self.type_name = description.type.name
        self.mappings: list[Mapping] = []
        is_laid_out = home.layout or (
            home.is_contiguous(home.sizes) and layout.lies_in_rows(len(description.sizes))
        )
        self.suits_kernels = bool(is_laid_out) and origin.address % home.texel == 0
        """If not, each launch works on a copy."""
        own = cl.Buffer(context, Flags.READ_WRITE, 1) if origin.parent else home.memory
        below.clRetainMemObject(own.int_ptr)
        handle = own.int_ptr
        del own  # Its reference is not to be counted among the host's.
        Object.__init__(self, handle)
        self._parent = Image.find(origin.parent)
        if self._parent:
            self._parent.retain()
            self.span, self.is_exposed = self._parent.span, self._parent.is_exposed
        elif origin.parent or origin.address:
            self.span, self.is_exposed = span_of_buffer(home.memory), True

    @property
    def home(self) -> Surface:
        return self.level(0)

    def level(self, number: int) -> Surface:
        require(self._levels, self.invalid)  # A kernel's argument may have been released since.
        require(number < self.levels, Status.INVALID_MIP_LEVEL)
        return self._levels[number]

    def memory_in(self, layout: BufferImages | None, buffer: int = 0) -> Any:
        return self.home.buffers[buffer][0] if buffer else self.home.memory

    def close(self) -> None:
        self._levels.clear()
        self.mappings.clear()
        if self._parent:
            self._parent.release()

    @cached_property
    def answers(self) -> dict[int, bytes]:
        """To `clGetImageInfo`, which some hosts call for every frame."""
        type, format, sizes = self.description
        extents = dict(zip(type.extents, sizes, strict=True))
        row_pitch, slice_pitch = self.pitches(self.home)
        return {
            _Info.FORMAT: uint(format.order.code, format.type.code),
            _Info.ELEMENT_SIZE: word(format.texel_size),
            _Info.ROW_PITCH: word(row_pitch),
            _Info.SLICE_PITCH: word(slice_pitch),
            _Info.WIDTH: word(extents["width"]),
            _Info.HEIGHT: word(extents.get("height", 0)),
            _Info.DEPTH: word(extents.get("depth", 0)),
            _Info.ARRAY_SIZE: word(extents.get("layers", 0)),
            _Info.BUFFER: word(self.origin.parent),
            _Info.NUM_MIP_LEVELS: uint(self.origin.levels),
            _Info.NUM_SAMPLES: uint(0),
        }

    def pitches(self, surface: Surface) -> tuple[int, int]:
        """Of rows and slices, as OpenCL gives them."""
        type = self.description.type
        if has_rows_for_layers(type):
            is_home = surface is self.home
            return self.origin.row_pitch if is_home else surface.row_pitch, surface.row_pitch
        return surface.row_pitch, surface.slice_pitch if type.axes == 3 else 0


def has_rows_for_layers(type: ImageType) -> bool:
    return type.arrayed and type.dimensions == 1


def pitched(
    description: Description, memory: Any, region: Triple, pitches: tuple[int, int], invalid: int
) -> Surface:
    """From the host's pitches, of which zero stands for the least."""
    type, texel = description.type, description.format.texel_size
    row, rows = pitches[0] or region[0] * texel, 1 if has_rows_for_layers(type) else region[1]
    step = (pitches[1] if type.arrayed or type.axes == 3 else 0) or row * rows
    require(row >= region[0] * texel and step >= row * rows, invalid)
    if has_rows_for_layers(type):
        return Surface(memory, texel, region, step, step * region[1])
    return Surface(memory, texel, region, row, step)


@handles("clGetImageInfo")
def get_image_info(handle: int, name: int, *out: int) -> int:
    return answer_from(Image.of(handle).answers, name, out)


@handles("clGetMemObjectInfo", gate=if_ours(0) | NOT_FROM_PYTHON)
def get_memory_info(handle: int, name: int, *out: int) -> int:
    image = Image.of(handle)
    origin, levels = image.origin, map(image.level, range(image.levels))
    answers = {
        _MemoryInfo.TYPE: uint(object_type(image.description.type)),
        _MemoryInfo.FLAGS: word(origin.flags),
        _MemoryInfo.SIZE: word(sum(each.slice_pitch * each.sizes[2] for each in levels)),
        _MemoryInfo.HOST_PTR: word(origin.address),
        _MemoryInfo.MAP_COUNT: uint(len(image.mappings)),
        _MemoryInfo.REFERENCE_COUNT: uint(image.references),
        _MemoryInfo.CONTEXT: word(image.context.int_ptr),
        _MemoryInfo.ASSOCIATED_MEMOBJECT: word(origin.parent),
        _MemoryInfo.OFFSET: word(0),
        _USES_SVM_POINTER: uint(False),
        _PROPERTIES: word(*origin.properties),
    }
    return answer_from(answers, name, out)


@handles("clCreateSubBuffer", gate=if_ours(0) | NOT_FROM_PYTHON)
@handles("clEnqueueCopyBuffer", "clEnqueueCopyBufferRect", gate=if_ours(1, 2) | NOT_FROM_PYTHON)
@handles(
    *("clEnqueueReadBuffer", "clEnqueueReadBufferRect", "clEnqueueFillBuffer"),
    *("clEnqueueWriteBuffer", "clEnqueueWriteBufferRect", "clEnqueueMapBuffer"),
    gate=if_ours(1) | NOT_FROM_PYTHON,
)
def refuse_as_buffer(*_: int) -> int:
    return int(Status.INVALID_MEM_OBJECT)
