"""The variables that turn the layer on. What a plain `spirkit exec` does not need is imported late."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from spirkit.base.variables import POCL_OPTIONS, POCL_REMAT, SKIP, TUNE
from spirkit.engine.routes import check_route
from spirkit.errors import ArgumentError, Error
from spirkit.runtime.device import loader

STRATEGY, ROUTE, REPORT = "SPIRKIT_STRATEGY", "SPIRKIT_ROUTE", "SPIRKIT_REPORT"
WITHOUT, JSON_REPORT = "SPIRKIT_WITHOUT", "SPIRKIT_REPORT_JSON"
CHECK, FINDINGS = "SPIRKIT_CHECK", "SPIRKIT_FINDINGS"
"""The second names a file, to which every process of the run adds a line for each mistake."""
AS_GPU = "SPIRKIT_AS_GPU"
_SHIM = "_shim.pyd" if sys.platform == "win32" else "_shim.abi3.so"

# The native library starts the compiler process by these tables.
COMPILER_ARGUMENTS = ("-P", "-m", "spirkit.layer.compiler")
WITHHELD = ("PYTHON", "LD_", "OPENCL_LAYERS=", REPORT, f"{TUNE}=", f"{FINDINGS}=", f"{AS_GPU}=")
"""How the host's variables start that are not passed on."""
RENAMED = {
    "SPIRKIT_PYTHON_PATH": "PYTHONPATH",
    "SPIRKIT_PYTHON_HOME": "PYTHONHOME",
    "SPIRKIT_PYTHON_LIBRARIES": "LD_LIBRARY_PATH",
}
"""The compiler process has the values that spirkit's own Python had."""
KEYED = (
    "SPIRKIT_",
    "PATH=",
    "CPATH=",
    "C_INCLUDE_PATH=",
    f"{POCL_REMAT}=",
    f"{POCL_OPTIONS}=",
)
"""How those start that an answer in the cache depends on."""


def shim_path() -> Path:
    path = Path(__file__).with_name(_SHIM)
    if sys.platform not in ("linux", "win32"):
        raise Error("the layer runs only on Linux and Windows")
    if not path.exists():
        raise Error(
            "the layer's library was not built when spirkit was installed. It needs a C++ compiler "
            "and a 64-bit system: install spirkit again with `pip install -v`, which shows the cause"
        )
    if os.pathsep in str(path):
        raise Error(f"the loader cannot open a layer with {os.pathsep!r} in its path: {path}")
    if sys.platform == "win32":
        from spirkit.runtime.device import windows

        if cause := windows.why_passed_over("Layers", path):
            raise Error(f"the layer would not be loaded, since {cause}")
    return path


class Wishes(NamedTuple):
    """The options of `spirkit exec`. A `route` sends every program through spirkit."""

    strategy: str = "auto"
    route: str | None = None
    without: Sequence[str] = ()
    report: bool = False
    json_report: Path | None = None
    tune: bool = False
    skip: Sequence[str] = ()
    check: bool = False
    as_gpu: bool = False


def variables(given: Mapping[str, str], wishes: Wishes) -> dict[str, str]:
    """Those to set in the `given` environment."""
    strategy, route, without, *_ = wishes
    shim = str(shim_path())
    if not isinstance(strategy, str):
        raise ArgumentError(f"the layer takes an installed strategy by its name, not {strategy!r}")
    if strategy != "auto":
        from spirkit.strategies import registry  # It takes as long as all the rest of `exec`.

        registry.find(strategy)
    if route is not None:
        check_route(route)
    if without:
        from spirkit.conversion.target import Target

        Target().without(without)
        route = route or "auto"
    # The loader puts the last one nearest to the host.
    others = given.get("OPENCL_LAYERS", "").split(os.pathsep)
    layers = os.pathsep.join(
        [*(each for each in others if each and Path(each).name != _SHIM), shim]
    )
    wanted = {
        "OPENCL_LAYERS": layers,
        "SPIRKIT_LAYERS": layers,
        "SPIRKIT_PYTHON": sys.executable,
        "SPIRKIT_PYTHON_PATH": os.pathsep.join(_python_path()),
        "SPIRKIT_PYTHON_HOME": given.get("PYTHONHOME", ""),
        "SPIRKIT_PYTHON_LIBRARIES": given.get("LD_LIBRARY_PATH", ""),
        STRATEGY: strategy,
        ROUTE: route or "",
        REPORT: "1" * wishes.report,
        JSON_REPORT: str(wishes.json_report.absolute()) if wishes.json_report else "",
        TUNE: "1" if wishes.tune else given.get(TUNE, ""),
        CHECK: "1" if wishes.check else given.get(CHECK, ""),
        AS_GPU: "1" if wishes.as_gpu else given.get(AS_GPU, ""),
        SKIP: " ".join([*given.get(SKIP, "").split(), *wishes.skip]),
        WITHOUT: " ".join(without),
        POCL_REMAT: given.get(POCL_REMAT, "0"),
    }
    runtime = loader.pip_runtime()
    return wanted | (_as_the_last_resort(runtime, given) if runtime else {})


