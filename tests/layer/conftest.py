import re
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pytest
from needs import lacking
from support import ROOT, need_clang, tool

from layer.sanitizers import Sanitized
from spirkit.layer import environment
from spirkit.runtime.device import loader

HERE = Path(__file__).parent
HANG = 300
"""The seconds after which a host is taken to hang."""


@dataclass(frozen=True)
class Machine:
    """Runs programs that see one driver, with or without the layer."""

    variables: dict
    options: tuple | None = None
    """Those of `spirkit exec`. None leaves the layer off."""
    defaults: tuple = ()
    """Options that the others override."""
    is_trusted: bool = True
    """If not, what fails on the driver alone shows nothing, and its test is skipped."""

    def layered(self, *options):
        return replace(self, options=options)

    def having(self, **variables):
        return replace(self, variables=self.variables | variables)

    def command(self, *words):
        prefix = [
            sys.executable,
            "-m",
            "spirkit",
            "exec",
            *self.defaults,
            *(self.options or ()),
            "--",
        ]
        return [*(prefix if self.options is not None else ()), *map(str, words)]

    def run(self, *words, **keywords):
        command, variables = self.command(*words), self.variables
        return subprocess.run(command, env=variables, capture_output=True, check=False, **keywords)

    def output(self, *words, **keywords):
        done = self.run(*words, **keywords)
        assert done.returncode == 0, (done.stdout[-4000:] + done.stderr).decode(errors="replace")
        return done

    def passes(self, *words):
        """For a host that may hang."""
        is_bare = self.options is None and "SPIRKIT_LAYERS" not in self.variables
        try:
            return self.output(*words, timeout=HANG)
        except AssertionError as failure:
            if is_bare and not self.is_trusted:
                pytest.skip(f"it fails on the bare driver: {str(failure)[:200]}")
            raise

    def offers(self, *words):
        """It passes, or the test is skipped for what the host says the device lacks."""
        if lack := re.search("the device lacks .*", self.passes(*words).stdout.decode()):
            pytest.skip(lack[0])

    def ways(self, *words):
        """For each kernel, the strategies that `--report` names. `-` is the driver's own kernel."""
        return ways_in(self.layered("--report", *(self.options or ())).passes(*words).stderr)


def ways_in(report):
    ways = {}
    for kernel, strategy in re.findall(r"^(\w+) +(\S+) +\d+ +[\d.]+ ", report.decode(), re.M):
        ways.setdefault(kernel, set()).add(strategy)
    return ways


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    @cache
    def compile(name, *options):
        made = tmp_path_factory.mktemp("c") / name
        flags = ["-O1", "-Wall", "-Wextra", "-Werror", HERE / f"{name}.c", *options, "-o", made]
        subprocess.run([tool("gcc"), *flags], check=True)
        return made

    return compile


@pytest.fixture(scope="session")
def host(context, compiled):
    need_clang()
    return compiled("host", "-lOpenCL", "-lpthread")


@pytest.fixture(scope="session")
def sanitized(driver, tmp_path_factory):
    """Gives the library and the host as built with these sanitizers."""
    need_clang()
    return cache(lambda names: Sanitized(names, tmp_path_factory.mktemp("sanitized"), driver))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, where a host's checks keep their files."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cold(tmp_path):
    """Gives a machine with a cache that is empty at the test's start."""
    return lambda machine: machine.having(SPIRKIT_CACHE_DIR=str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def bare(device, driver, tmp_path_factory):
    """On a device that would keep its own images, it asks for the layer's."""
    variables = environment.without_pip_runtime() | {"PYTHONPATH": str(ROOT / "tests")}
    if driver == "intel" and sys.platform == "linux":
        vendors = tmp_path_factory.mktemp("vendors")
        (vendors / "intel.icd").write_text(f"{loader.pip_runtime()}\n")
        variables["OCL_ICD_VENDORS"] = str(vendors)
    defaults = ("--strategy", "buffer") if lacking(device, ["lowering"]) else ()
    return Machine(variables, defaults=defaults, is_trusted=driver.startswith(("intel", "pocl")))


@pytest.fixture(scope="session")
def imageless(bare, compiled):
    layer = compiled("imageless", "-shared", "-fPIC")
    return replace(bare, defaults=()).having(OPENCL_LAYERS=str(layer))


@pytest.fixture(params=["bare", "imageless"])
def under(request, context):
    """What lies under the layer."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def with_plugins(tmp_path):
    """Gives a machine on which they are installed."""
    (metadata := tmp_path / "plugins-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: plugins\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[spirkit.strategies]\neager = plugins:Eager\ninverted = plugins:Inverted\n"
        "kestrel = spirkit_kestrel:Kestrel\n"
    )
    folders = [tmp_path, HERE, *ROOT.glob("examples/*")]
    return lambda machine: machine.having(PYTHONPATH=":".join(map(str, folders)))
