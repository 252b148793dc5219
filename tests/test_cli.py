import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from passes.test_repair import defective
from PIL import Image as Pillow
from support import ROOT, need_clang, produce, spirv_val, tool

import spirkit
from spirkit.cli import main

pytestmark = pytest.mark.once

SOURCE = """
#define P (int2)(get_global_id(0), get_global_id(1))
kernel void scale(read_only image2d_t src, sampler_t s, write_only image2d_t dst, float4 by) {
    write_imagef(dst, P, read_imagef(src, s, P) * by); }
kernel void next(read_only image2d_t src, write_only image2d_t dst) { write_imageui(dst, P, read_imageui(src, P) + 1); }
kernel void add(global float *a, global float *b, int n) { int i = get_global_id(0); b[i] = a[i] += n; }
"""
PIXELS = np.arange(2 * 3 * 3, dtype=np.uint8).reshape(2, 3, 3) * 10


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Pillow.fromarray(PIXELS).save("in.png")


@pytest.fixture
def compiled():
    Path("k.spv").write_bytes(produce(SOURCE).to_bytes())


def cli(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def test_devices(device):
    assert device.name.strip() in cli("devices")


def test_with_no_driver_the_message_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr("pyopencl.get_platforms", list)
    for command in ("devices", "demo"):
        assert "pip install intel-opencl-rt" in cli(command, 1)


def test_info(compiled):
    output = cli("info k.spv")
    assert re.search(r"kernel scale\n.*\n0 +src +image2d_t +read_only", output)
    assert "Opaque types: read_only image2d_t, sampler_t" in output


@pytest.mark.parametrize("arguments", ["", "in.png"])
def test_demo(context, arguments):
    rows = re.findall(r"^(\S+) +\w+ +[\d.]+ ms +(\S+)", cli(f"demo {arguments} -o out.png"), re.M)
    assert {"native", "buffer", "tiled", "i32-sampler"} <= dict(rows).keys()
    assert float(dict(rows)["buffer"]) < 1e-5
    assert Pillow.open("out.png").size == ((3, 2) if arguments else (1024, 1024))


def test_lower_writes_every_kernel_and_imports_no_driver(compiled):
    script = "import sys; sys.modules['pyopencl'] = None; from spirkit.cli import main; main()"
    subprocess.run(
        [sys.executable, "-c", script, "lower", "k.spv", "-s", "buffer", "-o", "out.spv"],
        check=True,
    )
    assert list(spirkit.load("out.spv").kernels) == ["scale", "next", "add"]
    assert spirv_val(Path("out.spv").read_bytes()) == ""


def test_the_plan_file_of_version_1(compiled):
    cli("lower k.spv -k scale -s tiled --format src=rgba,unorm_int8 --plan plan.json -o out.spv")
    assert json.loads(Path("plan.json").read_text()) == json.loads(
        (ROOT / "tests/data/plan-v1.json").read_text()
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("info absent.spv", "cannot read absent.spv"),
        ("info in.png", "not a SPIR-V binary"),
        ("lower k.spv -k blur -o out", "no kernel 'blur'"),
        ("lower k.spv -s fast -o out", "no strategy 'fast'"),
        ("lower k.spv --format nobody=R,FLOAT -o out", "no argument 'nobody'"),
        ("lower k.spv --format by=R,FLOAT -o out", "is float4, which has no format"),
        ("lower k.spv --sampler s=repeat -o out", "needs normalized"),
        ("lower k.spv -o out --plan absent/plan.json", "cannot write absent/plan.json"),
        ("demo k.spv -o out", "cannot read the picture k.spv"),
    ],
)
def test_an_error_is_a_message_and_leaves_the_output_alone(compiled, line, message):
    Path("out").write_text("precious")
    assert message in cli(line, 1)
    assert Path("out").read_text() == "precious"
    assert sorted(path.name for path in Path().iterdir()) == ["in.png", "k.spv", "out"]


def test_as_dis_and_val(compiled):
    Path("again.spvasm").write_text(cli("dis k.spv"))
    cli("as again.spvasm")
    assert spirkit.load("again.spv").to_bytes() == spirkit.load("again.spvasm").to_bytes()
    assert spirkit.load("again.spv").kernels == spirkit.load("k.spv").kernels
    assert cli("val again.spv --strict") == "again.spv is valid\n"
    Path("defective.spv").write_bytes(defective("any of integers").to_bytes())
    assert "valid once repaired" in cli("val defective.spv")
    assert "Warning: kernel 'k': OpAny or OpAll" in cli("val defective.spv --strict", 1)
    assert "two modules export" in cli("link k.spv again.spv -o both.spv", 1)


def test_run_on_pictures(context, compiled):
    cli("run k.spv scale in.png clamp,nearest out.png 1,0.5,0,1")
    np.testing.assert_array_equal(Pillow.open("out.png"), PIXELS * [1, 0.5, 0])
    cli("run k.spv scale in.png clamp out.npy:2x4x1:float32 -255,0,0,0")
    np.testing.assert_allclose(
        np.load("out.npy")[..., 0], np.pad(PIXELS[..., 0] * -1.0, [(0, 0), (0, 1)]), rtol=1e-6
    )
    cli("run k.spv next in.png out.png")
    np.testing.assert_array_equal(Pillow.open("out.png"), PIXELS + 1)


