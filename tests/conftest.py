"""Tests run on the device that PYOPENCL_CTX names, or else on spirkit's default."""

from dataclasses import replace

import pyopencl as cl
import pytest
from markers import DRIVERS, marked_drivers
from needs import lacking, refused_for
from support import ROOT, launch, unavailable
from tunings import TUNINGS

import spirkit
from spirkit.engine.build import Build
from spirkit.engine.trials.standing import Default, Result, Standing
from spirkit.plan.tuning import Tuning
from spirkit.runtime.device.targets import il_version
from spirkit.runtime.pyopencl import checking
from spirkit.runtime.trials import sampling
from spirkit.runtime.trials.contests import Contest


def pytest_addoption(parser):
    parser.addoption("--rewrite-snapshots", action="store_true")
    parser.addoption(
        "--marked-for",
        choices=DRIVERS,
        help="select only the tests whose markers ask CI to run them on this driver",
    )


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "snapshot" in item.fixturenames:
            item.add_marker("snapshot")
        if "context" in item.fixturenames:
            item.add_marker("driver")
    chosen = config.getoption("--marked-for")
    wanted = {item: chosen in (*marked_drivers(item), None) for item in items}
    config.hook.pytest_deselected(items=[item for item in items if not wanted[item]])
    items[:] = [item for item in items if wanted[item]]


@pytest.fixture(autouse=True)
def only_on(request):
    """Skips a test on the drivers that its `only_on` marker does not name."""
    marker = request.node.get_closest_marker("only_on")
    if marker and request.getfixturevalue("driver") not in marker.args:
        pytest.skip(f"only on {' and '.join(marker.args)}: {marker.kwargs['reason']}")


@pytest.fixture(autouse=True)
def needs(request):
    for marker in request.node.iter_markers("needs") if "context" in request.fixturenames else ():
        if lacks := lacking(request.getfixturevalue("device"), marker.args):
            pytest.skip(f"the device lacks {lacks}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A kernel may be refused for what the device really lacks. CI fails if that skips it everywhere."""
    try:
        return (yield)
    except (spirkit.UnsupportedError, cl.RuntimeError) as error:
        context = item.funcargs.get("context")
        if lacks := context and lacking(context.devices[0], refused_for(error)):
            pytest.skip(f"the device lacks {lacks}")
        raise


@pytest.fixture(autouse=True)
def outside_a_notebook(request, monkeypatch):
    """A test's shell stays in its process, and would have every later launch checked."""
    monkeypatch.setattr(checking, "_by_default", None if "shell" in request.fixturenames else False)


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPIRKIT_VERIFY_PASSES", "1")
        patch.setenv("SPIRKIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def context():
    if not spirkit.devices():
        unavailable("an OpenCL driver")
    return spirkit.create_context()


@pytest.fixture(scope="session")
def device(context):
    return context.devices[0]


@pytest.fixture
def queue(context):
    queue = cl.CommandQueue(context)
    yield queue
    queue.finish()


@pytest.fixture(scope="session")
def driver(device):
    """`intel`, `pocl3`, `pocl7`, `oclgrind`, or another platform's name."""
    platform = device.platform.name.lower()
    if "portable" in platform:
        return "pocl" + device.driver_version.partition(".")[0]
    return "intel" if "intel" in platform else platform


@pytest.fixture(autouse=True)
def no_invalid_access(request, capfd):
    """Oclgrind raises nothing, and only writes a report."""
    yield
    if "context" in request.fixturenames:
        assert "Invalid " not in capfd.readouterr().err


@pytest.fixture
def run(queue):
    """Builds and launches a module's only kernel. Returns what its array arguments hold after."""

    def run(module, size, *arguments, strategy="auto", route="auto", constants=None, **keywords):
        program = spirkit.Program(queue.context, module, strategy, route).build(None, constants)
        (name,) = program.module.kernels
        return launch(program[name], queue, size, *arguments, **keywords)

    return run


@pytest.fixture
def il(device):
    if il_version(device) is None:
        pytest.skip("this driver takes no SPIR-V")


@pytest.fixture(params=["il", "source"])
def route(request, device):
    if request.param == "il" and il_version(device) is None:
        pytest.skip("this driver takes no SPIR-V")
    return request.param


@pytest.fixture
def snapshot(request):
    """Holds a text against its file in tests/snapshots. `make snapshots` rewrites those."""

    def check(name, text):
        path = ROOT / "tests/snapshots" / name
        if request.config.getoption("--rewrite-snapshots"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        assert text == path.read_text("utf-8"), "if this change is meant, run `make snapshots`"

    return check


@pytest.fixture
def tune_as(monkeypatch):
    """Launches then get the target's `Tuning` as one of `TUNINGS` and these fields change it."""
    derived = Tuning.of

    def tune_as(name, **fields):
        changes = TUNINGS[name] | {"least_work_for_a_gather": 0} | fields
        monkeypatch.setattr(Tuning, "of", lambda target: replace(derived(target), **changes))

    return tune_as


@pytest.fixture
def widen_as(monkeypatch):
    """Launches then get this `Widening`, as if it had won their trials."""

    def widen_as(widening):
        won = Standing((Result(Default.FIRST, 1), Result(widening, 2)), is_settled=True)

        def contest_at(entry, tunes, first_wait):
            contest = Contest(entry, first_wait)
            contest.latest = contest.in_force = _Always({None: won})
            return contest

        monkeypatch.setattr(sampling, "contest_at", contest_at)

    return widen_as


class _Always(dict):
    def get(self, *_):
        return self[None]


@pytest.fixture
def take_away(monkeypatch):
    """Programs are then lowered as if the device lacked these capabilities."""
    whole = Build.target

    def take_away(*names):
        monkeypatch.setattr(Build, "target", lambda *given: whole(*given).without(names))

    return take_away
