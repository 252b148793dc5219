import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from support import ROOT, tool

from spirkit.layer import environment
from spirkit.runtime.device import loader

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Machine:
    """Runs programs that see one driver, with or without the layer."""

    variables: dict
    options: tuple | None = None
    """Those of `spirkit exec`. None leaves the layer off."""

    def layered(self, *options):
        return replace(self, options=options)

    def having(self, **variables):
        return replace(self, variables=self.variables | variables)

    def command(self, *words):
        prefix = [sys.executable, "-m", "spirkit", "exec", *(self.options or ()), "--"]
        return [*(prefix if self.options is not None else ()), *map(str, words)]

    def run(self, *words, **keywords):
        command, variables = self.command(*words), self.variables
        return subprocess.run(command, env=variables, capture_output=True, check=False, **keywords)

    def output(self, *words):
        done = self.run(*words)
        assert done.returncode == 0, (done.stdout[-4000:] + done.stderr).decode(errors="replace")
        return done


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    def compile(name, *options):
        made = tmp_path_factory.mktemp("c") / name
        flags = ["-O1", "-Wall", "-Wextra", "-Werror", HERE / f"{name}.c", *options, "-o", made]
        subprocess.run([tool("gcc"), *flags], check=True)
        return made

    return compile


@pytest.fixture(scope="session")
def bare(driver, tmp_path_factory):
    variables = environment.without_pip_runtime() | {"PYTHONPATH": str(ROOT / "tests")}
    if driver == "intel":
        vendors = tmp_path_factory.mktemp("vendors")
        (vendors / "intel.icd").write_text(f"{loader.pip_runtime()}\n")
        variables["OCL_ICD_VENDORS"] = str(vendors)
    return Machine(variables)


@pytest.fixture(scope="session")
def imageless(bare, compiled):
    return bare.having(OPENCL_LAYERS=str(compiled("imageless", "-shared", "-fPIC")))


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
