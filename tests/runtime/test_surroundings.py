"""Folders that cannot be entered, a full disk, files of another kind, and very long kernels."""

import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from support import launch, need_clang, sampled, tool

import spirkit
from spirkit.engine import cache
from spirkit.runtime.device import driver as driver_module
from spirkit.strategies.applying import apply

pytestmark = pytest.mark.once

SOURCE = "kernel void k(global int *out) { *out = 7; }"
LOCKED_OUT = f"""if True:
    import os, sys, spirkit
    from spirkit.frontends.clang.dialect import Dialect
    from spirkit.engine.source import Recipe
    os.chmod(sys.argv[1], 0)
    assert not os.path.exists(sys.argv[1] + "/below")
    from spirkit.runtime.device.loader import prepare_environment
    prepare_environment()
    print(*spirkit.load(Recipe({SOURCE!r}, (), Dialect()).compile().binary).kernels)"""


@pytest.mark.parametrize("variable", ["PATH", "HOME", "OCL_ICD_VENDORS", "the working folder"])
def test_a_folder_that_cannot_be_entered_is_passed_over(tmp_path, variable):
    need_clang()
    (below := tmp_path / "below").mkdir()
    value = f"{below}:{os.environ['PATH']}" if variable == "PATH" else str(below)
    as_a_user = [] if os.geteuid() else [tool("setpriv"), "--bounding-set=-all"]
    done = subprocess.run(
        [*as_a_user, sys.executable, "-P", "-c", LOCKED_OUT, tmp_path],
        env=os.environ | {variable: value, "SPIRKIT_CACHE_MB": "0"},
        cwd=tmp_path if variable == "the working folder" else None,
        capture_output=True,
        text=True,
    )
    tmp_path.chmod(0o700)
    assert done.stdout == "k\n", done.stderr


def test_a_write_that_finds_no_room_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPIRKIT_CACHE_DIR", str(tmp_path))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        cache.write(cache.entry_for(1), b"data")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not [*tmp_path.iterdir()]


def test_an_empty_entry_is_evicted(tmp_path, monkeypatch):
    monkeypatch.setenv("SPIRKIT_CACHE_DIR", str(tmp_path))
    cache.entry_for(1).touch()
    cache.write(cache.entry_for(2), b"data")
    assert [*tmp_path.iterdir()] == [cache.entry_for(2)]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_source_in_a_wide_encoding_is_named(context, tmp_path, encoding):
    (path := tmp_path / "k.cl").write_text(SOURCE, encoding)
    for code in (path.read_bytes(), path):
        with pytest.raises(spirkit.ReadError, match="UTF-16 or UTF-32: save it as UTF-8"):
            spirkit.Program(context, code).build()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("blur.comp", b"// A blur.\r\n#version 450\r\nvoid main() {}", "GLSL source: compile it"),
        ("k.ocl", SOURCE.encode(), r"text, which spirkit.load reads from a \.cl"),
        ("k.spv", b"BC\xc0\xde\x35\x14\0\0", r"LLVM bitcode, .* a \.bc file"),
        ("k.bin", b"\x7fELF\2\1\1\0", "a driver's binary"),
    ],
)
def test_a_file_of_another_kind_is_named(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(spirkit.ReadError, match=f"{name}: this is {cause}"):
        spirkit.load(tmp_path / name)


def summing(queue, monkeypatch, doublings):
    """The code that the driver gets for 2 ** doublings reads, once it has given the right sum."""
    need_clang()
    source = "float f0(image2d_t m, int x) { return read_imagef(m, (int2)(x % 4, 0)).x; }"
    for n in range(doublings):
        source += (
            f"float f{n + 1}(image2d_t m, int x) {{ return f{n}(m, x) + f{n}(m, x + {2**n}); }}"
        )
    source += f"kernel void k(image2d_t m, int x, global float *o) {{ *o = f{doublings}(m, x); }}"
    built, build = [], driver_module.build
    monkeypatch.setattr(driver_module, "build", lambda *a: built.append(a[2]) or build(*a))
    kernel = spirkit.Program(queue.context, source, "buffer", "source").build("-O0").k
    image = spirkit.Image.from_array(queue, np.float32([[1, 2, 3, 6]]))
    assert launch(kernel, queue, (1,), image, 0, np.zeros(1, np.float32)) == [3 * 2**doublings]
    return built[0]


def test_hundreds_of_reads_share_their_code_and_are_not_vectorised(queue, monkeypatch):
    code = summing(queue, monkeypatch, 9)
    assert code.content.count("read_image2d") == 512 + 1
    assert "vec_type_hint" in code.content
    assert "-cl-opt-disable" not in code.options


@pytest.mark.parametrize("doublings", sampled([3, 13], in_ci=[3]))
def test_thousands_of_reads_are_not_optimised(queue, monkeypatch, doublings):
    if doublings == 3:
        monkeypatch.setattr(apply, "_MOST_OPTIMISED_ACCESSES", 7)
    assert "-cl-opt-disable" in summing(queue, monkeypatch, doublings).options
