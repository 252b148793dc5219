"""The layer's library, which setup.cfg cannot describe. If it cannot be built, the rest installs."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NATIVE = Path("spirkit/layer/native")
SHIM = Extension(
    "spirkit.layer._shim",
    [str(NATIVE / "layer.cpp")],
    depends=[*map(str, NATIVE.glob("*.h"))],
    libraries=["dl", "m", "pthread"],
    extra_compile_args=["-std=c++17", "-O2", "-g0", "-fvisibility=hidden"],
    extra_link_args=[
        "-Wl,-z,nodelete",  # Drivers keep its callbacks after a loader closes it.
        # A host may bring an older C++ library of its own, and must not meet this one.
        *("-static-libstdc++", f"-Wl,--version-script={NATIVE / 'exports.map'}"),
    ],
    py_limited_api=True,
    optional=True,
)


def borrow_a_compiler() -> list[str]:
    """Returns what pip has to fetch for the build. Zig's wheel has a C++ compiler and a linker."""
    has_one = "CXX" in os.environ or shutil.which(sysconfig.get_config_var("CXX").split()[0])
    if has_one or platform.machine() not in ("x86_64", "aarch64"):
        return []
    compiler = shlex.join([sys.executable, "-m", "ziglang", "c++"])
    linker = f"{compiler} -shared"
    os.environ.update(CC=compiler, CXX=compiler, LDSHARED=linker, LDCXXSHARED=linker)
    for name in ("CFLAGS", "CXXFLAGS"):
        os.environ.setdefault(name, "-O2")  # The interpreter's own flags are for another compiler.
    return ["ziglang"]


class BuildWithZig(build_ext):
    """On Windows, setuptools knows only Microsoft's compiler, which few have installed."""

    def run(self) -> None:
        made = Path(self.get_ext_fullpath(SHIM.name))
        made.parent.mkdir(parents=True, exist_ok=True)
        zig = [sys.executable, "-m", "ziglang", "c++", "-target", "x86_64-windows-gnu", "-shared"]
        subprocess.run([*zig, *SHIM.extra_compile_args, *SHIM.sources, "-o", made], check=False)


WITH_THE_LAYER = {"ext_modules": [SHIM], "options": {"bdist_wheel": {"py_limited_api": "cp311"}}}
if platform.system() == "Linux" and sys.maxsize > 2**32:
    setup(**WITH_THE_LAYER, setup_requires=borrow_a_compiler())
elif sysconfig.get_platform() == "win-amd64":
    setup(**WITH_THE_LAYER, setup_requires=["ziglang"], cmdclass={"build_ext": BuildWithZig})
else:
    setup()
