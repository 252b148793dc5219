"""How large a module may be. Each limit is far above what compilers emit."""

from spirkit.errors import ReadError

MODULE_BYTES = 64 << 20
ID_BOUND = 4_194_303
"""The specification's own universal limit."""
NESTING = 100
"""Of types, and of constants."""
INLINED_INSTRUCTIONS = 1_000_000
"""Of one kernel once its helpers are inlined, which can grow it exponentially."""

PYTHON_STATEMENTS = 10_000
"""Of a Python kernel, with its helpers inlined and its loops over tuples unrolled."""
PYTHON_ITEMS = 16_384
"""Of a table, or of anything else that a Python kernel takes apart."""
PYTHON_ARRAY_BYTES = {"constant": 64 << 10, "local": 64 << 10, "private": 16 << 10}
"""The first is the least that OpenCL lets a device offer. CPU drivers keep the others on a stack."""


def check_size(size: int, what: str) -> None:
    if size > MODULE_BYTES:
        raise ReadError(f"{what} is larger than the limit of {MODULE_BYTES >> 20} MiB")
