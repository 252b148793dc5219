"""What a newcomer sees of kernels, and of mistakes, in a real IPython shell."""

import re
import traceback

import numpy as np
import pyopencl as cl
import pytest
from IPython.core.interactiveshell import InteractiveShell
from PIL import Image as Pillow
from support import intels_compiler, launch, need_clang, tool

import spirkit
from spirkit import lang as k

pytestmark = pytest.mark.once

PYTHON = '''@spirkit.kernel
def blur(p: k.Global[k.uchar], queue: k.uint, src: k.image2d_t):
    """Softens it."""
    p[0] = {}
'''
OPENCL_C = """%%opencl
// Not this.
int helper(void) { return 1; }

// Softens it.
kernel void blur(global uchar *p, uint queue, image2d_t src) { *p = 1; }
"""
LINEAR_ON_INTEGERS = """kernel void k(image2d_t src, global int4 *out) {
    const sampler_t linear = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP;
    *out = read_imagei(src, linear, (float2)(0));
}"""
UNDEFINED = (
    "int helper(int);\nkernel void k(image2d_t src, global int *a) {\n    *a = helper(*a);\n}"
)


@pytest.fixture
def shell():
    shell = InteractiveShell.instance()
    shell.reset()
    shell.run_cell("%load_ext spirkit\nimport spirkit\nfrom spirkit import lang as k")
    return shell


@pytest.fixture(params=["", "intel"])
def compiler(request, monkeypatch):
    intels_compiler() if request.param else need_clang()
    monkeypatch.setenv("SPIRKIT_CLANG", request.param)


def failure_of(shell, cell, **keywords):
    return str(shell.run_cell(cell, **keywords).error_in_exec)


@pytest.mark.parametrize("cell", [PYTHON.format(1), OPENCL_C])
def test_help_has_the_arguments_and_the_docstring(shell, cell):
    shell.run_cell(cell).raise_error()
    shown = shell.object_inspect_mime("blur")["text/plain"]
    shown = " ".join(re.sub(r"\x1b\[.*?m", "", shown).split())
    assert "local_size, p: global uchar*, queue_: uint, src: read_only image2d_t, *," in shown
    assert "Docstring: Softens it. Type" in shown
    assert not re.search(r"\*args|Op[A-Z]|SPIR-V", shown)
    assert "String form" in shell.object_inspect_mime("spirkit")["text/plain"]


def test_a_cell_shows_the_compilers_warnings(shell, compiler, capfd):
    shell.run_cell(
        "%%opencl\nkernel void k(global int *a, int y) { if (y = 2) *a = y; }"
    ).raise_error()
    assert "<source>:2:45: warning: using the result of an assignment" in capfd.readouterr().err


def test_a_cell_with_an_undefined_function_defines_nothing(shell, compiler, capfd):
    message = failure_of(shell, f"\n%%opencl\n{UNDEFINED}")
    assert re.search(
        r"'helper' is unresolved.*\nat <source>:5:10\n    \*a = helper\(\*a\);$", message
    )
    assert "Defined" not in capfd.readouterr().out


@pytest.mark.parametrize("source", [LINEAR_ON_INTEGERS, UNDEFINED])
def test_a_refusal_is_at_a_line_of_the_source(queue, compiler, source, tmp_path):
    (path := tmp_path / "k.cl").write_text(source)
    src, line = spirkit.Image.empty(queue, (2, 2, 4), np.int32), source.splitlines()[2]
    for code, name in ((source, "<source>"), (path, "k.cl")):
        with pytest.raises(spirkit.Error, match=rf"\nat .*{name}:3:\d+\n{re.escape(line)}$"):
            launch(spirkit.Program(queue.context, code).build().k, queue, (1,), src, np.zeros(4))


@pytest.mark.parametrize(
    ("cell", "place"),
    [
        ("%%opencl\n\nkernel void k() { oops; }", "<source>:5:"),
        ("%%spirv\n\nOpOops", "<cell>:5:"),
        ("%%glsl\n\n#version 450\nvoid main() { oops; }", "stdin:6:"),
    ],
)
def test_blank_lines_above_a_magic_count(shell, cell, place):
    tool("glslangValidator")
    assert place in failure_of(shell, f"\n  \n{cell}")


