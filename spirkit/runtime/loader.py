"""What the OpenCL loader and the drivers read from the environment, set before the first call."""

import os
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

POCL_REMAT = "POCL_PREGION_VALUE_REMAT"
_INTEL = "libintelocl.so"


def prepare_environment() -> None:
    _add_pip_runtime()
    # Otherwise PoCL 7.1 repeats a load after a barrier, where the memory may have changed.
    os.environ.setdefault(POCL_REMAT, "0")


def _add_pip_runtime() -> None:
    """Intel's wheel registers a path that does not exist, so name the library itself."""
    listed = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    if any(Path(name).name == _INTEL for name in listed) or any(map(_is_intels, _registered())):
        return
    for prefix in (sys.prefix, site.getuserbase()):
        library = Path(prefix, "lib", _INTEL)
        if library.exists():
            os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join([*listed, str(library)])
            return


def _registered() -> Iterator[str]:
    """The libraries that the loader finds by itself."""
    folder = Path(os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")
    for entry in folder.glob("*.icd"):
        with suppress(OSError):
            yield os.fsdecode(entry.read_bytes()).strip()


def _is_intels(library: str) -> bool:
    """An entry that is left over from an old installation does not count."""
    path = Path(library)
    search = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    return path.name.startswith(_INTEL) and any(Path(each, path).exists() for each in search)
