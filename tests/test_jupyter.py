"""The cell magics, the displays, `explain` and `compare`, in a real IPython shell."""

import base64
import io
import os
import shutil
from html.parser import HTMLParser

import nbclient
import nbformat
import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from IPython.core.interactiveshell import InteractiveShell
from PIL import Image as Pillow
from support import (
    ROOT,
    driver_image,
    kernel_text,
    launch,
    need_clang,
    spirv_as,
    to_device,
    tool,
    variants_of,
)

import spirkit
from spirkit import lang as k
from spirkit.base.installed import pip_library
from spirkit.frontends import clang
from spirkit.frontends.clang.opencl_clang import LIBRARY
from spirkit.strategies import BufferImages, Strategy

pytestmark = pytest.mark.once

STORE_TWO = kernel_text("OpStore %data %2_")
HOSTILE = "<img src=x onerror=alert(1)>$x$"


@pytest.fixture
def shell():
    shell = InteractiveShell.instance()
    shell.reset()
    shell.run_line_magic("load_ext", "spirkit")
    return shell


@pytest.fixture
def shown(shell):
    return lambda thing: shell.display_formatter.format(thing)[0]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.pictures, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.pictures.append(pixels_of(dict(attributes)["src"].partition(",")[2]))

    def handle_data(self, data):
        self.text += data


def pixels_of(png):
    return np.asarray(Pillow.open(io.BytesIO(png if type(png) is bytes else base64.b64decode(png))))


@spirkit.kernel
def shift(src: k.image2d_t, sampler: k.sampler_t, dst: k.WriteOnly[k.image2d_t], by: float):
    p = k.int2(k.get_global_id(0), k.get_global_id(1))
    k.write_imagef(dst, p, k.read_imagef(src, sampler, p + by))


def shift_launch(queue, channels=4):
    pixels = np.random.default_rng(0).random((20, 300, channels), np.float32)
    src, dst = (spirkit.Image.from_array(queue, each) for each in (pixels, pixels * 0))
    return queue, (300, 20), None, src, spirkit.Sampler(filter="linear"), dst, 0.75


# Magics


def test_opencl_cells(shell, queue):
    need_clang()
    source = "kernel void one(global int *a) { *a = N; }\nkernel void def(global int *a) { ++*a; }"
    shell.run_cell(f"%%opencl -D N=7\n{source}").raise_error()
    got = [launch(shell.user_ns[name], queue, (1,), np.int32([1]))[0] for name in ("one", "def_")]
    assert got == [7, 2]


def test_spirv_cells(shell, queue, capfd):
    shell.run_cell(f"%%spirv two\n{STORE_TWO}").raise_error()
    assert launch(shell.user_ns["two"], queue, (1,), np.int32([0])) == [2]
    assert "Defined two(global int* arg0)" in capfd.readouterr().out


@pytest.mark.parametrize("version", ["450", "310 es"])
def test_glsl_cells(shell, queue, version):
    tool("glslangValidator")
    shell.run_cell(f"""%%glsl halve
#version {version}
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data {{ float data[]; }};
void main() {{ data[gl_GlobalInvocationID.x] /= 2.0; }}
""").raise_error()
    (got,) = launch(shell.user_ns["halve"], queue, (3,), np.float32([2, 4, 6]))
    assert got.tolist() == [1, 2, 3]


def test_python_kernels_in_cells(shell, queue):
    shell.run_cell(
        "import spirkit\nfrom spirkit.lang import *\ndef helper(x):\n    return x + STEP"
    )
    cell = "STEP = 3\n%time 1\n@spirkit.kernel\ndef k(a: Global[int]):\n    a[0] = helper(a[0])"
    shell.run_cell(cell).raise_error()
    assert launch(shell.user_ns["k"], queue, (1,), np.int32([1])) == [4]


def test_a_kernel_in_a_cell_that_imports_what_it_calls(shell, queue, monkeypatch):
    """IPython compiles each statement alone, and with the futures of earlier cells."""
    monkeypatch.setattr(shell.compile, "flags", shell.compile.flags)
    shell.run_cell("from __future__ import annotations")
    shell.run_cell("""
import math, spirkit
from spirkit import lang
def make(unused):
    @spirkit.kernel
    def k(a: lang.Global[float]):
        a[0] = math.sqrt(a[lang.get_global_id(0)])
        return
        b: unused
    return k
k = make(None)
""").raise_error()
    assert launch(shell.user_ns["k"], queue, (1,), np.float32([4])) == [2]


