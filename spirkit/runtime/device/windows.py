"""What OpenCL's loader needs on Windows, where it heeds no variable in an elevated process."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

assert sys.platform == "win32"
import winreg  # noqa: E402

_KEY = r"SOFTWARE\Khronos\OpenCL"


def offer_libraries(folder: Path) -> None:
    """Intel's runtime finds its parts on the PATH. PyOpenCL needs its loader if Windows has none."""
    if str(folder) not in os.environ.get("PATH", "").split(os.pathsep):
        os.environ["PATH"] = os.environ.get("PATH", "") + os.pathsep + str(folder)
    os.add_dll_directory(str(folder))


def has_a_driver() -> bool:
    """Only the loader knows those of the display adapters."""
    count = ctypes.c_uint32()
    with suppress(OSError):
        ctypes.CDLL("OpenCL").clGetPlatformIDs(0, None, ctypes.byref(count))
    return bool(count.value)


def why_passed_over(kind: str, library: Path) -> str | None:
    """`kind` is `Vendors` or `Layers`."""
    if not ctypes.windll.shell32.IsUserAnAdmin():
        return None
    with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, rf"{_KEY}\{kind}") as key:
        winreg.QueryValueEx(key, str(library))
        return None
    return (
        "an administrator's programs get only the libraries in the registry. Use a shell that is "
        rf'not elevated, or run: reg add HKLM\{_KEY}\{kind} /v "{library}" /t REG_DWORD /d 0'
    )
