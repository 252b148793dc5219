"""A host's OpenCL C: what its text asks for, and its module."""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from spirkit.base.variables import POCL_OPTIONS
from spirkit.conversion.workarounds import POCL
from spirkit.engine.binaries import Binary
from spirkit.engine.code import options_against_faults
from spirkit.engine.device import common_dialect
from spirkit.engine.inputs import Inputs, contents_of
from spirkit.engine.source import Recipe, module_of
from spirkit.engine.source_lines import AS_WRITTEN, with_text_of_lines
from spirkit.errors import BuildError
from spirkit.frontends.clang import Compiled, ToolchainFault
from spirkit.frontends.clang.options import split_options
from spirkit.layer.compiler.asked import Asked
from spirkit.layer.compiler.devices import IMAGE_EXTENSIONS, IMAGE_FEATURES
from spirkit.layer.compiler.policy import HALVES

_MAY_LEAD_TO_IMAGES = re.compile(rb"image|sampler|include|IMAGE")
_IMAGE_TYPE = re.compile(rb"\b(image[123]d\w*_t|sampler_t)\b")
_MAY_LEAD_TO_BARRIERS = re.compile(rb"barrier|include")
_TEST_OF = rb"#\s*(el)?if(.|\\\r?\n)*\b(__SPIR|__INTEL|POCL_|%s)"
_MACRO_OF_A_CPU = re.compile(_TEST_OF % rb"__(x86_64|i386|aarch64|arm|ARM_|AVX|SSE|FMA)")
_MACRO_OF_A_GPU = re.compile(_TEST_OF % rb"__(NV_|AMD)")
_VERY_LONG = 1 << 19
"""From these bytes on, a look for the driver's faults can take many times the driver's own build."""
_CLANGS_OWN = ("opencl-c.h", "opencl-c-base.h")
_PRAGMA = re.compile(rb"#\s*pragma.*")
_ENABLES_HALVES = re.compile(rb"#\s*pragma.*|typedef half half\d+ .*")
_MAY_PASS = re.compile(r"it ended with status|out of memory|[Aa]llocat|shared libraries|No space")
"""A failure that lies with the machine, and not with the source."""


