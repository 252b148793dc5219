"""The ways by which code can reach a driver. `spirkit exec` reads this without the compiler."""

from __future__ import annotations

from spirkit.errors import ArgumentError

ROUTES = ("auto", "il", "source")


def check_route(route: str) -> None:
    if route not in ROUTES:
        raise ArgumentError(f"route is one of {', '.join(ROUTES)}, not {route!r}")