def _as_the_last_resort(runtime: Path, given: Mapping[str, str]) -> dict[str, str]:
    """The variables that add pip's driver, if the loader finds no other."""
    if sys.platform == "win32":
        from spirkit.runtime.device import windows

        loader.withdraw_pip_runtime(os.environ)
        return {} if windows.has_a_driver() else {"OCL_ICD_FILENAMES": str(runtime)}
    return {} if _has_driver(given) else {"OCL_ICD_VENDORS": str(_registered(runtime))}


def _python_path() -> list[str]:
    """Python puts the working folder first, which would give each folder a cache of its own."""
    home, folders = Path(__file__).parents[2], [*map(Path, sys.path)]
    with suppress(OSError):
        folders = folders[folders[0].samefile(os.curdir) :]
    folders = [each for each in folders if each.is_absolute()]
    return [*map(str, folders if home in folders else [home, *folders])]


def without_pip_runtime() -> dict[str, str]:
    """The environment, but for the driver that importing spirkit added to it."""
    environment = dict(os.environ)
    loader.withdraw_pip_runtime(environment)
    return environment


def enable_layer(strategy: str = "auto", route: str | None = None, *, tune: bool = False) -> None:
    """Turn the layer on in this process and its children. Call it before any use of OpenCL."""
    wanted = variables(os.environ, Wishes(strategy, route, tune=tune))
    os.environ.update(wanted)
    from ctypes import CDLL, c_char_p

    from spirkit.runtime.device.discovery import devices, no_driver

    if not devices():
        raise no_driver()
    setting = CDLL(str(shim_path())).spirkit_setting
    setting.restype = c_char_p
    found = {name: setting(name.encode()) for name in (STRATEGY, ROUTE, WITHOUT, TUNE)}
    if None in found.values():
        raise Error(
            "OpenCL was used before enable_layer(), or its loader has no layers: restart Python "
            "and call it first"
        )
    if any(value != os.fsencode(wanted[name]) for name, value in found.items()):
        raise Error("the layer is already on with other settings: restart Python to change them")


def _has_driver(environment: Mapping[str, str]) -> bool:
    of_conda = {"OCL_ICD_VENDORS": f"{sys.prefix}/etc/OpenCL/vendors", **environment}
    found = [name for each in (environment, of_conda) for name in loader.registered_drivers(each)]
    return any(map(_is_installed, [*loader.named_drivers(environment), *found]))


def _is_installed(library: str) -> bool:
    """Only the linker knows every place for a name alone, but loading a driver takes long."""
    usual = ("", "/usr/lib64", f"/usr/lib/{os.uname().machine}-linux-gnu")
    if any(os.path.exists(Path(each, library)) for each in usual if library):
        return True
    from ctypes import CDLL

    with suppress(OSError):
        return bool(library and CDLL(library))
    return False


def _registered(runtime: Path) -> Path:
    """A folder that names it, since not every loader reads OCL_ICD_FILENAMES."""
    from platformdirs import user_data_path

    folder = user_data_path("spirkit") / "vendors" / runtime.parent.relative_to(runtime.anchor)
    entry, text = folder / "intel.icd", os.fsencode(runtime) + b"\n"
    try:
        if not entry.exists() or entry.read_bytes() != text:
            folder.mkdir(parents=True, exist_ok=True)
            entry.write_bytes(text)
    except OSError as error:
        raise Error(f"cannot register pip's CPU runtime in {folder}: {error.strerror}") from None
    return folder
