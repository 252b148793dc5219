"""Code in colour, alone or side by side."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, ClassVar, NamedTuple

from pygments.lexer import Lexer, RegexLexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Literal, Name, Text

from spirkit.display.markup import Markup, table, tag

_MOST_LINES = 1000
"""A browser slows down on a longer listing."""
_CLASSES: dict[Any, str] = {
    Keyword: "keyword",
    Name.Variable: "name",
    Literal: "literal",
    Comment: "comment",
}


class _AssemblyLexer(RegexLexer):
    tokens: ClassVar = {
        "root": [
            (r";.*", Comment),
            (r'"(\\.|[^"\\])*"|-?\d[\w.+-]*', Literal),
            (r"%\S+", Name.Variable),
            (r"Op[A-Z]\w*", Keyword),
            (r"\w+|\s+|.", Text),
        ]
    }


ASSEMBLY, OPENCL_C = _AssemblyLexer(ensurenl=False), get_lexer_by_name("c", ensurenl=False)


class Code(NamedTuple):
    lines: list[str]
    lexer: Lexer


def _coloured(text: str, lexer: Lexer) -> Iterator[object]:
    for token, part in lexer.get_tokens(text):
        kind = next((name for family, name in _CLASSES.items() if token in family), None)
        yield tag("span", part, class_=kind) if kind else part


def _shown(code: Code) -> list[str]:
    left_out = len(code.lines) - _MOST_LINES
    if left_out <= 0:
        return code.lines
    return [*code.lines[:_MOST_LINES], f"... and {left_out:,} more lines"]


def listing(code: Code) -> Markup:
    return tag("div", tag("pre", *_coloured("\n".join(_shown(code)), code.lexer)), class_="scroll")


def side_by_side(before: Code, after: Code, titles: tuple[str, str]) -> Markup:
    """Lines that differ are marked. Ids are numbered anew in each module, so they do not count."""
    left, right = _shown(before), _shown(after)
    was, now = ([re.sub(r"%\d+", "%", line) for line in side] for side in (left, right))
    rows: list[tuple[str, str]] = []
    for change, *ends in SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
        gone, new = ("", "") if change == "equal" else ("gone", "new")
        olds = [_line(line, before.lexer, gone) for line in left[ends[0] : ends[1]]]
        news = [_line(line, after.lexer, new) for line in right[ends[2] : ends[3]]]
        rows += zip_longest(olds, news, fillvalue="") if not gone else [(_run(olds), _run(news))]
    return tag("div", table(titles, rows, "sides"), class_="scroll")


def _line(text: str, lexer: Lexer, kind: str) -> Markup:
    return tag("div", *_coloured(text, lexer), class_=kind)


def _run(lines: list[Markup]) -> Markup:
    return Markup("".join(lines))
