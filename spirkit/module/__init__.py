"""The public face of the compiler, a facade over the layers before it."""

from spirkit.module.loading import load
from spirkit.module.lowered import lower
from spirkit.module.module import Module, link
from spirkit.module.verifying import verify

__all__ = ["Module", "link", "load", "lower", "verify"]
