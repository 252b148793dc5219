"""Where LLVM IR passes on a pointer or an `i32`, either of which may stand for an opaque value.

The patterns expect IR as LLVM prints it, with all values named.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from spirkit.frontends.llvm.lines import NAME, SYMBOL, listed
from spirkit.ir.mangling import demangle

Node = tuple[str, str | int]
"""A function's symbol, then the name of a value, the index of a parameter, or `RESULT`."""
RESULT = -1
SAMPLER_INITIALIZER = "@__translate_sampler_initializer"

_CARRIER = r"(?:i32|ptr(?: addrspace\(\d+\))?)(?![\w*])"
_TYPE = rf"(?P<type>{_CARRIER})"
_RETURNED = rf"(?:(?P<type>(?:(?:noundef|nonnull|noalias|signext|zeroext) )*{_CARRIER}) )?"
_OPERAND = re.compile(rf"(?P<type>{_CARRIER}.*?)(?: (?P<value>{NAME}|{SYMBOL}|-?\w+))?")
_LINE = re.compile(rf"^(?:  (?:(?P<result>{NAME}) = )?|(?=define |declare ))(?P<rest>\w.*)", re.M)


class Place(NamedTuple):
    """A type in the text, and the value that goes with it, if any."""

    type: slice
    value: slice | None
    function: str
    node: Node
    depth: int
    """0 if the place holds the node's value, and 1 if it holds what the node points to."""


class BuiltinCall(NamedTuple):
    symbol: slice
    callee: str
    """What stands for the function in nodes. Each call has its own, so no type spreads to another."""
    argument_count: int


