"""What pip installs beside the packages."""

import os
import site
import sys
from pathlib import Path

_FOLDER = "Library/bin" if sys.platform == "win32" else "lib"


def pip_library(name: str) -> Path | None:
    libraries = (Path(prefix, _FOLDER, name) for prefix in (sys.prefix, site.getuserbase()))
    return next(filter(os.path.exists, libraries), None)