@pytest.mark.parametrize("store_history", [False, True])
@pytest.mark.parametrize("top", ["", "\n\n", "%%time\n", "\n%%time\n\n"])
def test_a_python_kernels_error_names_the_cell(shell, top, store_history):
    place = f"Cell In[{shell.execution_count}], line {4 + top.count(chr(10))}, in blur"
    message = failure_of(shell, top + PYTHON.format("k.lenght(1.0)"), store_history=store_history)
    assert f"has no attribute `lenght`: did you mean `length`?\n  {place}\n" in message


def test_a_kernel_and_its_helper_under_time(shell, queue):
    helper = "%%time\ndef twice(x):\n    y{} = x * 2\n    return y"
    for cell in (helper.format(""), "first = twice", helper.format(": k.uchar")):
        shell.run_cell(cell, store_history=True).raise_error()
    cell = "%%time\n@spirkit.kernel\ndef f(a: k.Global[int]):\n    a[0] = first(a[0])"
    shell.run_cell(cell, store_history=True).raise_error()
    assert launch(shell.user_ns["f"], queue, (1,), np.int32([400])) == [800]


def test_a_misspelt_name_gets_a_suggestion(shell):
    assert "`quue` is not defined: did you mean `queue`?" in failure_of(
        shell, PYTHON.format("quue")
    )


@spirkit.kernel
def first(src: k.image2d_t, out: k.Global[k.uint]):
    out[0] = k.read_imageui(src, (0, 0)).x


@spirkit.kernel
def copy(src: k.image2d_t, dst: k.WriteOnly[k.image2d_t]):
    k.write_imagef(dst, (0, 0), k.read_imagef(src, (0, 0)))


def test_a_wrong_argument_has_none_of_our_frames(queue):
    for kernel in (copy, spirkit.Program(queue.context, copy).build().copy):
        with pytest.raises(spirkit.Error, match="argument 0") as caught:
            kernel(queue, (1,), None, 1, 2)
        shown = "".join(traceback.format_exception(caught.value))
        assert re.findall(r'File "(.*?)"', shown) == [__file__]


def test_a_jpeg_is_told_to_get_a_fourth_channel(queue):
    src, dst = (spirkit.Image.from_array(queue, Pillow.new("RGB", (4, 4))) for _ in range(2))
    launch = (queue, (1,), None, src, dst)
    (run,) = spirkit.compare(copy, *launch, strategies=["native"], devices=[queue.device])
    assert "convert('RGBA')" in run.error


def test_a_files_name_is_no_array(queue):
    with pytest.raises(spirkit.Error, match=r"pass PIL.Image.open\('me.jpg'\)"):
        spirkit.Image.from_array(queue, "me.jpg")


def test_the_format_that_is_suggested_fits_the_array(queue):
    pixels, out = np.full((2, 2), 1000, np.uint16), np.zeros(1, np.uint32)
    with pytest.raises(spirkit.Error, match="format=") as caught:
        launch(first, queue, (1,), spirkit.Image.from_array(queue, pixels), out)
    format = eval(str(caught.value).partition("format=")[2], {"cl": cl})
    assert launch(
        first, queue, (1,), spirkit.Image.from_array(queue, pixels, format=format), out
    ) == [1000]


@pytest.mark.parametrize(
    ("above", "docstring"),
    [
        ("// Copyright\n#define N 4 /* taps */", None),
        ("// Copyright\n", None),
        ("/* One\n * two */\n__attribute__((reqd_work_group_size(4 / 2, 1, 1)))", "One\ntwo"),
    ],
)
def test_only_the_comment_right_above_is_the_docstring(shell, above, docstring):
    shell.run_cell(f"%%opencl\n{above}\nkernel void z() {{}}").raise_error()
    assert shell.user_ns["z"].__doc__ == docstring