@pytest.mark.parametrize(
    ("cell", "needs", "message"),
    [
        ("%%opencl\n\nkernel void k() { oops; }", "clang-22", "<source>:3:"),
        ("%%glsl\n#version 450\nvoid main() { oops; }", "glslangValidator", "stdin:3: 'oops'"),
        ("%%opencl\nint helper() { return 1; }", "clang-22", "has no kernel"),
        ("%%spirv\nOpCapability Kernel\nOpOops", None, "<cell>:3:1"),
        (f"%%spirv\n{kernel_text('OpStore %data %one')}", None, "OpStore needs"),
        (f"%%spirv a; b\n{STORE_TWO}", None, "a Python name"),
    ],
)
def test_a_faulty_cell_shows_its_message_and_no_traceback(shell, cell, needs, message, capfd):
    if needs:
        tool(needs)
    assert isinstance(shell.run_cell(cell).error_in_exec, spirkit.BuildError)
    printed = capfd.readouterr().out
    assert message in printed
    assert "Traceback" not in printed


@pytest.mark.parametrize(
    ("magic", "advice"),
    [("opencl", "needs a compiler. Install one with `"), ("glsl", "glslang-tools")],
)
def test_a_missing_compiler_is_named(shell, magic, advice, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(clang.finding, "pip_library", lambda _: None)
    assert advice in str(shell.run_cell(f"%%{magic}\nanything").error_in_exec)


# Displays


def test_a_module_shows_its_kernels_above_its_assembly(shown):
    page = Page(shown(shift)["text/html"])
    assert page.text.index("write_only image2d_t dst") < page.text.index(str(shift).strip())
    assert '<span class="keyword">OpImageWrite</span>' in shown(shift)["text/html"]


def test_names_from_a_module_stay_text(shown, queue):
    text = kernel_text("OpStore %data %2_", annotations=f'OpName %data "{HOSTILE}"')
    module = spirkit.load(spirv_as(text.replace('"k"', f'"{HOSTILE}"')))
    kernel = spirkit.Program(queue.context, module).build()[HOSTILE]
    explained = spirkit.explain(kernel, queue, (1,), None, to_device(queue, np.int32([0])))
    for html in (shown(module)["text/html"], shown(explained)["text/html"]):
        assert Page(html).text.count(HOSTILE) >= 2
        assert "img" not in Page(html).tags
        assert "$x$" not in html


def test_devices_show_as_a_table(shown, device):
    text = Page(shown(spirkit.devices())["text/html"]).text
    assert all(word in text for word in (device.name.strip(), "Route", "Strategy", "images"))


@pytest.mark.parametrize(
    ("texel", "format", "colour"),
    [
        (np.uint8([10, 20, 30, 40]), None, [10, 20, 30, 40]),
        (np.uint8([10, 20, 30, 40]), ("BGRA", "UNORM_INT8"), [30, 20, 10, 40]),
        (np.uint8([10, 20, 30, 40]), ("sRGBA", "UNORM_INT8"), [10, 20, 30, 40]),
        (np.float32([2, 0.2, np.nan, 0]), None, [255, 51, 0]),
        (np.float16([0.2]), None, 51),
        (np.uint8([9]), ("A", "UNORM_INT8"), 9),
        (np.uint16([0xF800]), ("RGB", "UNORM_SHORT_565"), [255, 0, 0, 255]),
        (np.int32([1000, 200]), None, [255, 51, 0]),
        (np.int32([1000, 200, 0, -5000]), None, [255, 51, 0]),
    ],
)
def test_an_image_shows_as_a_picture(shown, queue, texel, format, colour):
    image = spirkit.Image.from_array(
        queue, np.tile(texel, (2, 4, 1)), format=format and spirkit.Format(*format)
    )
    picture = pixels_of(shown(image)["image/png"])
    assert (picture.shape[:2], picture[0, 0].tolist()) == ((64, 128), colour)


@pytest.mark.parametrize(
    ("type", "shape", "size"),
    [
        ("image1d_t", (300,), (16, 300)),
        ("image2d_t", (4000, 1), (512, 16)),
        ("image3d_t", (9, 50, 50), (50, 200)),
        ("image2d_t", (3000, 1500), (512, 256)),
    ],
)
def test_pictures_of_other_shapes(shown, queue, type, shape, size):
    image = spirkit.Image.empty(queue, shape, np.uint8, type)
    assert pixels_of(shown(image)["image/png"]).shape == size


# explain


@pytest.mark.parametrize("route", ["auto", "source"])
@pytest.mark.needs("lowering")
def test_explain_shows_each_stage_the_plan_and_the_reason(shown, queue, route):
    program = spirkit.Program(queue.context, shift, route=route).build()
    arguments = shift_launch(queue)
    explained = spirkit.explain(program.shift, *arguments)
    assert (explained.strategy, explained.route) == ("buffer", program.route)
    assert "CPU" in explained.reason
    has_images = {name: "OpTypeImage" in str(each) for name, each in explained.stages.items()}
    assert has_images == {
        "read": True,
        "prepare": True,
        "strategy": False,
        "tune": False,
        "fit": False,
    }
    for module in explained.stages.values():
        spirkit.verify(module, strict=True)
    assert ("kernel void" in (explained.opencl_c or "")) == (program.route == "source")
    for text in (Page(shown(explained)["text/html"]).text, repr(explained)):
        assert all(
            each in text for each in ("3: texels, 4: width", "clamp_to_edge,linear", "16 pixels")
        )
    assert not arguments[5].get().any()


def test_explain_follows_the_arguments_and_the_strategy(queue):
    arguments = list(shift_launch(queue))
    assert spirkit.explain(shift, *arguments, strategy="tiled").reason == "it was asked for"
    arguments[3] = driver_image(queue, arguments[3].get(), arguments[3].format)
    explained = spirkit.explain(shift, *arguments)
    assert (explained.strategy, "cl.Image" in explained.reason) == ("native", True)
    with pytest.raises(spirkit.ArgumentError, match="cannot copy argument 'src'"):
        spirkit.compare(shift, *arguments)


@pytest.mark.parametrize("call", [spirkit.explain, spirkit.compare])
def test_mistakes_are_those_of_a_launch(queue, call):
    with pytest.raises(spirkit.ArgumentError, match="takes 4 arguments"):
        call(shift, queue, (1,), None)
    with pytest.raises(spirkit.ArgumentError, match="expected a kernel"):
        call(spirkit.Module(shift.to_bytes()), queue, (1,), None)


# compare


class OneWrongTexel(Strategy):
    name = "faulty"

    class Images(BufferImages):
        def store(self, image, position, colour):
            is_hit = (position[0] == 299) & (position[1] == 0)
            super().store(image, position, colour.builder.select(is_hit, colour + 0.5, colour))

    images = Images()


def test_compare_runs_every_strategy_on_every_device(queue):
    arguments = shift_launch(queue)
    runs = spirkit.compare(shift, *arguments)
    assert {(run.device, run.strategy) for run in runs} >= {
        (device, name)
        for device in spirkit.devices()
        for name in ("native", "buffer", "tiled", "i32-sampler")
    }
    assert all(run.seconds > 0 and run.difference < 1e-4 for run in runs), runs
    assert not arguments[5].get().any()


def test_compare_shows_a_wrong_texel_and_a_refusal(shown, queue, device):
    runs = spirkit.compare(
        shift,
        *shift_launch(queue, channels=3),
        strategies=["buffer", OneWrongTexel(), "native"],
        devices=[device],
    )
    assert [run.difference for run in runs] == [0, pytest.approx(0.5), None]
    (wrong,) = Page(shown(runs)["text/html"]).pictures
    assert np.argwhere(wrong).tolist() == [[0, 99], [1, 99]]
    assert "RGB,FLOAT" in runs[2].error
    assert "did not run" in shown(runs)["text/plain"]


def test_compare_starts_each_launch_from_the_arguments_as_given(queue, device):
    @spirkit.kernel
    def append(count: k.Global[int], items: k.Global[float]):
        at = k.atomic_inc(count[0])
        items[at if at < 4 else 1 << 30] = np.nan

    count, items = cl.array.zeros(queue, 1, np.int32), to_device(queue, np.zeros(4, np.float32))
    runs = spirkit.compare(append, queue, (4,), None, count, items, devices=[device])
    assert {run.difference for run in runs} == {0}
    assert count.get() == 0


def test_compare_takes_an_offset_and_an_empty_choice(queue, device):
    @spirkit.kernel
    def mark(out: k.Global[int]):
        out[(k.get_global_id(0) - 5) << 28] = 1

    launch = (mark, queue, (1,), None, to_device(queue, np.zeros(1, "V4")))
    runs = spirkit.compare(*launch, global_offset=(5,), strategies="buffer", devices=device)
    assert [run.difference for run in runs] == [0]
    assert spirkit.compare(*launch, global_offset=(5,), strategies=[]) == []
    assert spirkit.explain(*launch, global_offset=(5,)).kernel == "mark"


def test_compare_leaves_program_scope_variables_alone(queue, device):
    need_clang()
    source = "global int count; kernel void next(global int *out) { *out = ++count; }"
    program = spirkit.Program(queue.context, source).build("-cl-std=CL2.0")
    launch = (queue, (1,), None, cl.array.zeros(queue, 1, np.int32))
    assert {r.difference for r in spirkit.compare(program.next, *launch, devices=device)} == {0}
    program.next(*launch)
    assert launch[3].get() == 1


def test_compare_survives_a_driver_that_lacks_its_linker(queue, monkeypatch):
    arguments = shift_launch(queue)
    if "debian" in queue.device.driver_version:
        pytest.skip("the launch as given needs the linker")
    monkeypatch.setenv("PATH", "")
    for run in spirkit.compare(shift, *arguments, strategies=["tiled"]):
        assert ("`ld`" in (run.error or "")) == ("debian" in run.device.driver_version)


# Notebooks

# A plugin's lines

VENDOR = """\
from spirkit.strategies import *
from spirkit.testing import *
import spirkit
def check(images):
    case = Case("image2d_t", spirkit.Format("R", "FLOAT"), spirkit.Sampler(), may_widen=False)
    return check_strategy(type("Vendor", (Strategy,), {"images": images})(), context, cases=[case])
class Mine(BufferImages):
"""
HALVES_X = """\
    def fetch(self, image, position, scalar):  # here
        return super().fetch(image, [position[0] // 2, position[1]], scalar)
"""


def run_vendors_cell(shell, context, top, body):
    """It gives the cell's name, and the number of the line that is marked."""
    shell.push({"context": context})
    cell, name = top + VENDOR + body, f"Cell In[{shell.execution_count}]"
    shell.run_cell(cell, store_history=True).raise_error()
    return name, cell[: cell.index("# here")].count("\n") + 1


@pytest.mark.parametrize("top", ["", "\n\n", "%%time\n\n"])
@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("    def offset(self, image, x, y):  # here\n        return x", "{}, in Mine.offset: for"),
        ("    def fetch(self, image, *_):\n        image.y  # here", "{}, in Mine.fetch: Attrib"),
        ("    tile_width = 4\n    planes = (Plane((0,)),)  # here", "{}, in Mine: `planes`"),
        (HALVES_X, "it passes without Mine.fetch ({})"),
    ],
)
def test_a_report_names_a_plugins_cell(shell, shown, context, top, body, said):
    cell, line = run_vendors_cell(shell, context, top, body)
    report = shell.run_cell("check(Mine())", store_history=True).result
    assert said.format(f"{cell}, line {line}") in shown(report)["text/plain"]


