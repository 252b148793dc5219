"""The wide equivalent of each instruction."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import reduce
from operator import add, and_, or_
from typing import Any

from spirkit.grammar import INSTRUCTIONS
from spirkit.ir.builder import Builder
from spirkit.ir.effects import is_pure
from spirkit.ir.expr import Expr
from spirkit.ir.simplify import UNDEFINED_LANE
from spirkit.ir.types import Int, Type, Vector, boolean, f32, vector
from spirkit.ir.values import Block, Constant, Instruction, Undef, Value
from spirkit.passes.widen.forms import (
    Form,
    Forms,
    Packed,
    Ramp,
    Run,
    Separate,
    Split,
    Uniform,
    Varying,
)

_ORDERING = re.compile(r"([SU])(Less|Greater)Than(Equal)?")
# These mean something else on vectors, or in the case of mad_sat are wrong on Intel's.
_ACROSS_COMPONENTS = re.compile(
    r"cl\.(s_mad_sat|cross|(fast_)?(distance|length|normalize)|shuffle2?|select)"
)
_TRIGONOMETRY = re.compile(r"cl\.(half_|native_)?(sin|cos|tan)")
_LARGE_ANGLE = 2.0**23
"""On PoCL, one lane from here up, or a NaN, spoils the results of the small ones."""
_KEEPS_NEAR_RAMP = {"FAdd", "FSub", "Select", "cl.floor", "cl.rint", "cl.round", "cl.trunc"}
_KEEPS_NEAR_RAMP |= {"cl.fmin", "cl.fmax", "cl.fclamp"}
_PICKS_FIRST = {"cl.s_min": "SLessThanEqual", "cl.s_max": "SGreaterThanEqual"}
_PICKS_FIRST |= {"cl.u_min": "ULessThanEqual", "cl.u_max": "UGreaterThanEqual"}


class Operations(Forms):
    def __init__(self, b: Builder, lanes: int, slow: Block, differing: set[Instruction]) -> None:
        super().__init__(b, lanes)
        self.slow, self.differing = slow, differing

    def guard(self, condition: Expr) -> None:
        """Go on only if `condition` holds. Otherwise start again, lane by lane."""
        if condition.known != 1:
            rest = self.b.new_block()
            self.b.do("BranchConditional", condition, rest, self.slow)
            self.b.block = rest

    def agreed(self, form: Form) -> Value:
        """The value of the first lane, guarded so that it is that of all."""
        if isinstance(form, Uniform):
            return form.value
        lanes = self.varying(form)
        self.guard(self._all(lanes == lanes[0]))
        return lanes[0].value

    def _all(self, tests: Expr) -> Expr:
        # As one integer, since drivers make slow code of OpAll.
        words = tests.to(Int(8)).bitcast(vector(Int(64), self.lanes // 8))
        return reduce(and_, words) == 0x0101010101010101

    def widen(self, old: Instruction, operands: list[Any]) -> Form:
        if all(isinstance(o, Uniform) or not isinstance(o, Form) for o in operands):
            return Uniform(self._copy(old, old.type, [getattr(o, "value", o) for o in operands]))
        rule = _RULES.get(old.op, Operations._by_component)
        return rule(self, old, *operands) or self._by_lane(old, operands)

    def _copy(self, old: Instruction, type: Type, operands: Sequence[Any]) -> Value:
        kept = [d for d in old.decorations if d[0] in ("FPRoundingMode", "SaturatedConversion")]
        if not kept:
            return self.b.op(old.op, type, *operands).value
        twin = old.copy([o.value if isinstance(o, Expr) else o for o in operands], type)
        twin.decorations = tuple(kept)
        return self.b.place(twin)

    def _on_all_lanes(self, old: Instruction, scalar: Type, operands: Sequence[Expr]) -> Value:
        if _TRIGONOMETRY.fullmatch(old.op) and scalar is f32:
            self.guard(self._all(self.b.math("fabs", operands[0]) < _LARGE_ANGLE))
        return self._copy(old, vector(scalar, self.lanes), operands)

    def _by_lane(self, old: Instruction, operands: list[Any]) -> Form:
        rows = [self.separate(o) if isinstance(o, Form) else [o] * self.lanes for o in operands]
        return Separate(tuple(self._copy(old, old.type, lane) for lane in zip(*rows, strict=True)))

    # Arithmetic

    def _by_component(self, old: Instruction, *operands: Form) -> Form | None:
        count = old.type.lanes
        lanewise = "." in old.op or INSTRUCTIONS[old.op].category != "Composite"
        if not (lanewise and is_pure(old.op)) or _ACROSS_COMPONENTS.fullmatch(old.op):
            return None
        for value in (old, *old.operands):
            is_number = isinstance(value, Value) and (
                value.type.bits or value.type.scalar is boolean
            )
            if not is_number or (value.type.lanes != count and old.op != "Select"):
                return None
        if count == 1:
            return self._scalar(old, old.type, *operands)
        if old.operands[0].type.lanes == 1:  # A select's one condition for all components.
            operands = (Split((operands[0],) * count), *operands[1:])
        if any(isinstance(operand, Packed) for operand in operands):
            rows = zip(*(self.packed(operand, count) for operand in operands), strict=True)
            return Packed(
                tuple(self._on_all_lanes(old, old.type.scalar, [*map(self.b, row)]) for row in rows)
            )
        columns = [tuple(self.component(o, index) for o in operands) for index in range(count)]
        results = {
            column: self._scalar(old, old.type.scalar, *column) for column in dict.fromkeys(columns)
        }
        return Split(tuple(results[column] for column in columns))

    def _scalar(self, old: Instruction, type: Type, *operands: Form) -> Form:
        if all(isinstance(operand, Uniform) for operand in operands):
            return Uniform(self._copy(old, type, [getattr(o, "value", None) for o in operands]))
        saturates = old.decoration("SaturatedConversion") is not None
        is_linear = (
            all(isinstance(operand, Uniform | Ramp) for operand in operands) and not saturates
        )
        if is_linear and (result := self._on_ramps(old, type, operands)):
            return result
        if type.bits == 64 and all(use.op.endswith("Chain") for use in old.uses):
            rows = zip(*map(self.separate, operands), strict=True)
            return Separate(tuple(self._copy(old, type, row) for row in rows))

        value = self._on_all_lanes(old, type, [self.varying(o) for o in operands])
        moving = [o for o in operands[old.op == "Select" :] if not isinstance(o, Uniform)]
        near = len(moving) == 1 and isinstance(moving[0], Varying) and moving[0].near_ramp
        if near and old.op in ("ConvertFToS", "ConvertFToU"):
            lanes = self.b(value)
            self.guard(self._all(lanes == self.varying(Ramp(lanes[0].value, 1))))
            return Ramp(lanes[0].value, 1)
        if old.op in ("ConvertSToF", "ConvertUToF"):
            return Varying(value, isinstance(operands[0], Ramp) and operands[0].step == 1)
        falls = old.op == "FSub" and isinstance(operands[0], Uniform)
        return Varying(value, near and old.op in _KEEPS_NEAR_RAMP and not falls)

    def _on_ramps(self, old: Instruction, type: Type, forms: Sequence[Any]) -> Form | None:
        """What stays a ramp or becomes uniform, given the guards that this emits."""
        b, op = self.b, old.op
        firsts = [b(form.first if isinstance(form, Ramp) else form.value) for form in forms]
        steps = [getattr(form, "step", 0) for form in forms]

        def ramp(step: int) -> Form:
            first = b.op(op, type, *firsts).value
            return Ramp(first, step) if step else Uniform(first)

        if op in ("IAdd", "ISub", "SNegate"):
            return ramp(sum(steps) if op == "IAdd" else sum(steps[:-1]) - steps[-1])
        if op in ("IMul", "ShiftLeftLogical") and isinstance(by := firsts[1].value, Constant):
            step = steps[0] * by.signed if op == "IMul" else steps[0] << min(by.data, 8)
            return ramp(step) if abs(step) < 8 else None
        if op in ("SConvert", "UConvert"):
            if type.bits > firsts[0].type.bits:
                self._guard_no_wrap(forms[0], op[0])
            return ramp(steps[0])
        if (ordering := _ORDERING.fullmatch(op)) and 0 in steps:
            return Uniform(self._compare(op, ordering[1], forms).value)
        if op == "Select" and steps[1] == steps[2]:
            return ramp(steps[1])
        if op == "Select" and 0 in steps[1:] and old.operands[0] in self.differing:
            self.guard(firsts[0] if steps[1] else ~firsts[0])
            return forms[1] if steps[1] else forms[2]  # type: ignore[no-any-return]
        limits = {"cl.s_clamp": ("cl.s_max", "cl.s_min"), "cl.u_clamp": ("cl.u_max", "cl.u_min")}
        if op in (*limits, *_PICKS_FIRST) and steps.count(0) == len(steps) - 1:
            moving, *bounds = (
                forms if op in limits else sorted(forms, key=lambda f: isinstance(f, Uniform))
            )
            if isinstance(moving, Ramp):
                for pick, bound in zip(limits.get(op, (op,)), bounds, strict=True):
                    self.guard(self._compare(_PICKS_FIRST[pick], op[3].upper(), [moving, bound]))
                return moving
        return None

    def _ends(self, form: Uniform | Ramp) -> tuple[Expr, Expr]:
        if isinstance(form, Uniform):
            return self.b(form.value), self.b(form.value)
        return self.b(form.first), self.b(form.first) + form.step * (self.lanes - 1)

    def _guard_no_wrap(self, ramp: Ramp, sign: str) -> None:
        low, high = self._ends(ramp)[:: 1 if ramp.step > 0 else -1]
        fits = abs(ramp.step) * self.lanes < 1 << low.type.bits - 1
        self.guard(self.b.op(f"{sign}LessThan", boolean, low, high) & fits)

    def _compare(self, op: str, sign: str, forms: Sequence[Any]) -> Expr:
        """A ramp crosses a bound at most once, so if its ends agree, all its lanes do."""
        self._guard_no_wrap(next(form for form in forms if isinstance(form, Ramp)), sign)
        first, last = (
            self.b.op(op, boolean, *end) for end in zip(*map(self._ends, forms), strict=True)
        )
        self.guard(first == last)
        return first

    def _reduce(self, old: Instruction, *operands: Form) -> Form:
        """OpDot, OpAny and OpAll."""
        components = range(old.operands[0].type.lanes)
        columns = (
            [self.varying(self.component(o, index)) for o in operands] for index in components
        )
        terms = (column[0] * column[1] if old.op == "Dot" else column[0] for column in columns)
        return Varying(reduce({"Dot": add, "Any": or_, "All": and_}[old.op], terms).value)

    def _scale(self, old: Instruction, values: Form, factor: Form) -> Form | None:
        product = Instruction("FMul", old.type, [Undef(old.type)] * 2)
        return self._by_component(product, values, Split((factor,) * old.type.lanes))

    # Vectors

    def _components(self, value: Value, form: Form) -> list[Form]:
        count = value.type.lanes
        return [self.component(form, index) for index in range(count)] if count > 1 else [form]

    def _extract(self, old: Instruction, whole: Form, *indices: int) -> Form | None:
        return (
            self.component(whole, indices[0]) if isinstance(old.operands[0].type, Vector) else None
        )

    def _insert(self, old: Instruction, part: Form, whole: Form, *indices: int) -> Form | None:
        if not isinstance(old.type, Vector):
            return None
        components = self._components(old, whole)
        components[indices[0]] = part
        return Split(tuple(components))

    def _construct(self, old: Instruction, *parts: Form) -> Form | None:
        if not isinstance(old.type, Vector):
            return None
        return Split(
            tuple(
                c for pair in zip(old.operands, parts, strict=True) for c in self._components(*pair)
            )
        )

    def _shuffle(self, old: Instruction, left: Form, right: Form, *picks: int) -> Form:
        sources = self._components(old.operands[0], left) + self._components(old.operands[1], right)
        undefined = Uniform(Undef(old.type.scalar))
        return Split(
            tuple(undefined if pick == UNDEFINED_LANE else sources[pick] for pick in picks)
        )

    # Memory

    def _address(self, old: Instruction, base: Form, *indices: Form) -> Form | None:
        index, *deeper = indices
        if isinstance(base, Uniform) and isinstance(index, Ramp) and index.step == 1 and not deeper:
            self._guard_no_wrap(index, "S")
            return Run(self.b.op(old.op, old.type, base.value, index.first).value)
        return None

    def _load(self, old: Instruction, pointer: Form, *_: Any) -> Form | None:
        b, type, count = self.b, old.type, old.type.lanes
        if not type.bits or count not in (1, 2, 4):
            return None
        element = _word(type) or type.scalar
        chunks = 1 if _word(type) else count
        if isinstance(pointer, Run):
            start, wide = b(pointer.first).pointing_to(element), vector(element, self.lanes)
            values = [
                start.at(i * self.lanes).pointing_to(wide).load(element.bits // 8).value
                for i in range(chunks)
            ]
        else:
            pointers = (
                b(each).pointing_to(vector(element, chunks)) for each in self.separate(pointer)
            )
            loaded = Separate(tuple(each.load(*old.operands[2:3]).value for each in pointers))
            values = [*self.packed(loaded, count)] if chunks > 1 else [self.varying(loaded).value]
        if not _word(type):
            return Packed(tuple(values)) if count > 1 else Varying(values[0])
        fields = (b(values[0]).unsigned >> type.bits * index for index in range(count))
        return Split(tuple(Varying(field.to(type.scalar).value) for field in fields))

    def _store(self, old: Instruction, pointer: Form, stored: Form, *_: Any) -> Form | None:
        b, type = self.b, old.operands[1].type
        if not isinstance(pointer, Run) or not type.bits or type.lanes not in (1, 2, 4):
            return None
        if (word := _word(type)) and not isinstance(stored, Packed):
            fields = (
                self.varying(c).unsigned.to(word) for c in self._components(old.operands[1], stored)
            )
            chunks = [reduce(or_, (field << type.bits * i for i, field in enumerate(fields))).value]
        else:
            chunks = (
                [*self.packed(stored, type.lanes)]
                if type.lanes > 1
                else [self.varying(stored).value]
            )
        for index, chunk in enumerate(chunks):
            target = b(pointer.first).pointing_to(chunk.type.scalar).at(index * self.lanes)
            target.pointing_to(chunk.type).store(chunk, chunk.type.bits // 8)
        return Uniform(Undef(old.type))


def _word(type: Type) -> Type | None:
    """The one integer that holds a small vector. Shifts take it apart faster than shuffles."""
    is_small = isinstance(type.scalar, Int) and type.lanes > 1 and type.bits * type.lanes <= 32
    return Int(type.bits * type.lanes) if is_small else None


_RULES: dict[str, Callable[..., Form | None]] = {
    "CompositeExtract": Operations._extract,
    "CompositeInsert": Operations._insert,
    "CompositeConstruct": Operations._construct,
    "VectorShuffle": Operations._shuffle,
    "VectorTimesScalar": Operations._scale,
    "Dot": Operations._reduce,
    "Any": Operations._reduce,
    "All": Operations._reduce,
    "PtrAccessChain": Operations._address,
    "InBoundsPtrAccessChain": Operations._address,
    "Load": Operations._load,
    "Store": Operations._store,
}
