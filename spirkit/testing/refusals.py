"""Asks a strategy whether it refuses an image by name, in which case its places do not matter.

A launch cannot tell, since it checks the places before it uploads the image or lowers the kernel.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from opaque_types import Format
from spirkit.errors import UnsupportedError
from spirkit.module import lower
from spirkit.strategies.hooks.images import BufferImages
from spirkit.strategies.layouts.flaws import Size
from spirkit.strategies.strategy import Strategy
from spirkit.testing import kernels
from spirkit.testing.cases import Case


class Refusals:
    def __init__(self, strategy: Strategy) -> None:
        self._strategy, self._lowered = strategy, cache(self._lower)

    def reason(self, case: Case, size: Size) -> str | None:
        return self.in_kernels(case) or self._in_an_upload(case.format, size)

    def in_kernels(self, case: Case) -> str | None:
        return self._lowered(case.type, case.format)

    def _in_an_upload(self, format: Format, size: Size) -> str | None:
        images = self._strategy.images
        if not isinstance(images, BufferImages) or not images.overrides("upload"):
            return None
        shape = (*size[::-1], format.elements)
        return _refusal(lambda: images.upload(np.zeros(shape, format.type.dtype), format))

    def _lower(self, type: str, format: Format) -> str | None:
        module = kernels.probes(type, format.type.integer)
        return _refusal(
            lambda: lower(module, "peek", strategy=self._strategy, bindings={"src": format})
        )


def _refusal(attempt: Callable[[], object]) -> str | None:
    try:
        attempt()
    except Exception as error:  # Any other is a mistake, which the caller is about to report.
        return str(error) if isinstance(error, UnsupportedError) else None
    return None
