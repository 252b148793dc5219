"""The types that a shader declares for what become its kernel's arguments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from spirkit.codec.listing import Listing
from spirkit.ir.types import Float, Int


def shader_types(listing: Listing) -> dict[str, str]:
    """By name, the types of numbers in blocks, and of blocks that are one array of numbers."""
    found = set(_named_types(listing))
    counts = Counter(name for name, _ in found)
    return {name: type for name, type in found if type and counts[name] == 1}


def _named_types(listing: Listing) -> Iterator[tuple[str, str | None]]:
    """Each type is built on those before it, so that no damaged declaration can stop it."""
    numbers: dict[int, str] = {}
    arrays: dict[int, str] = {}
    """Arrays of numbers, and the blocks, pointers and variables that stand for just one."""
    members: dict[int, list[int]] = {}
    for record in listing.records:
        match record.entry.name, record.operands:
            case "TypeInt", [width, is_signed]:
                numbers[record.id] = f"{'' if is_signed else 'u'}{Int(width)}"
            case "TypeFloat", [16 | 32 | 64 as width]:
                numbers[record.id] = str(Float(width))
            case "TypeVector", [lane, count] if lane in numbers:
                numbers[record.id] = f"{numbers[lane]}{count}"
            case "TypeRuntimeArray", [element] if element in numbers:
                arrays[record.id] = f"{numbers[element]}*"
            case ("TypeStruct", [inner]) | ("TypePointer", [_, inner]) if inner in arrays:
                arrays[record.id] = arrays[inner]
            case "Variable", _ if record.type in arrays:
                arrays[record.id] = arrays[record.type]
            case "TypeStruct", types:
                members[record.id] = types
    for record in listing.records:
        match record.entry.name, record.operands:
            case "Name", [id, name] if id in arrays:
                yield name, arrays[id]
            case "MemberName", [id, index, name] if index < len(members.get(id, ())):
                yield name, numbers.get(members[id][index])
