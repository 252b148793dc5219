"""What pip installs beside the packages."""

import os
import site
import sys
from pathlib import Path


def pip_library(name: str) -> Path | None:
    libraries = (Path(prefix, "lib", name) for prefix in (sys.prefix, site.getuserbase()))
    return next(filter(os.path.exists, libraries), None)
