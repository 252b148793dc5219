"""What a host does with its own process does not disturb the layer, nor the layer it."""

import re
import sys
import sysconfig
from pathlib import Path

import pytest
from support import ROOT

pytestmark = pytest.mark.usefixtures("folder")
on_every_driver = pytest.mark.also_on("pocl7", "pocl3")

LOWERED = {"scale": {"buffer"}}


def assert_runs_lowered(machine, *command):
    machine.passes(*command)
    assert machine.ways(*command) == LOWERED


def test_a_c_host_holds_no_python_until_it_starts_its_own(bare, cold, host):
    library = Path(*sysconfig.get_config_vars("LIBDIR", "INSTSONAME"))
    if ".so" not in library.suffixes or not library.exists():
        pytest.skip("this Python has no shared library")
    machine = cold(bare).having(HOST_LIBPYTHON=str(library))
    assert_runs_lowered(machine, host, "build", "no_python", "own_python", "run")


def test_a_host_holds_the_gil_while_it_waits_for_a_thread(bare, compiled, host):
    library = compiled("host", "-shared", "-fPIC", "-lOpenCL", "-lpthread")
    script = f"""if True:
        import ctypes, sys
        names = (ctypes.c_char_p * 2)(b"host", b"threads")
        sys.exit(ctypes.PyDLL({str(library)!r}).main(2, names))"""
    assert_runs_lowered(bare, sys.executable, "-c", script)


def test_a_host_has_numpy_raise_every_error(context, bare):
    uncached = bare.having(PYOPENCL_NO_CACHE="1")
    assert_runs_lowered(uncached, sys.executable, ROOT / "tests/layer/pyopencl_host.py")


def test_a_wrapper_sets_pythons_variables_for_its_own_ends(bare, cold, host, folder):
    """Any one of them would keep Python from starting."""
    (folder / "encodings.py").write_text("raise SystemExit(1)")
    (folder / sysconfig.get_config_var("INSTSONAME")).write_text("This is no library.")
    wrapper = [f"{name}={folder}" for name in ("PYTHONHOME", "PYTHONPATH", "LD_LIBRARY_PATH")]
    assert_runs_lowered(cold(bare), "env", *wrapper, host, "build", "run")


@pytest.mark.only_on("pocl7", "pocl3", reason="Intel's own queries take a lock, and hang so too")
def test_a_host_forks_while_a_thread_calls(bare, host):
    assert_runs_lowered(bare, host, "build", "run", "forks")


@on_every_driver
def test_the_first_launch_comes_from_a_small_stack_or_a_callback(bare, cold, host):
    checks = ("build", "small_stack", "build", "launch_in_callback")
    checks += ("build", "launch_in_callback_of_a_wait")
    assert_runs_lowered(cold(bare), host, *checks)
    assert cold(bare).ways(host, *checks) == LOWERED  # Now from the cache.


def test_a_host_has_little_more_address_space_than_it_needs(bare, cold, host):
    """The compiler may not fit into the limit, so the launch may go either way."""
    needed = int(re.search(rb"\d+", bare.passes(host, "build", "run", "address_space").stdout)[0])
    limited = ("sh", "-c", f'ulimit -v {needed + 64 * 1024} && exec "$@"', "sh")
    bare.passes(*limited, host, "build", "run")
    cold(bare).layered().passes(*limited, host, "build", "run")


def test_a_wrong_source_fails_although_the_host_ignores_its_children(bare, cold, host):
    bare.passes(host, "ignore_children", "wrong_source")
    cold(bare).layered().passes(host, "ignore_children", "wrong_source")
    cold(bare).layered().passes(host, "wrong_source")


def test_a_host_closes_every_descriptor_and_uses_their_numbers(bare, cold, host):
    assert_runs_lowered(cold(bare), host, "build", "reused_descriptors")


@on_every_driver
def test_a_host_closes_the_loader_and_opens_it_again(context, bare, compiled):
    bare.passes(compiled("reloading", "-ldl"))
    bare.layered().passes(compiled("reloading", "-ldl"))


def test_a_host_has_no_standard_streams(bare, imageless, cold, host):
    """No report can be read, but without images only a lowered kernel runs."""
    closing = ("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh")
    for machine in (bare, cold(imageless).layered()):
        machine.passes(*closing, host, "build", "run", "streams_stay_closed")


def test_a_host_reads_its_own_stderr_to_the_end(bare, cold, host):
    assert_runs_lowered(cold(bare), host, "capture_stderr", "build", "drain_stderr", "run")


def test_an_include_follows_the_working_folder_and_its_edits(bare, host, folder):
    def define(where, factor):
        (where / "headers").mkdir(parents=True, exist_ok=True)
        (where / "headers/factor.h").write_text(f"#define FACTOR {factor}\n")

    define(folder, 3)
    define(folder / "elsewhere", 4)
    assert_runs_lowered(bare, host, "included", "go_elsewhere", "included")
    define(folder, 5)
    assert bare.ways(host, "included") == LOWERED
