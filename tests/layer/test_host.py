"""A C host gets from the layer what the specification promises."""

import re
import shutil

import pytest
from support import ROOT, need_clang, sampled

import spirkit

pytestmark = pytest.mark.also_on("pocl7", "pocl3", "rusticl")

HERE = ROOT / "tests/layer"
CHECKS = ("commands", "lifetime", "image_errors", "kernels", "shared_memory", "linking", "events")
CHECKS += ("threads", "il", "save")


@pytest.fixture(scope="session")
def host(compiled):
    need_clang()
    return compiled("host", "-lOpenCL", "-lpthread")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scale.spv").write_bytes(spirkit.load(HERE / "scale.spvasm").to_bytes())


def strategy_of(done):
    """That `--report` gives for the kernel."""
    return set(re.findall(r"^scale +(\S+) +\d+ ", done.stderr.decode(), re.M))


@pytest.mark.only_on("intel", reason="no other has all that the host asks for")
def test_the_expectations_hold_without_the_layer(bare, host):
    bare.output(host, *CHECKS, "load")


def test_the_api_works_and_a_later_process_loads_a_binary(under, host):
    under.layered().output(host, *CHECKS, "mipmaps")
    assert strategy_of(under.layered("--report").output(host, "load")) == {"buffer"}


def test_where_no_driver_is_more_lenient_the_errors_are_the_specifications(imageless, host):
    imageless.layered().output(host, "finer_errors")


@pytest.mark.once
@pytest.mark.parametrize("strategy", ["tiled", "i32-sampler"])
def test_it_works_under_another_strategy(bare, host, strategy):
    checks = CHECKS if strategy == "tiled" else ("kernels", "il", "linking")
    done = bare.layered("--report", "--strategy", strategy).output(host, *checks)
    assert strategy_of(done) == {strategy}


def test_a_binary_of_version_1_still_loads(context, imageless, host):
    shutil.copy(ROOT / "tests/data/program-v1.bin", "scale.bin")
    imageless.layered().output(host, "load")


@pytest.mark.once
@pytest.mark.parametrize("name", ["eager", *sampled(["kestrel", "inverted"], in_ci={"inverted"})])
def test_a_plugin_gives_the_device_its_images(context, imageless, with_plugins, host, name):
    options = ("--report",) if name == "eager" else ("--report", "--strategy", name)
    done = with_plugins(imageless).layered(*options).output(host, *CHECKS, "mipmaps")
    assert strategy_of(done) == {name}
