"""What earlier instructions say about how a later one's operands are read and written."""

from __future__ import annotations

from spirkit.codec.listing import Record
from spirkit.codec.literals import NumberType
from spirkit.errors import ReadError
from spirkit.grammar import EXTENDED, Table


class Definitions(dict[int, Record]):
    """The instructions met so far, by result id."""

    def number_type(self, type: int, first_operand: object) -> NumberType:
        """Of a constant with this result type, or else of a switch on this operand."""
        selector = self.get(first_operand) if isinstance(first_operand, int) else None
        record = self.get(type or (selector.type if selector else 0))
        if record is None or record.entry.name not in ("TypeInt", "TypeFloat"):
            raise ReadError("a literal number needs an integer or float type, defined before it")
        is_float = record.entry.name == "TypeFloat"
        return NumberType(record.operands[0], is_float, not is_float and record.operands[1] == 1)

    def extended_set(self, id: int) -> Table | None:
        """None for a set whose grammar is not known; its operands are taken as ids."""
        record = self.get(id)
        if record is None or record.entry.name != "ExtInstImport":
            raise ReadError("the operand Set is not an instruction set that was imported before")
        return EXTENDED.get(record.operands[0])
