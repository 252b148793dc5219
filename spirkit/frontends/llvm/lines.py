"""Rewrites LLVM IR line by line. The patterns expect it as LLVM prints it, with all values named."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count

NAME = r'%(?:"[^"]*"|[-\w$.]+)'
VALUE = rf"(?:{NAME}|-?\w+)"
FLAGS = r"(?: (?:nuw|nsw|nneg|exact|disjoint|samesign))*"
SYMBOL = r'@(?:"[^"]*"|[-\w$.]+)'
PLAIN_TYPE = r"<\d+ x \w+>|ptr(?: addrspace\(\d+\))?|void|half|float|double|i\d+"
DECLARATION = re.compile(rf"^declare .*?({SYMBOL})\(.*", re.M)
_PUNCTUATION = re.compile(r'"[^"]*"|[][(){}<>,\n]|\Z')
_numbers: Iterator[int] = count()


def listed(text: str, start: int) -> list[slice]:
    """Where the items lie that commas separate, from `start` to a closing bracket or the line's end."""
    items, depth = [], 0
    for mark in _PUNCTUATION.finditer(text, start):
        if mark[0] in ("(", "[", "{", "<"):
            depth += 1
        elif depth:
            if mark[0] in (")", "]", "}", ">"):
                depth -= 1
        elif not mark[0].startswith('"'):
            items.append(slice(start, mark.start()))
            start = mark.end() + 1 if text.startswith(" ", mark.end()) else mark.end()
            if mark[0] != ",":
                break
    return [item for item in items if item.stop > item.start]


def constant(type: str, number: object) -> str:
    """A number as a literal of a scalar or vector type."""
    if not (vector := re.fullmatch(r"<(\d+) x (\w+)>", type)):
        return str(number)
    return f"<{', '.join([f'{vector[2]} {number}'] * int(vector[1]))}>"


def declared(text: str) -> list[str]:
    """The symbols, without their `@`, of the functions that the IR declares and does not define."""
    return [symbol.removeprefix("@") for symbol in DECLARATION.findall(text)]


def declared_once(text: str) -> str:
    """Renaming may have given several declarations one name. The last one stays."""
    last = {match[1]: match.start() for match in DECLARATION.finditer(text)}
    return DECLARATION.sub(lambda line: line[0] if last[line[1]] == line.start() else "", text)


class Lines(list[str]):
    """The instructions that take the place of one."""

    def new(self, instruction: str) -> str:
        name = f"%spirkit.{next(_numbers)}"
        self.append(f"  {name} = {instruction}")
        return name

    def op(self, name: str, x: object, y: object, type: str = "i64") -> str:
        return self.new(f"{name} {type} {x}, {y}")

    def select(self, condition: str, x: object, y: object, type: str = "i64") -> str:
        return self.new(f"select i1 {condition}, {type} {x}, {type} {y}")

    def resize(self, value: str, bits: int, wanted: int, extension: str = "zext") -> str:
        cast = "trunc" if wanted < bits else extension
        return value if bits == wanted else self.new(f"{cast} i{bits} {value} to i{wanted}")


Rule = Callable[..., str]
"""A rule takes the lines and the pattern's groups, and returns the last instruction, without its name."""


def rewritten(text: str, rules: Mapping[str, Rule]) -> str:
    """Applies the rules in turn. A pattern is for all that lies between `=` and the metadata."""

    def replace(rule: Rule, match: re.Match[str]) -> str:
        lines, (head, *groups) = Lines(), match.groups()
        last = rule(lines, *groups)
        return "\n".join([*lines, f"{head}{last}"])

    for pattern, rule in rules.items():
        whole = rf"^(  {NAME} = ){pattern}(?: #\d+)?(?:, ![^\n]*)?$"
        text = re.sub(whole, partial(replace, rule), text, flags=re.M)
    return text
