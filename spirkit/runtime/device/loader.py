"""What the OpenCL loader and the drivers read from the environment, set before the first call."""

import os
import sys
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path

from spirkit.base.installed import pip_library
from spirkit.base.variables import POCL_REMAT

_INTEL = "intelocl64.dll" if sys.platform == "win32" else "libintelocl.so"
_FILENAMES = "OCL_ICD_FILENAMES"
_SYSTEM_FOLDER = Path("/etc/OpenCL/vendors")
_ADDED = "SPIRKIT_ADDED_DRIVER"
"""Child processes inherit the driver, and have to know that the user did not name it."""


def prepare_environment() -> None:
    _add_pip_runtime()
    if sys.platform == "win32" and (library := pip_runtime()):
        from spirkit.runtime.device import windows

        windows.offer_libraries(library.parent)
    # Otherwise PoCL 7.1 repeats a load after a barrier, where the memory may have changed.
    os.environ.setdefault(POCL_REMAT, "0")


def pip_runtime() -> Path | None:
    """Intel's wheel registers a path that does not exist, so its library has to be named."""
    return pip_library(_INTEL)


def _add_pip_runtime() -> None:
    listed = named_drivers(os.environ)
    if any(Path(name).name == _INTEL for name in listed):
        return
    if (library := pip_runtime()) and not any(map(_is_intels, registered_drivers(os.environ))):
        os.environ[_ADDED] = str(library)
        os.environ[_FILENAMES] = os.pathsep.join([*listed, str(library)])


def withdraw_pip_runtime(environment: MutableMapping[str, str]) -> None:
    """The layer's hosts keep the platforms that they have without it."""
    added = environment.pop(_ADDED, None)
    if kept := [name for name in named_drivers(environment) if name != added]:
        environment[_FILENAMES] = os.pathsep.join(kept)
    else:
        environment.pop(_FILENAMES, None)


def named_drivers(environment: Mapping[str, str]) -> list[str]:
    return [name for name in environment.get(_FILENAMES, "").split(os.pathsep) if name]


def registered_drivers(environment: Mapping[str, str]) -> Iterator[str]:
    """The libraries that the loader finds by itself."""
    place = Path(environment.get("OCL_ICD_VENDORS") or _SYSTEM_FOLDER)
    if place.suffix == ".icd":
        entries = [_SYSTEM_FOLDER / place]
    elif os.path.isdir(place):
        entries = [*place.glob("*.icd")]
    else:
        yield str(place)
        return
    for entry in entries:
        with suppress(OSError):
            yield os.fsdecode(entry.read_bytes()).strip()


def _is_intels(library: str) -> bool:
    """An entry that is left over from an old installation does not count."""
    path = Path(library)
    search = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    return path.name.startswith(_INTEL) and any(os.path.exists(Path(each, path)) for each in search)