def test_a_misspelt_hook_is_warned_of_at_its_cell(shell, context):
    with pytest.warns(UserWarning, match="did you mean 'offset'") as caught:
        place = run_vendors_cell(shell, context, "\n", "    tile_width = 4\n    ofset = 1  # here")
    assert [(each.filename, each.lineno) for each in caught] == [place]


NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_with_no_compiler_and_shows_pictures(context, path, tmp_path, monkeypatch):
    if linker := shutil.which("ld"):  # Debian's PoCL calls it.
        (tmp_path / "ld").symlink_to(linker)
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit it without outputs"
    if not pip_library(LIBRARY):  # The `cpu` extra brings a compiler that needs no PATH.
        notebook.cells = [e for e in notebook.cells if "opencl-c" not in e.metadata.get("tags", ())]
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", {}) for output in outputs)


# Checks

OFF_BY_ONE = """%%opencl step -D BY=1
// Moves on.
kernel void k(global const int *a, global int *b) {
  b[get_global_id(0)] = a[get_global_id(0) + BY];
}"""


def test_launches_are_checked_until_that_is_switched_off(shell, queue, monkeypatch):
    need_clang()
    shell.run_cell(OFF_BY_ONE).raise_error()
    step, (short, long) = shell.user_ns["step"], (np.arange(n, dtype=np.int32) for n in (4, 5))
    program = spirkit.Program(queue.context, step).build()
    for kernel in step, program.k:
        with pytest.raises(spirkit.CheckError, match=r"<source>:4:25\n    b\[get_global_id"):
            launch(kernel, queue, (4,), short, short)
        assert launch(kernel, queue, (4,), long, short)[1].tolist() == [1, 2, 3, 4]
    assert not variants_of(program)
    spirkit.check_launches(False)
    assert launch(program.k, queue, (4,), long, short)[1].tolist() == [1, 2, 3, 4]
    assert len(variants_of(program)) == 1


