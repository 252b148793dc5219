"""The types that a shader declares for what become its kernel's arguments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from spirkit.codec.listing import Listing
from spirkit.ir.types import Float, Int


def shader_types(listing: Listing) -> dict[str, str]:
    """By name, those of numbers in blocks, and of blocks that are one array of numbers."""
    found = set(_named_types(listing))
    counts = Counter(name for name, _ in found)
    return {name: type for name, type in found if type and counts[name] == 1}


def _named_types(listing: Listing) -> Iterator[tuple[str, str | None]]:
    by_id = {record.id: record for record in listing.records if record.id}

    def spelling(id: int) -> str | None:
        record = by_id[id]
        match record.entry.name, record.operands:
            case "TypeInt", [width, is_signed]:
                return f"{'' if is_signed else 'u'}{Int(width)}"
            case "TypeFloat", [width]:
                return str(Float(width))
            case "TypeVector", [lane, count] if scalar := spelling(lane):
                return f"{scalar}{count}"
            case "TypeRuntimeArray", [element] if number := spelling(element):
                return f"{number}*"
            case "TypeStruct", [member] if by_id[member].entry.name == "TypeRuntimeArray":
                return spelling(member)
            case "Variable", _ if (
                by_id[pointee := by_id[record.type].operands[1]].entry.name == "TypeStruct"
            ):
                return spelling(pointee)
        return None

    for record in listing.records:
        match record.entry.name, record.operands:
            case "Name", [id, name] if id in by_id and (type := spelling(id)):
                yield name, type
            case "MemberName", [id, index, name] if id in by_id:
                for member in by_id[id].operands[index : index + 1]:
                    yield name, spelling(member) if member in by_id else None
