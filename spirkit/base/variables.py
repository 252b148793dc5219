"""The environment variables that several parts read."""

import os

TUNE, SKIP = "SPIRKIT_TUNE", "SPIRKIT_SKIP"
POCL_REMAT, POCL_OPTIONS = "POCL_PREGION_VALUE_REMAT", "POCL_EXTRA_BUILD_FLAGS"
"""These two change the code that PoCL builds."""


def skipped_kernels() -> list[str]:
    """The names of those that the user wants left to the driver."""
    return os.environ.get(SKIP, "").replace(",", " ").split()