def test_help_has_const_and_the_comment_for_a_programs_kernel(shell, context):
    need_clang()
    shell.push({"program": spirkit.Program(context, OFF_BY_ONE.partition("\n")[2]).build("-DBY=1")})
    shown = shell.object_inspect_mime("program.k")["text/plain"]
    assert "a: global const int*" in shown
    assert "b: global int*" in shown
    assert "Moves on." in shown


def test_compare_finds_a_swapped_size_before_a_driver_can_die_of_it(queue, device):
    launch = shift_launch(queue)
    with pytest.raises(spirkit.CheckError, match="outside 'dst', which has 300×20 pixels"):
        spirkit.compare(shift, queue, (20, 30_000), *launch[2:], strategies=["native"])


@pytest.mark.needs("lowering")
def test_compare_keeps_a_read_without_addressing_from_a_drivers_image(queue, device):
    queue, size, local, src, _, dst, _ = shift_launch(queue)
    arguments = queue, size, local, src, spirkit.Sampler(addressing="none"), dst, 1e6
    native, ours = spirkit.compare(
        shift, *arguments, strategies=["native", "buffer"], devices=[device]
    )
    assert "is outside 'src'" in native.error
    assert ours.seconds


def test_compare_draws_no_picture_of_no_difference(shown, queue, device):
    runs = spirkit.compare(shift, *shift_launch(queue), strategies=["auto"], devices=[device])
    assert runs[0].difference == 0
    assert not Page(shown(runs)["text/html"]).pictures


