"""Builds, compiles and links programs, and decides which kernels are left to the driver."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from spirkit.base.variables import SKIP, skipped_kernels
from spirkit.conversion.workarounds import MAY_END_A_BUILD, Workaround
from spirkit.engine.binaries import Binary
from spirkit.engine.build import Build
from spirkit.engine.code import check_linker, lacks_linker
from spirkit.engine.delegation import changes_every_kernel
from spirkit.engine.settings import binary_type
from spirkit.engine.source import module_of
from spirkit.errors import BuildError, Error, UnresolvedError
from spirkit.frontends.clang.options import split_options
from spirkit.ir.types import image_type
from spirkit.layer.compiler.asked import Asked
from spirkit.layer.compiler.programs import constant_values
from spirkit.layer.compiler.signatures import described
from spirkit.layer.compiler.sources import Source
from spirkit.layer.messages import (
    WRONG_CODE,
    Signature,
    Status,
    Step,
    Translation,
    TranslationQuestion,
)
from spirkit.module import link
from spirkit.plan.plan import Plan

_WRONG_OPTION = re.compile(
    r"cannot read the build options|^(clang\S*: )?error: (unknown|unsupported|invalid|no such)",
    re.M,
)
_HOST_ACCESS = re.compile("SPV_INTEL_global_variable_")
"""With these extensions, a host reads and writes the variables of the driver's program."""
_WRONG_OPTIONS = {Step.BUILD: Status(-43), Step.COMPILE: Status(-66), Step.LINK: Status(-67)}
_INVALID_OPERATION = Status(-59)
_HAS_OWN_MACROS = "its source tests a macro of the driver's compiler"
_LIBRARY = "-create-library"
_LINK_OPTIONS = {
    *(_LIBRARY, "-enable-link-options", "-cl-denorms-are-zero", "-cl-no-signed-zeros"),
    *("-cl-unsafe-math-optimizations", "-cl-finite-math-only", "-cl-fast-relaxed-math"),
    *("-cl-no-subgroup-ifp", "-cl-kernel-arg-info", "-g"),
}


class _NotLinkable(BuildError):
    """An input of a link is no object and no library."""


def translation(asked: Asked, question: TranslationQuestion) -> Translation:
    translator = _Translator(asked, question)
    try:
        return translator.translate()
    except Error as error:
        return translator.failed(error)


