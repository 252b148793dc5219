"""How large a module may be. Each limit is far above what compilers emit."""

MODULE_BYTES = 64 << 20
ID_BOUND = 4_194_303
"""The specification's own universal limit."""
NESTING = 100
"""Of types, and of constants."""
INLINED_INSTRUCTIONS = 1_000_000
"""Of one kernel once its helpers are inlined, which can grow it exponentially."""
