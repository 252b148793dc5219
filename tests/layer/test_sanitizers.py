"""The native library passes the host's checks under the address, behaviour and thread sanitizers.

A build takes longer than all its runs, and each worker would repeat it, so CI has one test for each.
"""

import pytest

import spirkit
from layer.conftest import HANG, HERE, ways_in
from layer.sanitizers import ADDRESS, LIBRARY, THREAD, actor

CONCURRENT = ("threads", "events", "build", "launch_in_callback", "view_destructor")
CONCURRENT += ("context_destructor", "build", "launch_in_callback_of_a_wait")
IMAGES = ("commands", "lifetime", "image_errors", "mipmaps", "shared_memory")
PROGRAMS = ("kernels", "linking", "il", "save", "load")
REST = ("halves", "statuses", "buffer_flags", "new_buffers", "prefetch")
REST += ("save_object", "link_object", "wrong_source", "build", "small_stack")
ON_THE_DRIVER = ("unlowered_shapes", "drivers_images", "assembly", "repeating_sampler")
ON_THE_DRIVER += ("independent_readers", "empty_launch")
ON_THE_DRIVER += ("device_enqueue", "block_reads", "kernel_clock", "shared_variable")

with_each = pytest.mark.parametrize("sanitizers", [ADDRESS, THREAD], ids=["address", "thread"])


@pytest.fixture(autouse=True)
def module(folder):
    (folder / "scale.spv").write_bytes(spirkit.load(HERE / "scale.spvasm").to_bytes())


def assert_clean_cold_and_warm(build, machine, strategy, *checks):
    """A report adds callbacks to each launch, so the last run has none."""
    machine = machine.layered("--strategy", strategy)
    for _ in range(2):
        done = build.passes(machine.layered("--report", *machine.options), *checks, timeout=HANG)
        assert strategy in ways_in(done.stderr)["scale"]
    build.passes(machine, *checks, timeout=HANG)


def assert_is_found(build, machine, check, words, **keywords):
    """The report has to come from the sanitized library, so that is the one in use."""
    _, reports = build.run(machine.layered(), check, timeout=HANG, **keywords)
    assert any(words in each and actor(each) == LIBRARY for each in reports), reports


def test_no_access_is_invalid_nothing_is_undefined_and_nothing_leaks(
    sanitized, bare, imageless, cold
):
    build = sanitized(ADDRESS)
    checks = (*IMAGES, *PROGRAMS, *CONCURRENT, "drivers_images")
    assert_clean_cold_and_warm(build, cold(bare), "buffer", *checks)
    assert_clean_cold_and_warm(build, cold(imageless), "tiled", "kernels", "shared_memory")

    build.passes(cold(bare).layered("--check"), "kernels", "threads", timeout=HANG)

    assert_is_found(build, imageless, "short_answer", "heap-buffer-overflow")
    assert_is_found(build, imageless, "misaligned_size", "misaligned address")
    # What the library keeps for good is a leak to a search that leaves out global variables.
    assert_is_found(build, imageless, "buffer_flags", "leak of", leak_options="use_globals=0")


@pytest.mark.only_on("pocl7", reason="the sanitizer sees how its threads wait, unlike Intel's")
def test_no_threads_race(sanitized, bare, imageless, cold):
    build = sanitized(THREAD)
    assert_clean_cold_and_warm(build, cold(bare), "buffer", *CONCURRENT, "lifetime")

    assert_is_found(build, imageless, "shared_answer", "data race")


@pytest.mark.exhaustive
@with_each
@pytest.mark.parametrize("strategy", ["buffer", "tiled"])
def test_all_checks_are_clean(sanitized, under, imageless, cold, sanitizers, strategy):
    own = ("finer_errors",) if under is imageless else ON_THE_DRIVER
    if under is not imageless and strategy == "buffer":  # Other layouts map a copy of the region.
        own += ("mapped_halves",)
    checks = (*IMAGES, *PROGRAMS, *CONCURRENT, *REST, *own)
    assert_clean_cold_and_warm(sanitized(sanitizers), cold(under), strategy, *checks)


@pytest.mark.exhaustive
@with_each
@pytest.mark.parametrize("strategy", ["buffer", "tiled"])
def test_command_buffers_are_clean(sanitized, imageless, cold, sanitizers, strategy):
    machine = cold(imageless).layered("--strategy", strategy)
    done = sanitized(sanitizers).passes(machine, "command_buffer", timeout=HANG)
    if b"the device lacks" in done.stdout:
        pytest.skip(done.stdout.decode().strip())


@pytest.mark.exhaustive
@with_each
@pytest.mark.only_on("intel", reason="PoCL has no images on a sub-device")
def test_sub_devices_are_clean(sanitized, imageless, cold, sanitizers):
    for check in ("sub_device", "sub_device_images", "options_by_device"):
        sanitized(sanitizers).passes(cold(imageless).layered(), check, timeout=HANG)


@pytest.mark.exhaustive
@with_each
@pytest.mark.parametrize("step", ["adopt_orphans", "ignore_children", "reused_descriptors"])
def test_starting_the_compiler_is_clean(sanitized, imageless, cold, sanitizers, step):
    """Without images, only a lowered kernel runs."""
    sanitized(sanitizers).passes(cold(imageless).layered(), step, "build", "run", timeout=HANG)


@pytest.mark.exhaustive
@with_each
def test_trials_are_clean(sanitized, bare, cold, sanitizers, tmp_path):
    """First with trials in the background, and then with those that a launch waits for."""
    build, log = sanitized(sanitizers), tmp_path / "samples"
    log.touch()
    rigged = {
        "PYTHONPATH": str(HERE.parent / "rigged"),
        "RIGGED": "wide soon",
        "RIGGED_LOG": str(log),
    }
    for options in (["--report"], ["--tune", "--report"], []):
        machine = cold(bare).having(**rigged).layered(*options)
        build.passes(machine, *CONCURRENT, "kernels", timeout=HANG)
    assert "scale" in log.read_text()