@dataclass(frozen=True)
class Source:
    """It has no text if the program comes from something else."""

    asked: Asked
    text: bytes
    options: str
    headers: Mapping[str, bytes]

    def names_lowered_images(self) -> bool:
        """Whether it has an image's or a sampler's type, and the strategy lowers those."""
        may_have_one = self.asked.on.lowers_images and _MAY_LEAD_TO_IMAGES.search(self._all_given)
        return bool(may_have_one and _IMAGE_TYPE.search(self._preprocessed.binary))

    def is_very_long(self) -> bool:
        may_be = b"include" in self._all_given or len(self._all_given) > _VERY_LONG
        return may_be and len(self._preprocessed.binary) > _VERY_LONG

    def asks_for_added_macros(self) -> bool:
        """Whether it names a macro that the device has only under the layer."""
        on = self.asked.on
        lacking = {n for n in self._added for each in on.devices if not each.target.has_feature(n)}
        if on.lowers_images and not on.has_driver_images:
            lacking.add("__IMAGE_SUPPORT__")
        text = _PRAGMA.sub(b"", self.text)
        return any(name.encode() in text for name in lacking - {HALVES}) or self._needs_halves()

    def _needs_halves(self) -> bool:
        """Many a header tests for them only to enable them, and means the same to the driver."""
        texts = (_PRAGMA.sub(b"", each) for each in self._texts())
        if not (self.asked.on.adds_halves and any(HALVES.encode() in each for each in texts)):
            return False

        def without(recipe: Recipe) -> Compiled:
            features = frozenset(recipe.dialect.features or ()) - {HALVES}
            return recipe._replace(dialect=recipe.dialect._replace(features=features)).preprocess()

        with suppress(BuildError):
            both = self._preprocessed.binary, self._run(without).binary
            return len({b"".join(_ENABLES_HALVES.sub(b"", each).split()) for each in both}) > 1
        return True

    def asks_for_the_drivers_macros(self) -> bool:
        """Whether it tests a macro that spirkit's compiler and the driver's may define differently."""
        on, texts = self.asked.on, [*self._texts()]
        kinds = {_MACRO_OF_A_CPU if each.target.is_cpu else _MACRO_OF_A_GPU for each in on.devices}
        is_pocl = any(each.target.vendor == POCL for each in on.devices)
        has_added_options = self.text and is_pocl and os.environ.get(POCL_OPTIONS)
        return bool(has_added_options) or any(kind.search(text) for kind in kinds for text in texts)

    def _texts(self) -> Iterator[bytes]:
        """What the host has given, and the files that this includes."""
        yield self._all_given
        if b"include" in self._all_given:
            files = map(Path, self._preprocessed.included)
            yield from filter(None, (contents_of(e) for e in files if e.name not in _CLANGS_OWN))

    def options_against_faults(self) -> str:
        may_have_barriers = not self.text or bool(_MAY_LEAD_TO_BARRIERS.search(self.text))
        return " ".join(options_against_faults(self.asked.on.workarounds, may_have_barriers))

    def compile(self, kind: str) -> tuple[Binary, str]:
        """Returns the binary and the compiler's remarks."""
        options = tuple(split_options([self.options]))
        if self.asked.on.settings.checks:
            with suppress(ToolchainFault):  # The optimised code may get through, without its lines.
                code, log, _ = self._run(_as_written)
                return Binary(module_of(code), kind, (*options, *AS_WRITTEN)), log
        code, log, _ = self._run(Recipe.compile)
        return Binary(module_of(code), kind, options), log

    def recipe(self, *first_options: str) -> Recipe:
        dialect = common_dialect(self.asked.on.devices)
        dialect = dialect._replace(features=frozenset({*(dialect.features or ()), *self._added}))
        options = (*first_options, *split_options([self.options]))
        return Recipe(self.text, options, dialect)

    @property
    def _added(self) -> tuple[str, ...]:
        on = self.asked.on
        return (*IMAGE_EXTENSIONS, *IMAGE_FEATURES) * bool(on.layout) + (HALVES,) * on.adds_halves

    @property
    def _all_given(self) -> bytes:
        return b"\n".join([self.text, os.fsencode(self.options), *self.headers.values()])

    @cached_property
    def _preprocessed(self) -> Compiled:
        with suppress(BuildError):  # Whichever compiler gets it says what is wrong.
            return self._run(Recipe.preprocess)
        return Compiled(self._all_given, "", ())

    def _run(self, step: Callable[[Recipe], Compiled]) -> Compiled:
        """The answer then relies on the compilers that are installed, and on what they read."""
        asked = self.asked
        places = [*os.get_exec_path(), os.environ.get("SPIRKIT_CLANG", "")]
        asked.rely_on_stamps(filter(os.path.isabs, places))
        try:
            with self._with_headers() as (recipe, own_folder):
                started = time.time_ns()
                compiled = step(recipe)
                inputs = Inputs.of(self.text, recipe.options, compiled.included, started)
        except BuildError as error:  # It does not tell which files it read.
            asked.is_lasting &= b"include" not in self._all_given and not _MAY_PASS.search(
                str(error)
            )
            asked.rely_on_installed_packages()  # One may bring a compiler.
            raise
        asked.is_lasting &= inputs is not None
        paths = inputs.digests if inputs else map(Path, compiled.included)
        asked.rely_on_contents(each for each in paths if own_folder not in each.parents)
        return compiled

    @contextmanager
    def _with_headers(self) -> Iterator[tuple[Recipe, Path | None]]:
        if not self.headers:
            yield self.recipe(), None
            return
        with tempfile.TemporaryDirectory() as folder:
            for name, text in self.headers.items():
                _write_header(Path(folder), name, text)
            yield self.recipe("-iquote", folder, "-I", folder), Path(folder)


def _as_written(recipe: Recipe) -> Compiled:
    compiled = recipe.compile(*AS_WRITTEN)
    return compiled._replace(binary=with_text_of_lines(compiled.binary, recipe.source))


def _write_header(folder: Path, name: str, text: bytes) -> None:
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise BuildError(f"the name of the embedded header {name!r} leads out of its folder")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
    except OSError as error:
        raise BuildError(f"cannot provide the header {name!r}: {error.strerror}") from None
