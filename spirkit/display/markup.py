"""HTML that follows JupyterLab's theme. Whatever is not `Markup` is text, and is escaped."""

from __future__ import annotations

import base64
import html
from collections.abc import Iterable
from pathlib import Path

_STYLE = Path(__file__).with_name("style.css").read_text("utf-8")


class Markup(str):
    pass


def _escaped(thing: object) -> str:
    if isinstance(thing, Markup):
        return thing
    # A name in a module need not be UTF-8, and JupyterLab takes dollars for the start of TeX.
    return html.escape(str(thing).encode(errors="replace").decode()).replace("$", "<span>$</span>")


def tag(name: str, *children: object, **attributes: str) -> Markup:
    """`class_` is the attribute `class`."""
    listed = "".join(f' {key.rstrip("_")}="{html.escape(v)}"' for key, v in attributes.items())
    return Markup(f"<{name}{listed}>{''.join(map(_escaped, children))}</{name}>")


def table(headings: Iterable[object], rows: Iterable[Iterable[object]], kind: str = "") -> Markup:
    head = tag("thead", tag("tr", *(tag("th", heading) for heading in headings)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("table", head, body, class_=kind)


def picture(png: bytes, description: str) -> Markup:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return Markup(tag("img", src=source, alt=description).removesuffix("</img>"))


def document(*children: object) -> str:
    return str(tag("div", tag("style", Markup(_STYLE)), *children, class_="spirkit"))
