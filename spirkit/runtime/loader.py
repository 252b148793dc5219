"""What the OpenCL loader and the drivers read from the environment, set before the first call."""

import os
import site
import sys
from pathlib import Path

POCL_REMAT = "POCL_PREGION_VALUE_REMAT"


def prepare_environment() -> None:
    _add_pip_runtime()
    # Otherwise PoCL 7.1 repeats a load after a barrier, where the memory may have changed.
    os.environ.setdefault(POCL_REMAT, "0")


def _add_pip_runtime() -> None:
    """Intel's wheel registers a path that does not exist, so name the library itself."""
    listed = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    for prefix in (sys.prefix, site.getuserbase()):
        library = Path(prefix, "lib", "libintelocl.so")
        if library.exists() and not any(Path(name).name == library.name for name in listed):
            os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join([*listed, str(library)])
            return
