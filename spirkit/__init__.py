"""Runs SPIR-V and OpenCL C kernels on OpenCL devices, images included."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spirkit.base.version import VERSION as __version__
from spirkit.runtime.device.loader import prepare_environment

if TYPE_CHECKING:
    from opaque_types import Format, Sampler
    from spirkit.conversion.target import Target
    from spirkit.errors import (
        ArgumentError,
        BuildError,
        CheckError,
        Error,
        ReadError,
        UnsupportedError,
        VerifyError,
    )
    from spirkit.layer.environment import enable_layer
    from spirkit.module import Module, link, load, lower, verify
    from spirkit.runtime.device.discovery import create_context, devices
    from spirkit.runtime.device.targets import device_target
    from spirkit.runtime.images.image import Image
    from spirkit.runtime.inspection.comparison import compare
    from spirkit.runtime.inspection.explanation import explain
    from spirkit.runtime.pyopencl.checking import check_launches
    from spirkit.runtime.pyopencl.launchable import kernel
    from spirkit.runtime.pyopencl.program import Program

__all__ = [
    "ArgumentError",
    "BuildError",
    "CheckError",
    "Error",
    "Format",
    "Image",
    "Module",
    "Program",
    "ReadError",
    "Sampler",
    "Target",
    "UnsupportedError",
    "VerifyError",
    "__version__",
    "check_launches",
    "compare",
    "create_context",
    "device_target",
    "devices",
    "enable_layer",
    "explain",
    "kernel",
    "link",
    "load",
    "lower",
    "verify",
]

# Searched in order at a name's first use, so that the compiler alone never imports PyOpenCL.
_HOMES = (
    "spirkit.errors",
    "opaque_types",
    "spirkit.module",
    "spirkit.runtime.device.discovery",
    "spirkit.runtime.device.targets",
    "spirkit.runtime.images.image",
    "spirkit.runtime.pyopencl.program",
    "spirkit.runtime.pyopencl.checking",
    "spirkit.runtime.pyopencl.launchable",
    "spirkit.runtime.inspection.explanation",
    "spirkit.runtime.inspection.comparison",
    "spirkit.layer.environment",
)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'spirkit' has no attribute {name!r}")
    home = next(home for home in map(import_module, _HOMES) if hasattr(home, name))
    return globals().setdefault(name, getattr(home, name))


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext spirkit` adds the cell magics and the rich displays."""
    import_module("spirkit.jupyter.extension").load(shell)


prepare_environment()
