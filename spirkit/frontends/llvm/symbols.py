"""Renames the functions that LLVM IR declares, and gives imports their names back in the SPIR-V.

Both go by whole symbols, so a user's strings and names stay as they are, whatever they look like.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from spirkit.codec.listing import Listing, Record
from spirkit.frontends.llvm.lines import SYMBOL
from spirkit.grammar import ENUMS

_TOKEN = re.compile(rf'{SYMBOL}|"[^"]*"|;.*')
"""A symbol, or a string or a comment, in which nothing is a symbol. LLVM escapes every quote."""
_LINKAGE = ENUMS["Decoration"].to_number("LinkageAttributes")


def alias_for(symbol: str, text: str) -> str:
    """A name that the IR does not have, and that no writer takes for a built-in function's."""
    alias = f"spirkit{symbol}"
    while f"@{alias}" in text:
        alias += "_"
    return alias


def renamed(text: str, names: Mapping[str, str]) -> str:
    """The IR with new names for some symbols. `names` has both without their `@`."""
    tokens = {f"@{old}": f"@{new}" for old, new in names.items()}
    return _TOKEN.sub(lambda token: tokens.get(token[0], token[0]), text) if tokens else text


def with_imports_renamed(listing: Listing, names: Mapping[str, str]) -> Listing:
    """The listing with new names for the functions that are linked by these."""
    by_id = {}
    for record in listing.records:
        match record.entry.name, record.operands:
            case "Decorate", [id, kind, name, _] if kind == _LINKAGE and name in names:
                by_id[id] = names[name]

    def with_new_name(record: Record) -> Record:
        match record.entry.name, record.operands:
            case "Name", [id, _] if id in by_id:
                return record._replace(operands=[id, by_id[id]])
            case "Decorate", [id, kind, _, linkage] if kind == _LINKAGE and id in by_id:
                return record._replace(operands=[id, kind, by_id[id], linkage])
        return record

    return replace(listing, records=[*map(with_new_name, listing.records)])
