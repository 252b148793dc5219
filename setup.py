"""The layer's shim, which setup.cfg cannot describe. Without a C compiler, the rest installs."""

import platform
import sys

from setuptools import Extension, setup

SHIM = Extension(
    "spirkit.layer._shim",
    ["spirkit/layer/shim.c"],
    depends=["spirkit/layer/functions.h"],
    libraries=["dl", "m", "pthread"],
    extra_compile_args=["-std=gnu11", "-fvisibility=hidden"],
    extra_link_args=["-Wl,-z,nodelete"],  # Python keeps its addresses after a loader closes it.
    py_limited_api=True,
    optional=True,
)

if platform.system() == "Linux" and sys.maxsize > 2**32:
    setup(ext_modules=[SHIM], options={"bdist_wheel": {"py_limited_api": "cp311"}})
else:
    setup()
