"""The layer's shim, which setup.cfg cannot describe. If it cannot be built, the rest installs."""

import os
import platform
import shlex
import shutil
import sys
import sysconfig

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


def borrow_a_compiler() -> list[str]:
    """Returns what pip has to fetch for the build. Zig's wheel has a C compiler and a linker."""
    has_one = "CC" in os.environ or shutil.which(sysconfig.get_config_var("CC").split()[0])
    if has_one or platform.machine() not in ("x86_64", "aarch64"):
        return []
    compiler = shlex.join([sys.executable, "-m", "ziglang", "cc"])
    os.environ.update(CC=compiler, LDSHARED=f"{compiler} -shared")
    os.environ.setdefault("CFLAGS", "-O2")  # The interpreter's own flags are for another compiler.
    return ["ziglang"]


if platform.system() == "Linux" and sys.maxsize > 2**32:
    setup(
        ext_modules=[SHIM],
        setup_requires=borrow_a_compiler(),
        options={"bdist_wheel": {"py_limited_api": "cp311"}},
    )
else:
    setup()
