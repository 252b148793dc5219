"""How a kernel notes what it finds, and what the host needs to word that.

A report is a buffer with a record of `SLOTS` numbers of 64 bits for each place: how often it has
failed, the three ids of the first work-item that did, and the values that this one noted.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.types import ADDRESS_SPACES, Type, i32, i64, pointer, void
from spirkit.ir.unit import storage_of
from spirkit.ir.values import Constant, Instruction, Parameter, Value, defined_by, null
from spirkit.ir.work_items import DEVICE, RELAXED

FIRST_VALUE, SLOTS = 4, 11
_GIVEN_UP = "a loop went on and on after a mistake, so its work-item was ended"


class Place(NamedTuple):
    origin: int | None
    wording: str
    """`{0}` is the first noted value, `{0:name}` the name with that number, and `{0:place}` a line."""
    is_mistake: bool = True
    """If not, it is a remark on the checks themselves."""


class Checks(NamedTuple):
    places: tuple[Place, ...] = ()
    names: tuple[str, ...] = ()
    remarks: tuple[tuple[int | None, str], ...] = ()
    """What is never checked, each with its origin."""
    bounded: tuple[int, ...] = ()
    """The arguments whose sizes follow the report, if there is one, as parameters."""
    has_shadow: bool = False
    """Whether the last two parameters are all the local memory that is left, and its size."""

    @property
    def report_bytes(self) -> int:
        return len(self.places) * SLOTS * 8


class Findings:
    def __init__(self, b: Builder) -> None:
        """The builder stands at the kernel's start."""
        self.entry = b.unit.kernel
        self._places: dict[Place, int] = {}
        self._names: dict[str, int] = {}
        self._remarks: dict[str, int | None] = {}
        self.report = self.parameter(pointer(i64), "report")
        self.has_failed = b.variable(i32, 0).value
        """Whether the work-item has left out an access."""
        self.stand_ins: set[Value] = set()
        """The results of the accesses that may fail."""
        self.given_up = self.place(None, _GIVEN_UP, is_mistake=False)

    def parameter(self, type: Type, name: str) -> Parameter:
        self.entry.function.parameters.append(Parameter(type, name))
        self.entry.hidden += 1
        return self.entry.function.parameters[-1]

    def place(self, origin: int | None, wording: str, is_mistake: bool = True) -> int:
        return self._places.setdefault(Place(origin, wording, is_mistake), len(self._places))

    def name_of(self, root: Value) -> int:
        """The number of what the user calls an argument or a variable."""
        parameters = self.entry.function.parameters
        # clang puts the function's name before that of a local variable.
        own = getattr(root, "name", "").rpartition(".")[2]
        if isinstance(root, Constant):
            name = "a null pointer"
        elif own.isidentifier():
            name = repr(own)
        elif root in parameters:
            name = f"argument {parameters.index(root)}"
        else:
            name = f"a {ADDRESS_SPACES.get(str(storage_of(root.type)))} variable"
        return self._names.setdefault(name, len(self._names))

    def remark(self, origin: int | None, text: str) -> None:
        self._remarks.setdefault(text, origin)

    def note(self, b: Builder, place: int | Expr, *values: int | Expr) -> None:
        note_in(b(self.report), place, *values)

    def has_given_up(self, b: Builder) -> Expr:
        return b(self.report).at(self.given_up * SLOTS).pointing_to(i32).load() != 0

    def any_has_failed(self, b: Builder) -> Expr:
        """A pointer to the word that says so of the whole launch. It lies where no value is noted."""
        return b(self.report).at(self.given_up * SLOTS + FIRST_VALUE).pointing_to(i32)

    def guarded(
        self, b: Builder, old: Instruction, is_fine: Expr, note: Callable[[], None]
    ) -> Expr:
        """The instruction where it is fine. Elsewhere it does nothing, and gives zeros."""

        def again() -> Expr:
            pairs = (defined_by(each, "SampledImage") for each in old.operands)
            own = {each: b.place(each.copy(each.operands)) for each in pairs if each}
            return b(b.place(old.copy(own.get(each, each) for each in old.operands)))

        def instead() -> Expr:
            note()
            b(self.has_failed).store(1)
            self.any_has_failed(b).store(1)
            return b.undef(void) if old.type is void else b(null(old.type))

        result = b.either(is_fine, again, instead)
        self.stand_ins.add(result.value)
        return result

    def checks(self, bounded: Sequence[int], has_shadow: bool) -> Checks:
        remarks = tuple((origin, text) for text, origin in self._remarks.items())
        return Checks((*self._places,), (*self._names,), remarks, (*bounded,), has_shadow)


def note_in(report: Expr, place: int | Expr, *values: int | Expr) -> None:
    b = report.builder
    assert FIRST_VALUE + len(values) <= SLOTS
    numbers = (each.to(i64) if isinstance(each, Expr) else b.constant(i64, each) for each in values)
    b.outline("note", "note", _note, report, b.coerce(place, i32), *numbers, specialises=False)


def _note(b: Builder, report: Expr, place: Expr, *values: Expr) -> Expr:
    record, scope = report.at(place * SLOTS), (b.constant(i32, n) for n in (DEVICE, RELAXED))
    with b.if_(b.op("AtomicIIncrement", i32, record.pointing_to(i32), *scope) == 0):
        ids = b.builtin("GlobalInvocationId").unsigned
        for slot, value in enumerate([*ids, *values], 1):
            record[slot] = value.to(i64)
    return b.undef(void)
