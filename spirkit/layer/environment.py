"""The variables that turn the layer on."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from spirkit.engine.routes import check_route
from spirkit.errors import ArgumentError, Error
from spirkit.runtime.device import loader

STRATEGY, ROUTE, REPORT = "SPIRKIT_STRATEGY", "SPIRKIT_ROUTE", "SPIRKIT_REPORT"
WITHOUT = "SPIRKIT_WITHOUT"
_SHIM = "_shim.abi3.so"


def shim_path() -> Path:
    path = Path(__file__).with_name(_SHIM)
    if sys.platform != "linux":
        raise Error("the layer runs only on Linux")
    if not path.exists():
        raise Error(
            "the layer's library was not built when spirkit was installed. It needs a C compiler "
            "and a 64-bit system: install one, such as gcc, and then install spirkit again"
        )
    if os.pathsep in str(path):
        raise Error(f"the loader cannot open a layer with a colon in its path: {path}")
    return path


def variables(
    given: Mapping[str, str],
    strategy: str,
    route: str | None,
    report: bool,
    without: Sequence[str] = (),
) -> dict[str, str]:
    """Those to set in the `given` environment. A `route` sends every program through spirkit."""
    shim = str(shim_path())
    from find_libpython import find_libpython  # It is installed only on Linux.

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
    folders = [Path(__file__).parents[2], *filter(Path.is_absolute, map(Path, sys.path))]
    wanted = {
        "OPENCL_LAYERS": layers,
        "SPIRKIT_LAYERS": layers,
        "SPIRKIT_PYTHON": sys.executable,
        "SPIRKIT_PYTHON_PATH": os.pathsep.join(map(str, dict.fromkeys(folders))),
        STRATEGY: strategy,
        ROUTE: route or "",
        REPORT: "1" * report,
        WITHOUT: " ".join(without),
        loader.POCL_REMAT: given.get(loader.POCL_REMAT, "0"),
    }
    if library := find_libpython():
        wanted["SPIRKIT_LIBPYTHON"] = library
    if (runtime := loader.pip_runtime()) and not _has_driver(given):
        wanted["OCL_ICD_VENDORS"] = str(_registered(runtime))
    return wanted


def without_pip_runtime() -> dict[str, str]:
    """The environment, but for the driver that importing spirkit added to it."""
    environment = dict(os.environ)
    loader.withdraw_pip_runtime(environment)
    return environment


def enable_layer(strategy: str = "auto", route: str | None = None) -> None:
    """Turn the layer on in this process and its children. Call it before any use of OpenCL."""
    wanted = variables(os.environ, strategy, route, False)
    os.environ.update(wanted)
    from spirkit.runtime.device.discovery import NO_DRIVER, devices

    # The layer starts at the first query of a device.
    if not [device.name for device in devices()]:
        raise Error(NO_DRIVER)
    from spirkit.layer import policy, shim

    if not shim.is_connected():
        raise Error(
            "OpenCL was used before enable_layer(), or its loader has no layers: restart Python "
            "and call it first"
        )
    if policy.settings() != policy.read_settings():
        raise Error("the layer is already on with other settings: restart Python to change them")


def _has_driver(environment: Mapping[str, str]) -> bool:
    of_conda = {"OCL_ICD_VENDORS": f"{sys.prefix}/etc/OpenCL/vendors", **environment}
    found = [name for each in (environment, of_conda) for name in loader.registered_drivers(each)]
    for library in [*loader.named_drivers(environment), *found]:
        with suppress(OSError):
            if not Path(library).is_file():  # A name alone, which only the linker can find.
                ctypes.CDLL(library)
            return True
    return False


def _registered(runtime: Path) -> Path:
    """A folder that names it, since not every loader reads OCL_ICD_FILENAMES."""
    folder = user_data_path("spirkit") / "vendors" / runtime.parent.relative_to(runtime.anchor)
    entry, text = folder / "intel.icd", os.fsencode(runtime) + b"\n"
    try:
        if not entry.exists() or entry.read_bytes() != text:
            folder.mkdir(parents=True, exist_ok=True)
            entry.write_bytes(text)
    except OSError as error:
        raise Error(f"cannot register pip's CPU runtime in {folder}: {error.strerror}") from None
    return folder
