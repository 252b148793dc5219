"""Modules and devices as HTML."""

from __future__ import annotations

from collections.abc import Sequence

import pyopencl as cl

from spirkit.display.highlighting import ASSEMBLY, Code, listing
from spirkit.display.markup import Markup, document, table, tag
from spirkit.errors import Error
from spirkit.module import Module
from spirkit.runtime.device.discovery import no_driver, summary


def module_html(module: Module) -> str:
    return document(_kernel_table(module), listing(Code(str(module).splitlines(), ASSEMBLY)))


def _kernel_table(module: Module) -> Markup:
    try:
        kernels = module.kernels.values()
    except Error as error:  # The assembly of a faulty module is still worth seeing.
        return tag("pre", error)
    rows = [(tag("b", k.name), ", ".join(map(str, k)), k.local_size or "any") for k in kernels]
    return table(("Kernel", "Arguments", "Local size"), rows)


def devices_html(devices: Sequence[cl.Device]) -> str:
    rows = [summary(device) for device in devices]
    return document(table(rows[0], (row.values() for row in rows)) if rows else str(no_driver()))
