"""The disk cache, and programs among threads and processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest
from support import launch, need_clang

import spirkit
from spirkit import lowering
from spirkit.cli.demo import rotation
from spirkit.engine import cache
from spirkit.frontends import clang
from spirkit.runtime.device import driver as driver_module
from spirkit.strategies.builtin import Buffer

pytestmark = pytest.mark.also_on("pocl3")

SAMPLER = spirkit.Sampler(True, "repeat", "nearest")


def half_turn(program, queue, pixels, sampler=SAMPLER):
    src, dst = (
        spirkit.Image.from_array(queue, pixels),
        spirkit.Image.empty(queue, pixels.shape, pixels.dtype),
    )
    program.rotate(queue, pixels.shape[::-1], None, src, sampler, dst, -1, 0)
    return np.array_equal(dst.get(), pixels[::-1, ::-1])


def in_a_worker(module, sampler, width):
    context = spirkit.create_context()
    pixels = np.arange(4 * width, dtype=np.float32).reshape(4, width)
    return half_turn(
        spirkit.Program(context, module).build(), cl.CommandQueue(context), pixels, sampler
    )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SPIRKIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compilations(queue, driver, folder, monkeypatch):
    """Launches a new program, and returns how often the driver had to compile."""
    if driver.startswith("pocl"):
        pytest.skip("PoCL has a cache of its own")
    calls, compile = [], driver_module._compile
    monkeypatch.setattr(
        driver_module, "_compile", lambda *given: calls.append(given) or compile(*given)
    )

    def compile_and_launch(strategy="buffer", options=None, dtype=np.float32):
        calls.clear()
        program = spirkit.Program(queue.context, rotation(), strategy).build(options)
        assert half_turn(program, queue, np.arange(12, dtype=dtype).reshape(3, 4))
        return len(calls)

    return compile_and_launch


def test_a_build_is_reused_until_anything_in_its_key_changes(compilations, monkeypatch):
    assert [compilations(), compilations()] == [1, 0]
    assert compilations(dtype=np.uint8) == 1
    assert compilations(options="-cl-mad-enable") == 1
    assert compilations(strategy=type("Newer", (Buffer,), {"version": "2"})()) == 1
    monkeypatch.setattr(driver_module, "VERSION", "99")
    assert compilations() == 1


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + bytes(9) + data[108:]],
)
def test_a_corrupt_entry_is_built_again(compilations, folder, damage):
    compilations()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()) + b"?")
    assert [compilations(), compilations()] == [1, 0]


def test_it_can_be_switched_off(compilations, folder, monkeypatch):
    monkeypatch.setenv("SPIRKIT_CACHE_MB", "0")
    assert [compilations(), compilations()] == [1, 1]
    assert not folder.exists()


def test_source_is_compiled_again_only_when_a_file_changes(queue, folder, tmp_path, monkeypatch):
    need_clang()
    calls, compile = [], clang.Toolchain.compile
    monkeypatch.setattr(clang.Toolchain, "compile", lambda *a: calls.append(a) or compile(*a))
    source = '#include "value.h"\nkernel void k(global int *p) { *p = VALUE; }'

    def value_after(name=None, value=None):
        if name:
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / "value.h").write_text(f"#define VALUE {value}")
        options = ["-I", tmp_path / "first", "-I", tmp_path / "second"]
        program = spirkit.Program(queue.context, source).build(options)
        return launch(program.k, queue, (1,), np.zeros(1, np.int32))[0].item(), len(calls)

    assert [value_after("second", 1), value_after()] == [(1, 1), (1, 1)]
    assert [value_after("second", 2), value_after("first", 3)] == [(2, 2), (3, 3)]


def test_a_kernel_is_lowered_once_for_each_format(queue, folder, monkeypatch):
    calls, lower = [], lowering.lower
    monkeypatch.delenv("SPIRKIT_VERIFY_PASSES")
    monkeypatch.setattr(lowering, "lower", lambda *a, **k: calls.append(a) or lower(*a, **k))
    for dtype, count in (("f4", 1), ("f4", 1), ("u1", 2)):
        program = spirkit.Program(queue.context, rotation(), "buffer").build()
        assert half_turn(program, queue, np.arange(12, dtype=dtype).reshape(3, 4))
        assert len(calls) == count


def test_a_folder_that_cannot_be_written_costs_only_time(compilations, monkeypatch):
    monkeypatch.setenv("SPIRKIT_CACHE_DIR", "/proc/self")  # Not even root can write there.
    assert [compilations(), compilations()] == [1, 1]


def test_the_least_recently_used_entries_go_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setenv("SPIRKIT_CACHE_MB", "1")
    entries = [cache.entry_for(number) for number in range(4)]
    for age, entry in enumerate(entries[:3]):
        cache.write(entry, bytes(300_000))
        os.utime(entry, (age, age))
    (folder / "notes.txt").write_bytes(bytes(2_000_000))
    assert cache.read(entries[0]) == bytes(300_000)
    cache.write(entries[3], bytes(300_000))
    assert set(folder.iterdir()) == {entries[0], *entries[2:], folder / "notes.txt"}


def test_a_writer_that_is_killed_leaves_the_entry_as_it_was(folder):
    cache.write(cache.entry_for(1), b"before")
    script = """if True:
        import os, pathlib
        from spirkit.engine import cache
        pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9)
        cache.write(cache.entry_for(1), b"after")"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert cache.read(cache.entry_for(1)) == b"before"


@pytest.mark.once
def test_worker_processes_take_modules_and_samplers_and_share_the_cache(
    context, folder, monkeypatch
):
    # An earlier test's IPython may have left a main module without one.
    monkeypatch.setattr(sys.modules["__main__"], "__spec__", None, raising=False)
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        assert all(pool.map(in_a_worker, [rotation()] * 3, [SAMPLER] * 3, [8, 16, 32]))


def test_threads_launch_one_program(context):
    program = spirkit.Program(context, rotation()).build()

    def work(seed):
        queue, random = cl.CommandQueue(context), np.random.default_rng(seed)
        shapes = (2 ** random.integers(1, 6, 2) for _ in range(40))
        return all(half_turn(program, queue, random.random(shape, np.float32)) for shape in shapes)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(6) as pool:
            assert all(pool.map(work, range(6)))
    finally:
        sys.setswitchinterval(interval)


def test_importing_spirkit_imports_nothing_heavy():
    script = "import sys, spirkit; print(sorted({'pyopencl', 'numpy', 'PIL', 'rich', 'click'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