def test_a_phones_picture_is_upright(queue):
    exif, saved = Pillow.Exif(), io.BytesIO()
    exif[274] = 6  # The camera was turned: the first column is the top.
    Pillow.fromarray(np.repeat(np.uint8([[255] * 8 + [0] * 24]), 16, 0)).save(
        saved, "JPEG", exif=exif
    )
    for picture in Pillow.open(saved), Pillow.open(saved).convert("RGBA"):
        got = spirkit.Image.from_array(queue, picture).get().reshape(32, 16, -1)[..., 0]
        assert got[:8].min() > 250
        assert got[8:].max() < 5


def cells_of(number):
    cells = nbformat.read(NOTEBOOKS[number - 1], 4).cells
    return [each.source for each in cells if each.cell_type == "code"]


def test_the_first_notebook_follows_a_smaller_picture_and_shows_a_mistake(shell, context, capfd):
    need_clang()
    for cell in cells_of(1):
        shell.run_cell(cell.replace("360, 480", "50, 70"), store_history=True).raise_error()
    said = capfd.readouterr().out
    assert "is outside 'dst', which has 70×50 pixels" in said
    assert "out[i] = numbers[i + 1] - numbers[i];\n  first in work-item (7, 0, 0)" in said


def test_the_fourth_notebook_checks_the_layout_as_it_was_last_edited(shell, context):
    cells = [each for each in cells_of(4) if "plt.figure" not in each]
    layout, check = (next(e for e in cells if word in e) for word in ("def offset", "cases = ["))
    edited = layout.replace("tile * 256", "tile * 255")
    for cell in *cells[: cells.index(check)], edited:
        shell.run_cell(cell, store_history=True).raise_error()
    assert not shell.run_cell(check).result.passed
