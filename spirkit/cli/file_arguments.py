"""A kernel's arguments, made from the words of a command line and the files that they name."""

from __future__ import annotations

import io
import math
import os
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from opaque_types import Format, ImageType, Sampler
from opaque_types.reference import Array
from spirkit.cli.options import parse_number
from spirkit.cli.pictures import encode_picture, read_picture
from spirkit.errors import ArgumentError, Error
from spirkit.ir.signature import Signature
from spirkit.ir.types import Array as ArrayType
from spirkit.ir.types import Pointer, Struct, Type, Vector, image_type, is_float, sampler
from spirkit.runtime.images.image import Image
from spirkit.runtime.images.storage import buffer_of

_OUTPUT = re.compile(r"(?P<path>.+?)(:(?P<shape>\d+(x\d+)*))?(:(?P<dtype>u?int\d+|float\d+))?")


class FileArguments:
    def __init__(
        self,
        queue: cl.CommandQueue,
        signature: Signature,
        words: Sequence[str],
        integer: Collection[int],
    ) -> None:
        """`integer` holds the positions of the images that the kernel accesses as integers."""
        self.queue, self.integer = queue, integer
        self.outputs: dict[Path, Callable[[], Array]] = {}
        self.sizes: list[tuple[bool, tuple[int, ...]]] = []
        """For each image and buffer, whether it is an input only, and a launch that covers it."""
        self.first_input: Array | None = None
        types = [argument.ir_type for argument in signature]
        is_new = [
            w.startswith("out=") or a.access == "write_only"
            for w, a in zip(words, signature, strict=True)
        ]
        values = {}
        # A new output takes after the first input, so those come first.
        for index in sorted(range(len(words)), key=is_new.__getitem__):
            try:
                values[index] = self._value(index, types[index], words[index], is_new[index])
            except Error as error:
                raise ArgumentError(f"argument {index} ({signature[index]}): {error}") from None
        self.values = [values[index] for index in range(len(words))]

    def default_size(self) -> tuple[int, ...]:
        if not self.sizes:
            raise ArgumentError("no image or buffer suggests a global size: pass --global")
        return min(self.sizes, key=lambda each: each[0])[1]

    def results(self) -> dict[Path, bytes]:
        return {path: _encode(read(), path) for path, read in self.outputs.items()}

    def _value(self, index: int, type: Type, word: str, is_new: bool) -> Any:
        if type is sampler:
            return Sampler.parse(word)
        if isinstance(type, Pointer) and type.storage == "Workgroup":
            if not word.isdecimal():
                raise ArgumentError(f"local memory takes a size in bytes, not {word!r}")
            return cl.LocalMemory(int(word))
        if isinstance(type, Vector | Struct | ArrayType):
            return [parse_number(part) for part in word.split(",")]
        kind = image_type(type)
        if kind is None and not isinstance(type, Pointer):
            return parse_number(word)

        array, output = self._new_array(word, type) if is_new else self._read_array(word)
        value, read, size = self._image(index, kind, array) if kind else self._buffer(type, array)
        self.sizes.append((output is None, size))
        if output:
            self.outputs[output] = read
        return value

    def _read_array(self, word: str) -> tuple[Array, Path | None]:
        source, _, target = (word, "", "") if os.path.exists(word) else word.partition("=")
        array = _decode(Path(source))
        self.first_input = array if self.first_input is None else self.first_input
        return array, Path(target) if target else None

    def _new_array(self, word: str, type: Type) -> tuple[Array, Path]:
        spec, like = _OUTPUT.fullmatch(word.removeprefix("out=")), self.first_input
        if spec is None or (like is None and not spec["shape"]):
            raise ArgumentError("with no input to take after, an output is FILE:SHAPE[:DTYPE]")
        shape = (
            tuple(map(int, spec["shape"].split("x")))
            if spec["shape"]
            else getattr(like, "shape", ())
        )
        usual = _element_dtype(type) or (np.float32 if like is None else like.dtype)
        try:
            return np.zeros(shape, spec["dtype"] or usual), Path(spec["path"])
        except (TypeError, ValueError, MemoryError) as error:
            raise ArgumentError(f"cannot make that output: {error}") from None

    def _image(self, index: int, kind: ImageType, array: Array) -> tuple[Any, Any, tuple[int, ...]]:
        format = None
        if index in self.integer and array.dtype.kind in "iu" and array.ndim >= kind.axes:
            order = Format.default(array.dtype, (*array.shape, 1)[kind.axes]).channel_order
            sign = "SIGNED" if array.dtype.kind == "i" else "UNSIGNED"
            format = Format(order, f"{sign}_INT{8 * array.itemsize}")
        image = Image.from_array(self.queue, array, kind.name, format)
        return image, image.get, array.shape[: kind.axes][::-1]

    def _buffer(self, type: Type, array: Array) -> tuple[Any, Any, tuple[int, ...]]:
        expected, element = _element_dtype(type), type.children[0]
        if expected and (expected.itemsize, expected.kind == "f") != (
            array.itemsize,
            array.dtype.kind == "f",
        ):
            raise ArgumentError(
                f"the file holds {array.dtype}: save it with .astype(numpy.{expected})"
            )
        if not array.size:
            raise ArgumentError("the array is empty")
        host = np.array(array, array.dtype.newbyteorder("="), order="C")
        buffer = buffer_of(self.queue.context, host)

        def read() -> Array:
            cl.enqueue_copy(self.queue, host, buffer)
            return host

        return buffer, read, (math.prod(host.shape) // (element.lanes + (element.lanes == 3)),)


def _element_dtype(type: Type) -> np.dtype[Any] | None:
    """None where it is not known: producers write `char *` for pointers that they cannot type."""
    element = type.pointee if isinstance(type, Pointer) else type
    return (
        np.dtype(f"{'f' if is_float(element) else 'i'}{element.bits // 8}")
        if element.bits > 8
        else None
    )


def _decode(path: Path) -> Array:
    if path.suffix.lower() != ".npy":
        return read_picture(path)
    try:
        return np.asarray(np.load(path))
    except (OSError, ValueError, EOFError) as error:
        raise Error(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _encode(array: Array, path: Path) -> bytes:
    if path.suffix.lower() != ".npy":
        return encode_picture(array, path)
    encoded = io.BytesIO()
    np.save(encoded, array)
    return encoded.getvalue()