class _Translator:
    def __init__(self, asked: Asked, question: TranslationQuestion) -> None:
        self.on, self.question = asked.on, question
        # Of two headers with one name, the first counts.
        headers = {os.fsdecode(name): text for name, text in reversed(question.headers)}
        self.source = Source(asked, question.source, os.fsdecode(question.options), headers)
        self.path = os.fsdecode(question.path) or None
        self.may_go_below = (
            question.may_go_below
            and not self.on.settings.must_lower
            and not self.source.asks_for_added_macros()
            and not any(lacks_linker(each, self.path) for each in self.on.devices)
        )
        self.prefers_the_driver = self.source.asks_for_the_drivers_macros() or any(
            each.prefers_the_driver for each in question.inputs
        )
        added = "" if question.step is Step.LINK else self.source.options_against_faults()
        why = _HAS_OWN_MACROS if self.prefers_the_driver else ""
        self.below = Translation(goes_below=True, added_options=added, why_left=why)

    def translate(self) -> Translation:
        if self._is_the_drivers_unseen():
            return self.below
        binary, log = self._made()
        module, inputs = binary.module, self.question.inputs
        is_linked_source = bool(inputs) and all(each.is_from_source for each in inputs)
        is_linked_source |= binary.is_from_source
        binary = binary._replace(is_from_source=bool(self.source.text) or is_linked_source)
        made = Translation(
            added_options=self.below.added_options,
            log=log,
            binary=binary.to_bytes(),
            binary_type=binary_type(binary.kind),
            included=tuple(self.source.asked.contents),
            is_from_source=binary.is_from_source,
            prefers_the_driver=self.prefers_the_driver,
        )
        if binary.kind != "executable":  # The link decides whose object is used.
            return made._replace(goes_below=self._can_go_below(module.sections.has_images))
        recipe = self.source.recipe() if self.source.text else None
        build = self.on.build_of(binary, recipe=recipe, is_linked_source=is_linked_source)
        can_go_below = self._can_go_below(module.takes_images)
        is_reached_by_the_host = any(map(_HOST_ACCESS.match, module.sections.extensions))
        if can_go_below and (self.prefers_the_driver or is_reached_by_the_host):
            return self.below
        if can_go_below and build.can_be_left_to_the_driver():
            return self._with_challengers(build, made)
        return self._kernel_by_kernel(build, made._replace(prefers_the_driver=False), can_go_below)

    def failed(self, error: Error) -> Translation:
        question = self.question
        has_foreign_input = question.may_go_below and not all(e.binary for e in question.inputs)
        names_images = not self.on.has_driver_images and self.source.names_lowered_images()
        if has_foreign_input or self._can_go_below(names_images):
            cause = next((each for each in str(error).splitlines() if "error" in each), str(error))
            return self.below._replace(why_left=_why_left([f"spirkit cannot take it: {cause}"]))
        has_wrong_options = _WRONG_OPTION.search(str(error))
        status = (_WRONG_OPTIONS if has_wrong_options else WRONG_CODE)[question.step]
        status = _INVALID_OPERATION if isinstance(error, _NotLinkable) else status
        return Translation(status=status, log=str(error), binary=question.stored)

    def _can_go_below(self, needs_images: bool) -> bool:
        return self.may_go_below and (self.on.has_driver_images or not needs_images)

    def _is_the_drivers_unseen(self) -> bool:
        """Whether the source shows that, so that it need not be compiled."""
        if not (self.may_go_below and self.source.text):
            return False
        source, has_images = self.source, self.on.has_driver_images
        needs_all = changes_every_kernel(self.on.strategy) or self.on.settings.checks
        is_too_long = not needs_all and source.is_very_long()
        if self.question.step is Step.COMPILE:  # Without images, the driver cannot take every link.
            return has_images and is_too_long and not source.names_lowered_images()
        if self.prefers_the_driver and has_images:
            return True
        has_no_other_reason = self.prefers_the_driver or not self.on.may_lower_any_program
        return (has_no_other_reason or is_too_long) and not source.names_lowered_images()

    def _made(self) -> tuple[Binary, str]:
        """The binary, and the compiler's remarks."""
        question, source = self.question, self.source
        kind = "object" if question.step is Step.COMPILE else "executable"
        if question.step is Step.LINK:
            return _linked(question, source.options.split()), ""
        if question.il:
            module, options = module_of(question.il), tuple(split_options([source.options]))
            return Binary(module, kind, options, constant_values(module, question.constants)), ""
        if question.stored:
            return Binary.from_bytes(question.stored)._replace(kind=kind), ""
        if not source.text:
            raise BuildError("the program has no code")
        return source.compile(kind)

    def _with_challengers(self, build: Build, made: Translation) -> Translation:
        """The driver has the whole program, until a trial finds one of its kernels faster lowered."""
        plans, errors = _outcomes(build)
        names = [name for name in build.module.kernels if name not in errors]
        left = self.below._replace(why_left=_why_left(errors.values()) or self.below.why_left)
        if build.source.sections.has_variables:
            return left._replace(why_left="its program has variables of program scope")
        if all(map(build.why_untried, names)) and not _skipped(build):
            return left._replace(why_left=build.why_untried(names[0])) if names else left
        challengers = _described(build, names, plans, answers=False)
        return _with_module(left, made)._replace(challengers=challengers)

    def _kernel_by_kernel(self, build: Build, made: Translation, can_go_below: bool) -> Translation:
        """With some kernels as written, a program would be compiled with two sets of macros. So
        only those go to the driver that cannot be lowered."""
        for device in self.on.devices:
            check_linker(device, self.path)
        plans, refusals = _outcomes(build)
        if can_go_below:
            refusals |= {n: Error(f"kernel {n!r}: it is named in {SKIP}") for n in _skipped(build)}
        lowered = [name for name in build.module.kernels if name not in refusals]
        why, shares_variables = (
            "\n".join(map(str, refusals.values())),
            build.source.sections.has_variables,
        )
        if refusals and can_go_below:
            made = made._replace(
                goes_below=True,
                why_below=f"\nspirkit cannot build it either:\n{why}",
                why_left=_why_left(refusals.values()),
            )
            if shares_variables or not lowered:
                left = self.below._replace(why_below=made.why_below, why_left=made.why_left)
                return _with_module(left, made) if _skipped(build) else left
        elif refusals:  # A launch of such a kernel is refused by name.
            is_unresolved = any(isinstance(each, UnresolvedError) for each in refusals.values())
            if not lowered or self.question.was_refused or is_unresolved:
                raise BuildError(why)
            made, lowered = (
                made._replace(log=f"{made.log}\n{why}".lstrip()),
                [*build.module.kernels],
            )
        is_safe = can_go_below and not _may_crash_the_driver(build, plans)
        return made._replace(
            kernels=_described(build, lowered, plans),
            is_safe_below=is_safe,
            may_fall_back=is_safe and not shares_variables,
        )


