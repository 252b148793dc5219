"""A host's OpenCL C: whether the driver can be left with it, and else its module."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from spirkit.engine.binaries import Binary
from spirkit.engine.device import common_dialect
from spirkit.engine.source import Recipe, module_of
from spirkit.errors import BuildError
from spirkit.frontends.clang.options import split_options
from spirkit.layer.devices import IMAGE_EXTENSIONS, IMAGE_FEATURES
from spirkit.layer.policy import Policy
from spirkit.runtime.device.driver import options_against_faults
from spirkit.runtime.device.targets import device_target

_MAY_LEAD_TO_IMAGES = re.compile(rb"image|sampler|include|IMAGE")
_IMAGE_TYPE = re.compile(rb"\b(image[123]d\w*_t|sampler_t)\b")
_MAY_LEAD_TO_BARRIERS = re.compile(rb"barrier|include")
_MACRO_OF_A_DRIVER = re.compile(
    rb"#\s*(el)?if.*\b(__(x86_64|i386|aarch64|arm|ARM_|AVX|SSE|FMA|SPIR|INTEL|NV_|AMD)|POCL_)"
)
_PRAGMA = re.compile(rb"#\s*pragma.*")


@dataclass(frozen=True)
class Source:
    on: Policy
    text: bytes
    options: str
    headers: Mapping[str, bytes] = field(default_factory=dict)

    def names_lowered_images(self) -> bool:
        """Whether it has an image's or a sampler's type, and the strategy lowers those."""
        given = b"\n".join([self.text, os.fsencode(self.options), *self.headers.values()])
        if not self.on.lowers_images or not _MAY_LEAD_TO_IMAGES.search(given):
            return False
        try:
            with self._with_headers() as recipe:
                given = recipe.preprocessed()
        except BuildError:
            pass  # Whichever compiler gets it says what is wrong.
        return bool(_IMAGE_TYPE.search(given))

    def asks_for_added_macros(self) -> bool:
        """Whether it names a macro that the device has only under the layer."""
        if not self.on.lowers_images:
            return False
        targets = [*map(device_target, self.on.devices)]
        lacking = {n for n in self._added for each in targets if n not in (each.features or ())}
        if not all(each.has_images for each in targets):
            lacking.add("__IMAGE_SUPPORT__")
        text = _PRAGMA.sub(b"", self.text)
        return any(name.encode() in text for name in lacking)

    def asks_for_the_drivers_macros(self) -> bool:
        """Whether it tests a macro that spirkit's compiler and the driver's may define differently."""
        return any(map(_MACRO_OF_A_DRIVER.search, [self.text, *self.headers.values()]))

    def options_for_the_driver(self) -> bytes:
        """The host's options, and those that keep the driver from its faults."""
        workarounds = {w for each in self.on.described for w in each.target.workarounds}
        may_have_barriers = not self.text or bool(_MAY_LEAD_TO_BARRIERS.search(self.text))
        added = options_against_faults(workarounds, may_have_barriers)
        return os.fsencode(" ".join([self.options, *added]))

    def compile(self, kind: str) -> tuple[Binary, str]:
        """Returns the binary and the compiler's remarks."""
        with self._with_headers() as recipe:
            code, log, _ = recipe.compile()
        return Binary(module_of(code), kind, tuple(split_options([self.options]))), log

    @property
    def _added(self) -> tuple[str, ...]:
        return (*IMAGE_EXTENSIONS, *IMAGE_FEATURES) if self.on.layout else ()

    def recipe(self, *first_options: str) -> Recipe:
        dialect = common_dialect(self.on.described)
        dialect = dialect._replace(features=frozenset({*(dialect.features or ()), *self._added}))
        options = (*first_options, *split_options([self.options]))
        return Recipe(self.text, options, dialect)

    @contextmanager
    def _with_headers(self) -> Iterator[Recipe]:
        if not self.headers:
            yield self.recipe()
            return
        with tempfile.TemporaryDirectory() as folder:
            for name, text in self.headers.items():
                _write_header(Path(folder), name, text)
            yield self.recipe("-iquote", folder, "-I", folder)


def _write_header(folder: Path, name: str, text: bytes) -> None:
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise BuildError(f"the name of the embedded header {name!r} leads out of its folder")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
    except OSError as error:
        raise BuildError(f"cannot provide the header {name!r}: {error.strerror}") from None
