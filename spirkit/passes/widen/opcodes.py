"""The vectoriser's own opcodes, which only its copies of a kernel have. None reaches a unit."""

LANE = "Lane"
"""The number of the lane, as a `size_t`."""
ANY_LANE = "AnyLane"
"""Whether its second operand holds in any lane of its first, a mask that is never empty."""
UNDER_MASK = "UnderMask"
"""Ties an instruction to its mask, for as long as passes may replace the mask."""
