"""The cells of the IPython shell that this process is, if it is one."""

from __future__ import annotations

import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple

TIMED = "<timed exec>"
"""The file name of code under `%%time`. Nothing keeps its text."""
_BLANK = re.compile(r"(?:[^\S\n]*\n)*")
_ABOVE_THE_CODE = re.compile(rf"{_BLANK.pattern}(?:[^\S\n]*%%time\b.*\n{_BLANK.pattern})?")


class Cell(NamedTuple):
    name: str
    code: str
    """As Python got it."""
    skipped: int
    """How many lines on top of it the shell took away."""


def running_shell() -> Any:
    ipython = sys.modules.get("IPython")
    return ipython and ipython.get_ipython()


def _running_cell() -> str:
    """As it was typed."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    runs = (frame for frame in frames if frame.f_code.co_name == "run_cell_async")
    return next((str(frame.f_locals.get("raw_cell", "")) for frame in runs), "")


def blank_lines_on_top() -> int:
    """Of the running cell. A magic is not told of them."""
    return len(_top(_BLANK, _running_cell()).splitlines())


def cells_behind(file: str) -> Iterator[Cell]:
    """Those that code with this file name may have come from, the latest first."""
    shell = running_shell()
    if not shell or not (file == TIMED or shell.compile.format_code_name(file)):
        return
    typed, running = dict(enumerate(shell.history_manager.input_hist_raw)), _running_cell()
    if typed[len(typed) - 1] != running.rstrip("\n"):
        typed[len(typed)] = running  # It is kept out of the history.
    for number, text in reversed(typed.items()):
        top = _top(_ABOVE_THE_CODE, text)
        if ("%%time" in top) == (file == TIMED):
            code = shell.transform_cell(text.removeprefix(top))
            yield Cell(f"Cell In[{number}]", code, top.count("\n"))


def cell_defining(file: str, qualified_name: str) -> Cell | None:
    """The one with this function or class. Under `%%time`, only the name tells which that is."""
    text = "".join(linecache.getlines(file)).rstrip()
    names = {each for each in qualified_name.split(".") if each.isidentifier()}
    for cell in cells_behind(file):
        defined = re.findall(r"\b(?:def|class)\s+(\w+)", cell.code)
        if cell.code.rstrip() == text if text else names.issubset(defined):
            return cell
    return None


def _top(pattern: re.Pattern[str], text: str) -> str:
    return str(pattern.findall(text)[0])
