"""`spirkit exec` and `enable_layer`, with hosts in the shell and in Python."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import textwrap

import pyopencl as cl
import pytest
from support import need_clang, tool

import spirkit
from layer.scripts import BLUR, BLURRED, python
from spirkit.layer import environment
from spirkit.layer.compiler.devices import marked_version
from spirkit.runtime.device import loader

pytestmark = pytest.mark.once


def rows(done):
    found = re.findall(r"^(\w+) +(\S+) +(\d+) +[\d.]+ +\S+ +(.*?) *$", done.stderr.decode(), re.M)
    return {name: rest for name, *rest in found}


def test_streams_arguments_and_the_status_pass_through(bare):
    script = 'cat; echo "$1" >&2; exit 7'
    done = bare.layered().run("sh", "-c", script, "sh", "--report $(x)", input=b"\xff in")
    assert (done.returncode, done.stdout, done.stderr) == (7, b"\xff in", b"--report $(x)\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGPIPE])
def test_a_signal_ends_a_host_that_has_started_the_layer(context, bare, number):
    forever = (
        "-init_hw_device",
        "opencl=o:0.0",
        "-f",
        "lavfi",
        "-i",
        "nullsrc",
        "-f",
        "rawvideo",
        "-",
    )
    command = bare.layered().command(tool("clinfo") if number == signal.SIGPIPE else tool("ffmpeg"))
    command += [] if number == signal.SIGPIPE else ["-nostdin", "-v", "quiet", *forever]
    with subprocess.Popen(command, env=bare.variables, stdout=subprocess.PIPE) as host:
        if number == signal.SIGPIPE:
            host.stdout.close()
        else:
            host.stdout.read(1)
            host.send_signal(number)
            host.stdout.read()
        assert host.wait() == (-number if number == signal.SIGPIPE else 255)  # FFmpeg's own.


def test_a_program_that_is_not_there_is_named(bare):
    done = bare.layered().run("no-such-program")
    assert done.returncode == 127
    assert b"cannot run 'no-such-program'" in done.stderr


def test_the_printed_variables_do_the_same(context, imageless):
    need_clang()
    printed = imageless.output(sys.executable, "-m", "spirkit", "exec", "--env").stdout.decode()
    variables = dict(line.split("=", 1) for line in shlex.split(printed))
    layers = [imageless.variables["OPENCL_LAYERS"], str(environment.shim_path())]
    assert variables["OPENCL_LAYERS"].split(":") == layers
    assert imageless.having(**variables).output(*python(BLUR)).stdout == BLURRED
    assert environment.variables(imageless.variables | variables, environment.Wishes()).items() >= {
        ("OPENCL_LAYERS", variables["OPENCL_LAYERS"])
    }


@pytest.mark.needs("lowering")
def test_the_report_and_what_is_left_to_the_driver(under):
    need_clang()
    done = under.having(PYOPENCL_NO_CACHE="1").layered("--report").output(*python(BLUR))
    assert done.stdout == BLURRED
    assert rows(done) == {
        "blur": ["buffer", "1", "16 lanes"],
        "plain": ["-", "1", "no: the driver's own build ran"],
    }


def test_with_a_route_nothing_is_left_to_the_driver(bare, route):
    need_clang()
    uncached = bare.having(PYOPENCL_NO_CACHE="1")
    done = uncached.layered("--report", "--route", route).output(*python(BLUR))
    assert rows(done)["plain"][0] == "buffer"


def test_a_host_in_another_environment_finds_the_strategies(bare, tmp_path):
    """It can import the package, as from a clone, but has nothing installed."""
    need_clang()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "v"], check=True)
    (tmp_path / "spirkit").symlink_to(spirkit.__path__[0])
    script = (
        f"import sys; sys.path += {sys.path!r}; import pyopencl; del sys.path[-{len(sys.path)}:]"
    )
    host = bare.having(PYTHONPATH=str(tmp_path), PYOPENCL_NO_CACHE="1").layered()
    done = host.run(tmp_path / "v/bin/python", "-c", script + textwrap.dedent(BLUR), cwd=tmp_path)
    assert done.stdout == BLURRED, done.stderr


def test_native_leaves_the_images_to_the_driver(context, bare):
    done = bare.layered("--report", "--strategy", "native").output(*python(BLUR))
    assert (done.stdout, rows(done)["blur"][0]) == (BLURRED, "-")


def test_one_call_turns_it_on_in_python(context, imageless):
    need_clang()
    script = "\n    import spirkit; spirkit.enable_layer()"
    assert imageless.output(*python(script + BLUR)).stdout == BLURRED
    assert imageless.run(*python(BLUR)).returncode == 1
    late = imageless.run(*python("\n    import pyopencl; pyopencl.get_platforms()" + script))
    assert b"OpenCL was used before enable_layer()" in late.stderr


def test_a_kernel_that_cannot_be_lowered_has_a_log(context, imageless):
    need_clang()
    script = '''
        import pyopencl as cl
        context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        cl.Program(context, """
            float4 again(read_only image2d_t m, int n) {
                return n ? again(m, n - 1) * again(m, n / 2) : read_imagef(m, (int2)0);
            }
            kernel void k(read_only image2d_t m, global float4 *p, int n) { *p = again(m, n); }""").build()
    '''
    errors = imageless.layered().run(*python(script)).stderr.decode()
    assert "BUILD_PROGRAM_FAILURE" in errors
    assert re.search("recurs", errors.partition("BUILD_PROGRAM_FAILURE")[2])


def test_clinfo_lists_the_same_platforms_and_finds_no_error(under):
    assert (
        under.layered().output(tool("clinfo"), "-l").stdout == under.output("clinfo", "-l").stdout
    )
    done = under.layered().output("clinfo")
    assert re.search(rb"Image support +Yes", done.stdout)
    assert re.search(rb"IL version +.*SPIR-V_1\.0", done.stdout)
    errors = [
        set(re.findall(rb"<.*error.*>", each.stdout)) for each in (done, under.output("clinfo"))
    ]
    assert errors[0] <= errors[1]
    assert not done.stderr


def test_pips_runtime_is_added_only_where_there_is_no_driver(bare, tmp_path, monkeypatch):
    if not loader.pip_runtime():
        pytest.skip("it is not installed")
    nothing = bare.having(OCL_ICD_VENDORS=str(tmp_path), XDG_DATA_HOME=str(tmp_path / "data"))
    assert b"Intel" in nothing.layered().output(tool("clinfo"), "-l").stdout
    assert "OCL_ICD_VENDORS" not in environment.variables(bare.variables, environment.Wishes())


def test_a_missing_shim_is_named(monkeypatch):
    monkeypatch.setattr(environment, "_SHIM", "absent.so")
    with pytest.raises(spirkit.Error, match=r"It needs a C\+\+ compiler"):
        environment.variables(os.environ, environment.Wishes())


def test_a_host_goes_on_without_the_layer_if_python_is_gone(context, bare):
    variables = environment.variables(bare.variables, environment.Wishes())
    done = bare.having(**variables | {"SPIRKIT_PYTHON": "/gone/python"}).output(tool("clinfo"))
    assert done.stderr.decode().splitlines() == [
        "spirkit: this Python is gone: /gone/python",
        "spirkit: the layer is off, and every call goes to the driver",
    ]


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("platform.get_devices()", "the host made no context"),
        (
            "with suppress(cl.Error): platform.get_devices(cl.device_type.ACCELERATOR)",
            "the host found no device",
        ),
        ("cl.Context(platform.get_devices())", "no kernel was launched"),
    ],
)
def test_the_report_says_why_nothing_ran(context, bare, tmp_path, script, problem):
    start = (
        "from contextlib import suppress; import pyopencl as cl; platform = cl.get_platforms()[0]\n"
    )
    machine = bare.layered("--report", "--report-json", str(tmp_path / "r.json"))
    assert f"spirkit: {problem}" in machine.output(*python(start + script)).stderr.decode()
    assert json.loads((tmp_path / "r.json").read_text())["problem"].startswith(problem)


def test_the_report_accounts_for_the_run(device, bare, cold, tmp_path):
    need_clang()
    (file := tmp_path / "r.json").write_text("from an earlier run")
    machine = cold(bare).having(PYOPENCL_NO_CACHE="1").layered("--report-json", str(file))
    reports = []
    for _ in range(2):
        assert b"Launches" not in machine.output(*python(BLUR)).stderr
        reports.append(json.loads(file.read_text()))
    first, second = ({name: part["count"] for name, part in r["parts"].items()} for r in reports)
    assert (first["cache hits"], second["cache misses"]) == (0, 0)
    assert first["cache misses"] == second["cache hits"] > 0
    assert [second[name] for name in ("start", "builds", "copies", "kernels", "trials")] == [
        1,
        3,
        1,
        2,
        0,
    ]
    assert reports[1]["devices"] == [f"{device.name.strip()} ({device.platform.name})"]
    assert 0 < reports[1]["parts"]["kernels"]["ms"] < reports[1]["ms"]


def test_a_report_that_cannot_be_written_is_refused_before_the_run(bare, tmp_path):
    done = bare.layered("--report-json", str(tmp_path / "no/r.json")).run("echo", "ran")
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"cannot write" in done.stderr


@pytest.mark.parametrize("own", ["7.1", "2026.22.11.0.18_160000.xmain-hotfix", "9" * 63])
def test_a_drivers_version_that_fits_64_bytes_still_does(own):
    marks = "spirkit 1 buffer", "spirkit 1 buffer checked", "spirkit 1 i32-sampler source checked"
    versions = {marked_version(own, each) for each in marks}
    assert len(versions) == len(marks)
    assert all(len(each) < 64 and each.startswith(own[:44]) for each in versions)


TYPES = """
    import pyopencl as cl
    kinds, (platform,) = cl.device_type, cl.get_platforms()

    def count(find):
        try:
            return len(find())
        except cl.Error as error:
            assert error.code == cl.status_code.DEVICE_NOT_FOUND
            return 0

    for kind in (kinds.GPU, kinds.CPU, kinds.CPU | kinds.ACCELERATOR, kinds.ALL):
        on = [(cl.context_properties.PLATFORM, platform)]
        made = lambda: cl.Context(dev_type=kind, properties=on).devices
        print(count(lambda: platform.get_devices(kind)), count(made))
    print(platform.get_devices()[0].type & (kinds.CPU | kinds.GPU) == kinds.GPU)