def _outcomes(build: Build) -> tuple[list[Plan], dict[str, Error]]:
    """On all devices, the plans, and what keeps each other kernel from being lowered."""
    outcomes = [each for device in build.devices for each in build.outcomes(device).items()]
    plans = [each for _, each in outcomes if isinstance(each, Plan)]
    return plans, {name: each for name, each in outcomes if isinstance(each, Error)}


def _described(
    build: Build, names: Sequence[str], plans: Sequence[Plan], answers: bool = True
) -> tuple[Signature, ...]:
    with_groups = {each.kernel for each in plans if each.launch.uses_groups}
    return tuple(described(build, name, name in with_groups, answers) for name in names)


def _skipped(build: Build) -> list[str]:
    return [name for name in skipped_kernels() if name in build.module.kernels]


def _with_module(left: Translation, made: Translation) -> Translation:
    """A host may keep the driver's binary, and a later run needs spirkit's inside it."""
    return left._replace(binary=made.binary, binary_type=made.binary_type, included=made.included)


def _why_left(causes: Iterable[object]) -> str:
    return "; ".join(dict.fromkeys(str(each).partition("\n")[0] for each in causes))


def _may_crash_the_driver(build: Build, plans: Sequence[Plan]) -> bool:
    """Whether its own build of the program is too great a risk for a binary or a fallback."""
    types = (image_type(each.argument.ir_type) for plan in plans for each in plan.arguments)
    fault = Workaround.NO_QUERIES_OF_BUFFER_IMAGES
    has_fault = any(fault in each.target.workarounds for each in build.devices)
    return (
        any(plan.workarounds & MAY_END_A_BUILD for plan in plans)
        or "GLSL.std.450" in build.source.sections.imports.values()
        or (has_fault and any(each and each.dim == "Buffer" for each in types))
    )


def _linked(question: TranslationQuestion, words: Sequence[str]) -> Binary:
    if unknown := set(words) - _LINK_OPTIONS:
        raise BuildError(f"error: unknown option of the linker: {min(unknown)}")
    if any(not each.binary and each.is_the_drivers for each in question.inputs):
        raise BuildError(
            "one input is not compiled, or is a binary of the driver's, which cannot be linked with "
            "code that only spirkit has: compile it from source or SPIR-V"
        )
    binaries = [Binary.from_bytes(each.binary) for each in question.inputs if each.binary]
    if len(binaries) < len(question.inputs) or any(each.kind == "executable" for each in binaries):
        raise _NotLinkable("an input is no compiled object and no library")
    constants: dict[int | str, int | float | None] = {}
    for binary in binaries:
        for id in binary.module.declarations.specializable_types():
            value = dict(binary.constants).get(id)
            if constants.setdefault(id, value) != value:
                raise BuildError(f"the inputs give specialization constant {id} different values")
    common = set.intersection(*(set(each.options) for each in binaries))
    return Binary(
        link(*(each.module for each in binaries)),
        "library" if _LIBRARY in words else "executable",
        tuple(sorted(common.union(words))),
        tuple((id, value) for id, value in constants.items() if value is not None),
    )
