"""Text from users, on its way to a terminal."""

import io
from collections.abc import Iterable


def printable(text: str) -> str:
    """A name from a module could hold a terminal's control codes."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def table(headings: Iterable[str], rows: Iterable[Iterable[object]], width: int | None) -> str:
    """Without a width, it fits the terminal."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    made = Table(box=None, pad_edge=False)
    for heading in headings:
        made.add_column(heading, overflow="fold")
    for row in rows:
        made.add_row(*(Text(printable(str(cell))) for cell in row))
    text = io.StringIO()
    Console(file=text, width=width, force_jupyter=False, color_system=None).print(made)
    return text.getvalue()


def shortened(line: str) -> str:
    """A line of source, as a message quotes it."""
    plain = line.replace("\0", " ").strip()
    return plain if len(plain) <= 200 else f"{plain[:200]}…"
