"""What the vectoriser's copies of a kernel have besides SPIR-V. None of it reaches a unit."""

LANE = "Lane"
"""The number of the lane, as a `size_t`."""
ANY_LANE = "AnyLane"
"""Whether its second operand holds in any lane of its first, a mask that is never empty."""
UNDER_MASK = "UnderMask"
"""Ties an instruction to its mask, for as long as passes may replace that."""
