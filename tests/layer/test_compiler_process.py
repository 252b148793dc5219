"""The compiler's process starts only when the cache misses, and the host never notices it."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from support import ROOT, sampled

from layer.conftest import HANG, ways_in

pytestmark = pytest.mark.usefixtures("folder")
on_every_driver = pytest.mark.also_on("pocl7", "pocl3")

HERE = ROOT / "tests/layer"
LOWERED = {"scale": {"buffer"}}


class Compiler:
    """A script in the place of Python, which notes each of its starts."""

    def __init__(self, folder):
        self.script, self.log, self.flag = (folder / name for name in ("python", "starts", "dies"))
        self.log.touch()
        self.script.write_text(
            f"#!/bin/sh\necho $$ >> '{self.log}'\n[ -e '{self.flag}' ] && exit 1\n"
            f"export STARTED_BY='{self.script}'\nexec '{sys.executable}' \"$@\"\n"
        )
        self.script.chmod(0o755)

    def serving(self, *command):
        return "env", f"SPIRKIT_PYTHON={self.script}", *command

    def starts(self):
        return [*map(int, self.log.read_text().split())]

    def running(self):
        """The variable tells its processes from later ones with the same number."""
        return [each for each in self.starts() if f"STARTED_BY={self.script}" in variables_of(each)]

    def has_ended(self):
        deadline = time.monotonic() + HANG / 10
        while self.running() and time.monotonic() < deadline:
            time.sleep(0.01)
        return not self.running()

    def kill(self):
        (process,) = self.running()
        os.kill(process, signal.SIGKILL)
        assert self.has_ended()

    def always_die(self):
        self.flag.touch()

    def disappear(self):
        self.script.unlink()


def variables_of(process):
    with suppress(OSError):
        return os.fsdecode(Path(f"/proc/{process}/environ").read_bytes()).split("\0")
    return []


@pytest.fixture
def compiler(folder):
    return Compiler(folder)


@pytest.fixture
def waiting(cold, host, compiler):
    """Starts the host in a process group of its own, and gives it at its `await_line`."""

    @contextmanager
    def waiting(machine, *checks):
        machine = cold(machine)
        command = machine.command(*compiler.serving(host, *checks))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, env=machine.variables, process_group=0, **pipes) as process:
            try:
                assert process.stdout.readline() == b"waiting\n"
                yield process
            finally:
                process.kill()

    return waiting


def finish(process):
    """Lets a waiting host go on, and gives its standard error once it has passed."""
    printed, errors = process.communicate(b"\n", timeout=HANG)
    assert process.returncode == 0, (printed + errors).decode(errors="replace")
    return errors


@on_every_driver
@pytest.mark.parametrize("role", [(), ("adopt_orphans",)], ids=["ordinary", "subreaper"])
def test_the_host_has_no_child_while_it_runs_or_when_it_dies(bare, host, compiler, waiting, role):
    """Nothing is launched, since PoCL starts a linker for that."""
    checks = (*role, "watch_children", "build", "no_children")
    bare.passes(host, *checks)
    with waiting(bare.layered(), *checks, "await_line", "no_children") as process:
        compiler.kill()
        finish(process)


def test_it_is_spared_the_signals_of_the_hosts_group_and_ends_with_the_host(
    bare, compiler, waiting
):
    def interrupt(machine):
        with waiting(machine, "build", "handle_signals", "await_line", "build", "run") as process:
            for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
                os.killpg(process.pid, number)
            return finish(process)

    interrupt(bare)
    assert ways_in(interrupt(bare.layered("--report"))) == LOWERED
    assert len(compiler.starts()) == 1
    assert compiler.has_ended()


def test_it_ends_when_the_host_is_killed(bare, compiler, waiting):
    with waiting(bare.layered(), "build", "await_line") as process:
        assert compiler.running()
        process.kill()
        assert compiler.has_ended()


def test_a_launch_is_lowered_although_it_died_after_the_build(imageless, compiler, waiting):
    with waiting(imageless.layered(), "build", "await_line", "run") as process:
        compiler.kill()
        finish(process)


for_good = pytest.mark.parametrize("fate", sampled(["always_die", "disappear"], {"always_die"}))


@on_every_driver
@for_good
def test_once_it_is_lost_a_launch_goes_to_the_driver(bare, compiler, waiting, fate):
    checks = ("build", "await_line", "run", "build", "run")
    with waiting(bare.layered("--report"), *checks) as process:
        getattr(compiler, fate)()
        compiler.kill()
        assert ways_in(finish(process)) == {"scale": {"-"}}


@for_good
def test_once_it_is_lost_a_launch_without_images_fails_aloud(imageless, compiler, waiting, fate):
    with waiting(imageless.layered(), "build", "await_line", "run_is_refused") as process:
        getattr(compiler, fate)()
        compiler.kill()
        assert b"spirkit: " in finish(process)


def test_a_host_lives_if_it_never_runs(bare, imageless, cold, host, compiler):
    compiler.always_die()
    cold(bare).layered().passes(*compiler.serving(host, "build", "run"))
    assert compiler.starts()
    done = cold(imageless).layered().run(*compiler.serving(host, "build", "run"), timeout=HANG)
    assert done.returncode == 1  # Its checks failed, and no signal ended it.
    assert b"spirkit: " in done.stderr


def assert_only_the_first_run_starts_it(machine, compiler, strategy, *command):
    assert machine.ways(*compiler.serving(*command)) == {"scale": {strategy}}
    starts = compiler.starts()
    assert len(starts) == 1
    assert machine.ways(*compiler.serving(*command)) == {"scale": {strategy}}
    assert compiler.starts() == starts


@on_every_driver
def test_a_warm_run_starts_no_python(under, cold, host, compiler):
    assert_only_the_first_run_starts_it(cold(under), compiler, "buffer", host, "build", "run")


@pytest.mark.only_on("intel", reason="PyOpenCL keeps no binaries of PoCL's")
def test_nor_does_one_from_pyopencls_binaries(bare, cold, compiler, folder):
    machine = cold(bare).having(XDG_CACHE_HOME=str(folder / "own"), PYOPENCL_NO_CACHE="0")
    command = (sys.executable, HERE / "pyopencl_host.py")
    assert_only_the_first_run_starts_it(machine, compiler, "buffer", *command)
    assert [*folder.glob("own/pyopencl/**/binary")]


@pytest.mark.parametrize("name", ["tiled", "kestrel", "inverted"])
def test_nor_does_one_under_another_strategy(imageless, with_plugins, cold, host, compiler, name):
    machine = with_plugins(cold(imageless)).layered("--strategy", name)
    assert_only_the_first_run_starts_it(machine, compiler, name, host, "build", "run")


def test_an_edit_of_a_plugin_takes_effect_in_the_next_run(imageless, with_plugins, host, folder):
    """The edit has each access double a texel, which the host finds."""
    plugin = Path(shutil.copy(HERE / "plugins.py", folder))
    machine = with_plugins(imageless).layered("--strategy", "inverted")
    machine.passes(host, "build", "run")
    plugin.write_text(plugin.read_text().replace("[-1, 1, 1, 1]", "[-2, 1, 1, 1]"))
    done = machine.run(host, "build", "run", timeout=HANG)
    assert (done.returncode, done.stdout.count(b"\n")) == (1, 1), done.stdout + done.stderr
    assert b"is_scaled" in done.stdout