"""


@pytest.mark.also_on("pocl7", "pocl3")
@pytest.mark.parametrize("options", [(), ("--report",)])
def test_as_gpu_shows_a_cpu_as_a_gpu_in_every_selection(device, bare, options):
    if not device.type & cl.device_type.CPU:
        pytest.skip("the device is no CPU")
    assert bare.layered().output(*python(TYPES)).stdout.split() == b"0 0 1 1 1 1 1 1 False".split()
    shown = bare.layered("--as-gpu", *options).output(*python(TYPES))
    assert shown.stdout.split() == b"1 1 0 0 0 0 1 1 True".split()


@pytest.mark.needs("lowering")
def test_as_gpu_still_builds_for_the_cpu(context, bare):
    need_clang()
    done = bare.having(PYOPENCL_NO_CACHE="1").layered("--as-gpu", "--report").output(*python(BLUR))
    assert (done.stdout, rows(done)["blur"]) == (BLURRED, ["buffer", "1", "16 lanes"])


@pytest.mark.parametrize("shape", [(2, 1 << 16), (1 << 16, 2)])
def test_a_lowered_image_can_be_larger_than_the_drivers(context, bare, shape):
    need_clang()
    script = f'''
    import numpy as np, pyopencl as cl
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue, grey = cl.CommandQueue(context), cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
    pixels = np.empty({shape}, np.float32)
    size = pixels.shape[::-1]
    assert context.devices[0].image2d_max_width == context.devices[0].image2d_max_height == max(size)
    image = cl.create_image(context, 0, grey, size)
    cl.Program(context, """kernel void count(write_only image2d_t dst) {{
        int x = get_global_id(0), y = get_global_id(1);
        write_imagef(dst, (int2)(x, y), y * get_image_width(dst) + x);
    }}""").build().count(queue, size, None, image)
    cl.enqueue_copy(queue, pixels, image, origin=(0, 0), region=size)
    assert (pixels.ravel() == np.arange(pixels.size)).all()
    '''
    bare.layered().passes(*python(script))
