"""A kernel that is launched without making a `Program` for it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, overload

import pyopencl as cl

from spirkit.codec.listing import Listing
from spirkit.engine.source import Recipe, SourcedModule
from spirkit.errors import ArgumentError, SourceError
from spirkit.frontends.python import compile_kernel
from spirkit.ir.numbers import describe
from spirkit.ir.signature import Signature
from spirkit.ir.unit import Unit
from spirkit.module import Module
from spirkit.runtime.device.failures import USERS_FAULTS
from spirkit.runtime.images.image import context_of
from spirkit.runtime.launching.geometry import checked_size
from spirkit.runtime.pyopencl.help import SignatureOfTheKernel, offer_help_to_the_shell
from spirkit.runtime.pyopencl.kernel import Kernel
from spirkit.runtime.pyopencl.program import Program
from spirkit.strategies.strategy import Strategy


class Launchable(SourcedModule):
    """A module that stands for one of its kernels. It is built for each context that it meets."""

    __signature__ = SignatureOfTheKernel()

    def __init__(
        self,
        code: bytes | Unit | Listing,
        name: str,
        options: str = "",
        recipe: Recipe | None = None,
        for_32_bits: Module | None = None,
        check: bool | None = None,
    ) -> None:
        super().__init__(code)
        self.name, self._options, self.recipe = name, options, recipe
        self.for_32_bits, self._check = for_32_bits, check
        self.__doc__ = None
        self._built: dict[tuple[cl.Context, object], Kernel] = {}
        offer_help_to_the_shell()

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
        keywords: Any = {"global_offset": global_offset, "wait_for": wait_for}
        try:
            kernel = self.built_for(context_of(queue), strategy)
            return kernel(queue, global_size, local_size, *args, **keywords)
        except USERS_FAULTS as error:
            error.__traceback__ = None
            raise

    @property
    def signature(self) -> Signature:
        return self.kernels[self.name]

    def built_for(self, context: cl.Context, strategy: str | Strategy) -> Kernel:
        # The program keeps a strategy alive, and so its id taken.
        key = (context, strategy if isinstance(strategy, str) else id(strategy))
        if key not in self._built:
            program = Program(context, self, strategy, check=self._check).build(self._options)
            self._built.setdefault(key, program[self.name])
        return self._built[key]

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.to_bytes(), self.name, self._options, self.recipe, self.for_32_bits
        state = {"__doc__": self.__doc__, "source_lines": self.listing.source_lines}
        return Launchable, (*arguments, self._check), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__doc__ = state["__doc__"]
        self.listing = replace(self.listing, source_lines=state["source_lines"])

    def __repr__(self) -> str:
        return f"<spirkit kernel {self.signature}>"


@overload
def kernel(
    function: Callable[..., None],
    /,
    *,
    local_size: Sequence[int] | None = None,
    check_bounds: bool = False,
) -> Launchable: ...
@overload
def kernel(
    *, local_size: Sequence[int] | None = None, check_bounds: bool = False
) -> Callable[[Callable[..., None]], Launchable]: ...
def kernel(
    function: Any = None, /, *, local_size: Sequence[int] | None = None, check_bounds: bool = False
) -> Any:
    """Compile a type-annotated function to a `Module`, which a call launches.

    `spirkit.lang` has the types and functions to use. `local_size` is a required work-group size.
    With `check_bounds`, a call is checked also outside a notebook: it waits, and raises its mistakes.
    """
    if function is None:
        return partial(kernel, local_size=local_size, check_bounds=check_bounds)
    if not inspect.isfunction(function) or inspect.iscoroutinefunction(function):
        raise ArgumentError(f"@spirkit.kernel takes a plain function, not {describe(function)}")
    required = None if local_size is None else checked_size("local_size", local_size)
    if required and not all(0 < extent < 2**32 for extent in required):
        raise ArgumentError(f"local_size {required} needs sizes from 1 to 2**32 - 1")
    try:
        wide, narrow = (compile_kernel(function, required, bits) for bits in (64, 32))
    except SourceError as error:
        raise error.with_traceback(None) from None  # The executable's frames are no help.
    check = check_bounds or None
    launchable = Launchable(wide, function.__name__, for_32_bits=Module(narrow), check=check)
    launchable.__doc__ = function.__doc__
    return launchable
