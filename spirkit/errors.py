"""Everything that spirkit raises for a user's mistake or a driver's refusal."""

from opaque_types import Error

__all__ = [
    "ArgumentError",
    "BuildError",
    "CheckError",
    "Error",
    "ModuleError",
    "PluginError",
    "ReadError",
    "SourceError",
    "UnsupportedError",
    "VerifyError",
]


class ModuleError(Error):
    """A fault in a module, which may lie with one of its instructions."""

    def __init__(self, message: str, origin: int | None = None) -> None:
        super().__init__(message)
        self.origin = origin
        """That instruction's position in the module."""


class VerifyError(ModuleError):
    """The module breaks a rule of SPIR-V or of OpenCL."""


class UnsupportedError(ModuleError):
    """The module is sound, but the target or the strategy lacks something that it needs."""


class UnresolvedError(UnsupportedError):
    """The module imports what no module that it was linked with exports."""


class ReadError(Error):
    """The input cannot be read as a module."""


class UnknownCapabilityError(ReadError):
    """The module declares a capability that the grammar lacks, and that a driver may have."""


class BuildError(Error):
    """A compiler or the driver refused the code."""


class SourceError(BuildError):
    """A fault in source code, whose message shows the line."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the traceback."""
        return [f"BuildError: {self}"]


class ArgumentError(Error):
    """A launch does not fit the kernel's signature."""


class CheckError(Error, IndexError):
    """A checked launch has made mistakes. Most are indices, so Python's error for those catches it."""

    def _render_traceback_(self) -> list[str]:
        return [f"CheckError: {self}"]


class UncheckedWarning(UserWarning):
    """A part of a checked launch cannot be checked."""


class PluginError(Error):
    """A mistake in a strategy's own code, whose message shows the line."""