class Flow:
    def __init__(self, text: str) -> None:
        self.text = text
        self.places: list[Place] = []
        self.links: dict[Node, list[tuple[Node, int]]] = defaultdict(list)
        """For each node, those that have its type, with how many more pointers lead to it there."""
        self.builtin_calls: list[BuiltinCall] = []
        self.computed: dict[Node, slice] = {}
        """The instructions that make an `i32` in place of passing one on."""
        self.starts: dict[str, int] = {}
        """Where each function's first instruction is."""
        self._function = self._result = ""
        self._variables: set[Node] = set()
        self._operands: list[tuple[Node, Node, int]] = []
        for line in _LINE.finditer(text):
            self._read(line)
        for node, value, depth in self._operands:
            if value not in self.computed:
                self._link(node, value, depth)

    def _read(self, line: re.Match[str]) -> None:
        self._result = line["result"] or ""
        if line[0].startswith(" "):
            self.starts.setdefault(self._function, line.start())
        for pattern, read in _READERS.items():
            if (match := pattern.match(self.text, *line.span("rest"))) and read(self, match):
                return
        if self._result:
            self.computed[self._own] = slice(*line.span())

    @property
    def _own(self) -> Node:
        return self._function, self._result

    def _link(self, pointer: Node, other: Node, depth: int) -> None:
        self.links[pointer].append((other, -depth))
        self.links[other].append((pointer, depth))

    def _place(self, type: slice, value: slice | None, node: Node, depth: int = 0) -> None:
        self.places.append(Place(type, value, self._function, node, depth))
        if value and self.text[value].startswith("%"):
            operand = self._function, self.text[value]
            if self.text.startswith("ptr", type.start):
                self._link(node, operand, depth)
            else:
                self._operands.append((node, operand, depth))

    def _operand(self, item: slice, node: Node, depth: int = 0, has_value: bool = True) -> None:
        if match := _OPERAND.fullmatch(self.text, item.start, item.stop):
            if has_value and match["value"]:
                self._place(_span(match, "type"), _span(match, "value"), node, depth)
            else:
                self._place(item, None, node, depth)

    def _signature(self, match: re.Match[str], callee: str, has_values: bool = True) -> int:
        items = listed(self.text, match.end())
        for index, item in enumerate(items):
            self._operand(item, (callee, index), has_value=has_values)
        if match["type"]:
            self._place(_span(match, "type"), None, (callee, RESULT))
        return len(items)

    def _head(self, match: re.Match[str]) -> bool:
        self._function = match["symbol"]
        self._signature(match, self._function, has_values=match[0].startswith("define"))
        return True

    def _call(self, match: re.Match[str]) -> bool:
        symbol = match["symbol"]
        if symbol.startswith("@llvm."):
            return False
        is_builtin = symbol == SAMPLER_INITIALIZER or demangle(symbol[1:]) is not None
        callee = f"{symbol} at {match.start()}" if is_builtin else symbol
        count = self._signature(match, callee)
        if is_builtin:
            self.builtin_calls.append(BuiltinCall(_span(match, "symbol"), callee, count))
        if match["type"] and self._result:
            self._link(self._own, (callee, RESULT), 0)
        return not is_builtin

    def _phi(self, match: re.Match[str]) -> bool:
        for pair in listed(self.text, match.end()):
            if self.text[pair].startswith("[ "):
                self._place(_span(match, "type"), listed(self.text, pair.start + 2)[0], self._own)
        return True

    def _choice(self, match: re.Match[str]) -> bool:
        for item in listed(self.text, match.end()):
            self._operand(item, self._own)
        return True

    def _return(self, match: re.Match[str]) -> bool:
        self._operand(listed(self.text, match.end())[0], (self._function, RESULT))
        return True

    def _variable(self, match: re.Match[str]) -> bool:
        self._variables.add(self._own)
        self._place(_span(match, "type"), None, self._own, 1)
        return True

    def _address(self, match: re.Match[str]) -> bool:
        if match["type"]:
            self._place(_span(match, "type"), None, self._own, 1)
        self._link(self._own, (self._function, match["pointer"]), 0)
        return True

    def _is_followed(self, access: re.Match[str]) -> bool:
        """An `i32` sampler is only ever in a variable of its own. Other memory holds numbers."""
        return access["type"] != "i32" or (self._function, access["pointer"]) in self._variables

    def _load(self, match: re.Match[str]) -> bool:
        if not self._is_followed(match):
            return False
        self._place(_span(match, "type"), None, self._own)
        self._link((self._function, match["pointer"]), self._own, 1)
        return True

    def _store(self, match: re.Match[str]) -> bool:
        if self._is_followed(match):
            pointer = self._function, match["pointer"]
            self._place(_span(match, "type"), _span(match, "value"), pointer, 1)
        return True


def _span(match: re.Match[str], group: str) -> slice:
    return slice(*match.span(group))


_POINTER = rf"{_CARRIER} (?P<pointer>{NAME})"
_CALLED = rf"[^@]*?{_RETURNED}(?P<symbol>{SYMBOL})\("
_ELEMENT = rf"(?:\[\d+ x )*{_TYPE}\]*"
_READERS: dict[re.Pattern[str], Callable[[Flow, re.Match[str]], bool]] = {
    re.compile(rf"(?:define|declare) {_CALLED}"): Flow._head,
    re.compile(rf"(?:\w*tail )?call {_CALLED}"): Flow._call,
    re.compile(rf"phi {_TYPE} "): Flow._phi,
    re.compile(rf"(?:select i1 [^,]+,|freeze) (?={_CARRIER})"): Flow._choice,
    re.compile(rf"ret (?={_CARRIER})"): Flow._return,
    re.compile(rf"alloca {_ELEMENT}"): Flow._variable,
    re.compile(
        rf"(?:getelementptr (?:\w+ )*?(?:{_ELEMENT}|i8),|bitcast|addrspacecast) {_POINTER}"
    ): Flow._address,
    re.compile(rf"load (?:volatile )?{_TYPE}, {_POINTER}"): Flow._load,
    re.compile(rf"store (?:volatile )?{_TYPE} (?P<value>[^,]+), {_POINTER}"): Flow._store,
}
"""Each reader says whether the instruction only passes its values on."""
