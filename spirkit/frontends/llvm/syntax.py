"""Brings the text of old LLVM IR into the syntax that LLVM parses now. SPIR's is that of 3.2 or 3.4.

LLVM upgrades old bitcode by itself. Lines keep their numbers, for the parser's messages.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from spirkit.frontends.llvm.lines import NAME, listed

TYPE_NOTE = '"spirkit.type"'
"""The attribute of a parameter that keeps the name of its opaque type, which the parser drops."""

_Rules = dict[str, str | Callable[[re.Match[str]], str]]
_POINTER = r"(?: ?addrspace\(\d+\))? ?\*"
_STARS = re.compile(rf"(?:{_POINTER})*")


def in_present_syntax(text: str) -> str:
    return _apply(_OLD_SYNTAX, without_debug_information(text))


def without_debug_information(text: str) -> str:
    """Debug information changes with every release, and the back end makes nothing of it."""
    return _apply(_DEBUG_INFORMATION, text)


def _apply(rules: _Rules, text: str) -> str:
    for pattern, replacement in rules.items():
        outside_strings = rf'{pattern}|(?P<kept>"[^"\n]*"|;.*)'

        def replace(match: re.Match[str], new: str | Callable[..., str] = replacement) -> str:
            return match["kept"] or (new(match) if callable(new) else match.expand(new))

        text = re.sub(outside_strings, replace, text, flags=re.M)
    return text


def _with_pointee(head: re.Match[str]) -> str:
    """Before LLVM 3.7, the first operand is the pointer, and only its type tells the pointee."""
    text, start = head.string, head.end()
    if text.startswith(("[", "{", "<"), start):
        members = listed(text, start + 1)
        end = members[-1].stop + 1 if members else start + 2
    else:
        end = word.end() if (word := re.compile(rf"{NAME}|\w*").match(text, start)) else start
    stars = _STARS.match(text, end)
    if not stars or not stars[0] or text.startswith(",", stars.end()):
        return head[0]
    return f"{head[0]}{re.sub(f'{_POINTER}$', '', text[start : stars.end()])}, "


_DEBUG_INFORMATION: _Rules = {
    r"^[ \t]*(?:(?:tail )?call void @llvm\.dbg\.|#dbg_|!llvm\.dbg\.).*": "",
    r",? !(?:dbg|DIAssignID) !\d+": "",
    r"^(!\d+ = )(?:distinct )?!(?:DI|MD)\w+\(.*": r"\1!{}",
}
_OLD_SYNTAX: _Rules = {
    r"(?<![-\w$.%@])(?:load (?:atomic )?(?:volatile )?|getelementptr (?:inbounds )?\(?)": _with_pointee,
    r"^!\d+ = metadata .*": lambda node: _apply({r"\bmetadata ": ""}, node[0]),
    r", !tbaa !\d+": "",  # The verifier is stricter with these hints than it was.
    r"(\.\.\.\))\*(?= @)": r"\1",
    rf"(({NAME}){_POINTER}(?: \w+)*? (?:byval|sret))\b(?!\()": r"\1(\2)",
    r"^define .*": lambda head: re.sub(
        rf"%opencl\.(\w+)[.\d]*{_POINTER}(?= [^@()]*[,)]|[,)])", rf'\g<0> {TYPE_NOTE}="\1"', head[0]
    ),
}
