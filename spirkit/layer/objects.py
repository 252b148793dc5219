"""The host's objects that the layer keeps something about, by their handles."""

from __future__ import annotations

import ctypes
import threading
from functools import partial
from typing import ClassVar, Self

import pyopencl as cl

from spirkit.layer import shim
from spirkit.layer.calls import SUCCESS, Refused, handles
from spirkit.layer.shim import below

OBJECTS: dict[int, Object] = {}
_counting = threading.RLock()


class Object:
    """The handle is a real one of the driver's, whose count of references follows ours."""

    kind: ClassVar[str]
    """As in `clRetainMemObject`."""
    invalid: ClassVar[int]
    """The status for a handle that is no such object."""
    is_the_drivers: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            handles(f"clRetain{cls.kind}")(partial(_count, cls, 1))
            handles(f"clRelease{cls.kind}")(partial(_count, cls, -1))

    def __init__(self, handle: int, references: int = 1) -> None:
        self.handle, self.references = handle, references
        OBJECTS[handle] = self
        shim.claim(handle, True)

    @classmethod
    def find(cls, handle: int) -> Self | None:
        return found if isinstance(found := OBJECTS.get(handle), cls) else None

    @classmethod
    def of(cls, handle: int) -> Self:
        if not isinstance(found := OBJECTS.get(handle), cls):
            raise Refused(cls.invalid)
        return found

    def retain(self) -> Self:
        """For another object, which needs this one for as long as it lives."""
        if _count(type(self), 1, self.handle) is None:
            getattr(below, f"clRetain{self.kind}")(self.handle)
        return self

    def release(self) -> None:
        if _count(type(self), -1, self.handle) is None:
            getattr(below, f"clRelease{self.kind}")(self.handle)

    def forget(self) -> None:
        """From now on, calls about the handle go straight to the driver."""
        shim.claim(self.handle, False)
        del OBJECTS[self.handle]

    def close(self) -> None:
        """Lets go of the driver's objects now, whoever still has this one."""


class OwnObject(Object):
    """The driver has no object for it."""

    is_the_drivers = False

    def __init__(self, context: cl.Context) -> None:
        # A loader follows the first words of any handle that it is given, to the driver's functions.
        self.memory_in = ctypes.create_string_buffer(ctypes.string_at(context.int_ptr, 16), 256)
        super().__init__(ctypes.addressof(self.memory_in))


def _count(kind: type[Object], change: int, handle: int) -> int | None:
    with _counting:
        counted = kind.of(handle)
        counted.references += change
        if is_gone := counted.references == 0:
            counted.forget()
    if is_gone:
        counted.close()
    return None if kind.is_the_drivers else SUCCESS