def test_run_on_arrays(context, compiled):
    np.save("a.npy", np.arange(4, dtype=np.float32))
    cli("run k.spv add a.npy=changed.npy out=b.npy -2 --global 3")
    assert np.load("changed.npy").tolist() == [-2, -1, 0, 3]
    assert np.load("b.npy").tolist() == [-2, -1, 0, 0]
    np.save("a.npy", np.arange(4.0))
    assert "holds float64" in cli("run k.spv add a.npy out=b.npy 1", 1)
    assert "takes 3 arguments, but got 1" in cli("run k.spv add a.npy", 1)


def test_run_with_checks_writes_no_file_after_a_mistake(context, compiled):
    np.save("a.npy", np.arange(4, dtype=np.float32))
    said = cli("run k.spv add a.npy=changed.npy out=b.npy 1 --global 5 --check", 1)
    assert "the index 4 is outside a length of 4" in said
    assert not Path("changed.npy").exists()


@pytest.mark.needs("lowering")
def test_bench_checks_and_reports(context):
    need_clang()
    assert "geometric mean" in cli(
        "bench blur3-rgba8 lut3d-* shape-tile --size 64 --rounds 2 --json times.json --plot gains.svg"
    )
    assert "<!-- lut3d-rgba8 -->" in Path("gains.svg").read_text()
    assert len(json.loads(Path("times.json").read_text())["seconds"]["blur3-rgba8"]["driver"]) == 2


@pytest.mark.exhaustive
def test_bench_measures_shapes_overheads_and_the_layer(context):
    need_clang()
    tool("ffmpeg")
    cli("bench shape-* --size 64 --rounds 1 --overheads --layer --json times.json")
    report = json.loads(Path("times.json").read_text())
    assert len(report["seconds"]) == 12
    assert {
        "µs for a launch, more than without",
        "FFmpeg's geometric mean: the layer's time / its C filter's",
    } < {*report["overheads"]}


def test_the_c_host_runs_as_its_readme_says(il):
    need_clang()
    tool("cc")
    shutil.copytree(ROOT / "examples/c_host", ".", dirs_exist_ok=True)
    script = re.search(r"```sh\n(.*?)```", Path("README.md").read_text(), re.S)[1]
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    }
    if os.environ.get("PYOPENCL_CTX", "intel") == "intel" and "OCL_ICD_FILENAMES" in os.environ:
        environment["OCL_ICD_VENDORS"] = os.environ["OCL_ICD_FILENAMES"]
    done = subprocess.run(
        ["sh", "-ec", script], env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    expected = np.minimum(np.arange(8) * 10 + 5, 70) + np.arange(4)[:, None] * 50
    np.testing.assert_array_equal(np.loadtxt(done.stdout.splitlines()), expected)


@pytest.mark.exhaustive
@pytest.mark.parametrize("how", ["clone", "wheel", "git"])
def test_the_demo_runs_from_a_new_installation(how):
    def run(*command, **keywords):
        clean = {
            k: v
            for k, v in os.environ.items()
            if not k.startswith(("OCL_", "PYOPENCL", "PYTHONPATH"))
        }
        return subprocess.run(
            command, env=clean | path, check=True, stdout=subprocess.PIPE, text=True, **keywords
        ).stdout

    path = {}
    run("git", "clone", "-q", ROOT, "clone")
    if how == "clone":
        assert "Wrote" in run("make", "demo", cwd="clone")
        return
    run(sys.executable, "-m", "venv", "venv")
    if how == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "-o", "dist", "clone")
    wanted = (
        f"{next(Path('dist').iterdir())}[cpu]"
        if how == "wheel"
        else f"spirkit[cpu] @ git+file://localhost{ROOT}"  # An older pip needs a host.
    )
    Path("venv/bin/git").symlink_to(tool("git"))
    path["PATH"] = str(Path("venv/bin").absolute())  # From here on there is no compiler.
    run("venv/bin/pip", "install", "-q", wanted)
    assert "geometric mean" in run("spirkit", "bench", "tone-rgba8", "--size=64", "--rounds=1")
    assert "Wrote" in run("venv/bin/spirkit", "demo")
    assert "(spirkit " in run("venv/bin/spirkit", "exec", "--", tool("clinfo"))


@pytest.mark.exhaustive
def test_without_a_c_compiler_the_rest_installs():
    subprocess.run(["git", "clone", "-q", ROOT, "clone"], check=True)
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", "site", "./clone"]
    subprocess.run(
        install, env=os.environ | dict.fromkeys(("CC", "CXX"), "/nonexistent"), check=True
    )
    command = [sys.executable, "-m", "spirkit", "exec", "--", "true"]
    done = subprocess.run(command, cwd="site", capture_output=True, text=True, check=False)
    assert done.returncode
    assert "needs a C++ compiler" in done.stderr
