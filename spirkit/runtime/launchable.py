"""A kernel that is launched without making a `Program` for it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, overload

import pyopencl as cl

from spirkit.codec.listing import Listing
from spirkit.errors import ArgumentError, SourceError
from spirkit.frontends.python import compile_kernel
from spirkit.ir.numbers import describe
from spirkit.ir.unit import Unit
from spirkit.module import Module
from spirkit.runtime.geometry import checked_size
from spirkit.runtime.image import context_of
from spirkit.runtime.kernel import Kernel
from spirkit.runtime.program import Program
from spirkit.runtime.source import Recipe, SourcedModule
from spirkit.strategies.strategy import Strategy


class Launchable(SourcedModule):
    """A module that stands for one of its kernels. It is built for each context that it meets."""

    def __init__(
        self,
        code: bytes | Unit | Listing,
        name: str,
        options: str = "",
        recipe: Recipe | None = None,
        for_32_bits: Module | None = None,
    ) -> None:
        super().__init__(code)
        self.name, self._options, self._recipe = name, options, recipe
        self._for_32_bits = for_32_bits
        self._built: dict[tuple[cl.Context, object], Kernel] = {}

    def __call__(
        self,
        queue: cl.CommandQueue,
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
        *args: Any,
        global_offset: Sequence[int] | None = None,
        wait_for: Sequence[cl.Event] | None = None,
        strategy: str | Strategy = "auto",
    ) -> cl.Event:
        return self._for(context_of(queue), strategy)(
            queue, global_size, local_size, *args, global_offset=global_offset, wait_for=wait_for
        )

    def _for(self, context: cl.Context, strategy: str | Strategy) -> Kernel:
        # The program keeps a strategy alive, and so its id taken.
        key = (context, strategy if isinstance(strategy, str) else id(strategy))
        if key not in self._built:
            program = Program(context, self, strategy).build(self._options)
            self._built.setdefault(key, program[self.name])
        return self._built[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return Launchable, (
            self.to_bytes(),
            self.name,
            self._options,
            self._recipe,
            self._for_32_bits,
        )

    def __repr__(self) -> str:
        return f"<spirkit kernel {self.kernels[self.name]}>"


@overload
def kernel(
    function: Callable[..., None], /, *, local_size: Sequence[int] | None = None
) -> Launchable: ...
@overload
def kernel(
    *, local_size: Sequence[int] | None = None
) -> Callable[[Callable[..., None]], Launchable]: ...
def kernel(function: Any = None, /, *, local_size: Sequence[int] | None = None) -> Any:
    """Compile a type-annotated function to a `Module`, which a call launches.

    `spirkit.lang` has the types and functions to use. `local_size` is a required work-group size.
    """
    if function is None:
        return partial(kernel, local_size=local_size)
    if not inspect.isfunction(function) or inspect.iscoroutinefunction(function):
        raise ArgumentError(f"@spirkit.kernel takes a plain function, not {describe(function)}")
    required = None if local_size is None else checked_size("local_size", local_size)
    if required and not all(0 < extent < 2**32 for extent in required):
        raise ArgumentError(f"local_size {required} needs sizes from 1 to 2**32 - 1")
    try:
        wide, narrow = (compile_kernel(function, required, bits) for bits in (64, 32))
    except SourceError as error:
        raise error.with_traceback(None) from None  # The compiler's frames are no help.
    launchable = Launchable(wide, function.__name__, for_32_bits=Module(narrow))
    launchable.__doc__ = function.__doc__
    return launchable
