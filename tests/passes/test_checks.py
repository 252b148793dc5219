"""What a checked launch finds, says and survives. `test_random_mistakes.py` has the usual kinds."""

import pickle
import warnings

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from support import kernel_text, launch, need_clang, spirv_as, to_device, tool, variants_of

import spirkit
from spirkit import lang as k
from spirkit.errors import UncheckedWarning
from spirkit.frontends.glsl import glsl_with_lines
from spirkit.runtime.launching import reports

pytestmark = [
    pytest.mark.also_on("pocl7", "pocl3", "rusticl"),
    pytest.mark.filterwarnings("error::spirkit.errors.UncheckedWarning"),
]
SYNC = "barrier(CLK_LOCAL_MEM_FENCE);"


@pytest.fixture(autouse=True)
def nothing_said(monkeypatch):
    monkeypatch.setattr(reports, "_said", set())


@pytest.fixture
def built(context):
    def built(body, parameters="global int *a", before="", options="", **keywords):
        need_clang()
        ids = "int i = get_global_id(0), l = get_local_id(0);"
        source = f"{before}kernel void k({parameters}) {{ {ids}\n{body}\n}}"
        return spirkit.Program(context, source, check=True, **keywords).build(f"-w {options}").k

    return built


def findings_of(kernel, queue, *arguments, size=(8,), local=(4,)):
    with pytest.raises(spirkit.CheckError) as caught:
        launch(kernel, queue, size, *arguments, local=local)
    return str(caught.value)


def test_a_finding_says_all_and_the_rest_of_the_launch_goes_on(built, queue):
    whole = to_device(queue, np.zeros(64, np.int32))
    part = whole.get_sub_region(0, 24)
    assert findings_of(built("a[i == 7 ? 9 : min(i, 5)] = 1;"), queue, part) == (
        "kernel 'k': the index 9 is outside a length of 6, in a write of 4 bytes at offset 36 of "
        "'a', which has 24 bytes\n  at <source>:2:27\n    a[i == 7 ? 9 : min(i, 5)] = 1;\n"
        "  first in work-item (7, 0, 0); count: 1"
    )
    cl.enqueue_copy(queue, got := np.empty(64, np.int32), whole)
    assert got.tolist() == [1] * 6 + [0] * 58


HELPERS = (
    "constant int primes[] = {2, 3, 5}; typedef struct { int step; global int *data; } View;"
    "typedef struct { int x, y; } Pair;"
    "View view(global int *a, int step) { View made = {step, a}; return made; }"
    "int at(View v, int i) { return i == 4 ? v.data[i * v.step] : 0; }"
)
MISTAKES = {
    "a[i + 2] = 0;": "count: 2",
    '#line 1 "far/away.cl"\n\na[9] = 1;': "far/away.cl:2:6\n    a[9] = 1;",
    "#line 1\na[9] = 2;": "<source>:1:6\n    a[9] = 2;",
    "global int *p = i ? a : 0; *p = 1;": "of a null pointer",
    "global int *p; if (i) p = a; *p = 1;": "of a null pointer",
    "a[0] = vload_half(16, (global half *)a);": "a read of 2 bytes at offset 32",
    "vstorea_half3((float3)(i), 4, (global half *)a);": "a write of 6 bytes at offset 32",
    "a[0] = frexp((float)i, a + 8);": "a write of 4 bytes at offset 32",
    "View v = view(a, 2), w = v; a[0] = at(w, i);": "offset 32 of 'a'",
    "global int *rows[2] = {a, a + 4}; rows[l][0] = 1;": "of 'rows', which has 16 bytes",
    f"local Pair best; Pair own = {{l, i}}; best = own; {SYNC} a[i] = best.x;": "of 'best' races",
    f"local int2 t[2]; t[0] = 0; {SYNC} t[0].y = l;": "of 't' races",
    "struct { int x, one[1], more[8]; } s; s.one[l] = 7; a[i] = s.more[i];": "outside a length of 1",
    "a[0] = primes[i];": "of 'primes', which has 12 bytes",
    "int4 v = (int4)(i); a[0] = v[i];": "outside a length of 4, in a vector",
    "local int t[8]; event_t e = async_work_group_copy(t, a + 1, 8, 0); wait_group_events(1, &e);": (
        "a read of 32 bytes at offset 4 of 'a'"
    ),
    f"local char c[4]; c[l & 2] = l; {SYNC} a[i] = c[0];": "of 'c' races",
    f"local int t[4]; for (int j = 0; j < 2; j++) {{ t[l] = j; {SYNC} a[i] += t[l ^ 1]; }}": "races",
    f"local int t[4]; t[l] = i; if (get_group_id(0)) {{ {SYNC} }} a[i] = t[l ^ 1];": "races",
    "local int t[4]; t[l] = i; barrier(CLK_GLOBAL_MEM_FENCE); a[i] = t[l ^ 1];": "races",
    f"local int n; n = 0; {SYNC} atomic_inc(&n); a[i] = n;": "of 'n' races",
    f"local int t[4]; {SYNC} atomic_inc(t + l);": "never written",
    f"if (l & 1) {{ {SYNC} }} else {{\n{SYNC} }}": "one waits at <source>:",
}


@pytest.mark.parametrize("body", MISTAKES)
def test_a_mistake(built, queue, body):
    warnings.filterwarnings("ignore", ".*it uses OpGroupAsyncCopy" if "async" in body else "none")
    warnings.filterwarnings("ignore", ".*loaded from memory" if "rows" in body else "none")
    kernel = built(body, before=HELPERS)
    assert MISTAKES[body] in findings_of(kernel, queue, np.zeros(8, np.int32))


HARMLESS = [
    "global int *end = a + 8; a[i] = end[-1 - i] * 0 + i;",
    "int t[2][2] = {{0}}; int *p = &t[0][0]; p[i & 3] = i; a[i] = p[i & 3];",
    "a[i] = i + get_global_offset(l + 1);",
    "a[i] = i < 8 ? i : a[i + 99];",
    f"local int flag; flag = 1; {SYNC} a[i] = i * flag;",
    f"local float4 t[4]; t[l].x = i; {SYNC} a[i] = t[l].x;",
    f"local char c[4]; c[l] = i; {SYNC} a[i] = c[l ^ 1] ^ 1;",
    f"local int n; if (!l) n = 0; {SYNC} atomic_inc(&n); {SYNC} a[i] = i + n - 4;",
    f"local int t[4]; t[l] = i; for (int j = l; j < 8; j += 4) {{ {SYNC} a[i] = t[l]; }}",
    f"if (i >= 8) return; local int t[4]; t[l] = i; {SYNC} a[i] = t[3 - l] ^ 3;",
    f"local int2 t[4]; t[l] = (int2)(0, i); {SYNC} t[l].y += t[3 - l].x; {SYNC} a[i] = t[l].y;",
    f"local int4 t; if (l == 0) t.xz = 0; if (l == 1) t.y = 0; {SYNC} a[i] = i + t.y + t.z;",
    f"local Pair all; all = ((global Pair *)a)[4 + l]; {SYNC} a[i] = i + all.y;",
    "a[i] = *(global int *)(((ulong)(a + i) + 3) & ~3UL) + i;",
]


@pytest.mark.parametrize("body", HARMLESS)
def test_what_only_looks_like_a_mistake(built, queue, body):
    (got,) = launch(built(body, before=HELPERS), queue, (8,), np.zeros(16, np.int32), local=(4,))
    assert got[:8].tolist() == [*range(8)]


@pytest.mark.parametrize(
    "body",
    [
        "while (a[i] != 5) i++; a[0] = i;",
        "int step = a[i + 8]; for (int j = 0; j < 9; j += step) a[0]++;",
        "uint n = a[i + 8]; for (uint j = 0; j <= n - 1; j++) a[1] ^= j;",
        f"local int n; if (!l) n = a[8]; {SYNC} if (l) for (int j = 0; j < 9; j += n) a[l]++;",
        f"while (a[8] == 0) {{ {SYNC} a[i]++; }}",
        f"while (atomic_cmpxchg(a + 8, 0, 1) == 0) ; {SYNC}",
    ],
)
def test_a_loop_that_a_mistake_has_made_endless_ends(built, queue, body):
    said = findings_of(built(body), queue, np.zeros(8, np.int32), size=(4096,))
    assert "so its work-item was ended" in said
    assert "barrier is not reached" not in said


@pytest.mark.parametrize(
    ("body", "remark"),
    [
        ("global int *all[] = {a, a + 1}; all[i & 1][i & ~1] = i;", "loaded from memory"),
        (
            f"local int n; n = 0; {SYNC} while (atomic_cmpxchg(&n, 0, 0)) ; a[i] = i;",
            "a loop waits for an atomic",
        ),
    ],
)
def test_what_cannot_be_checked_is_said_once(built, queue, body, remark):
    with warnings.catch_warnings(record=True, action="always") as said:
        for _ in range(2):
            (got,) = launch(built(body), queue, (8,), np.zeros(8, np.int32), local=(4,))
    assert got.tolist() == [*range(8)]
    assert [remark in str(each.message) for each in said if each.category is UncheckedWarning] == [
        True
    ]


@pytest.mark.once
def test_loops_that_no_mistake_can_prolong_leave_the_barriers_as_they_are(built, queue):
    body = f"local int t[4]; t[l] = 0; for (int j = 0; j < n; j++) t[l] += a[a[j]]; {SYNC} a[8 + i] = t[0];"
    kernel = built(body, "global int *a, int n")
    (got,) = launch(kernel, queue, (4,), np.ones(12, np.int32), 5, local=(4,))
    assert got[8:].tolist() == [5] * 4
    (variant,) = kernel.checking._executables[0].variants
    assert not any("not reached" in each.wording for each in variant.plan.checks.places)


def test_local_memory_that_leaves_no_room_for_its_shadow(built, queue, device):
    kernel = built(f"t[l] = i; {SYNC} a[i] = t[l];", "global int *a, local int *t")
    large = cl.LocalMemory(device.local_mem_size // 2)
    with pytest.warns(UncheckedWarning, match="too little of it is left"):
        (got,) = launch(kernel, queue, (8,), np.zeros(8, np.int32), large, local=(4,))
    assert got.tolist() == [*range(8)]


def test_a_kernel_that_takes_all_local_memory_runs_unchecked(built, queue, device):
    kernel = built(f"t[l] = i; {SYNC} a[i] = t[l];", "global int *a, local int *t")
    with pytest.warns(UncheckedWarning, match="is not checked"):
        arguments = np.zeros(8, np.int32), cl.LocalMemory(device.local_mem_size)
        (got,) = launch(kernel, queue, (8,), *arguments, local=(4,))
    assert got.tolist() == [*range(8)]


@pytest.mark.parametrize("type", ["image3d_t", "image2d_array_t"])
def test_a_write_behind_the_last_slice(built, queue, type):
    image = spirkit.Image.from_array(queue, np.zeros((7, 3, 2, 4), np.float32), type)
    kernel = built("write_imagef(a, (int4)(0, 1, i, 0), 1.0f);", f"write_only {type} a")
    assert "at (0, 1, 7) is outside 'a', which has 2×3×7" in findings_of(kernel, queue, image)


def test_a_generic_pointer_is_followed_into_each_space(built, queue, device):
    if not spirkit.device_target(device).has_feature("__opencl_c_generic_address_space"):
        pytest.skip("it has no generic pointers")
    body = "local int t[4]; int own[2]; int *p = l == 1 ? (int *)t : l ? (int *)own : (int *)a; p[5] = 1;"
    said = findings_of(
        built(body, options="-cl-std=CL3.0"), queue, np.zeros(8, np.int32), local=(2,)
    )
    assert "of 't', which has 16 bytes" in said
    assert "count: 4" in said


@pytest.mark.parametrize("strategy", ["buffer", "native", "tiled"])
def test_a_write_outside_an_image_under_any_strategy(built, queue, strategy):
    body = "write_imagef(a, (int2)(i, get_global_id(1)), 1.0f);"
    image = spirkit.Image.from_array(queue, np.zeros((30, 500, 4), np.uint8))
    kernel = built(body, "write_only image2d_t a", strategy=strategy)
    said = findings_of(kernel, queue, image, size=(30, 500), local=None)
    assert "is outside 'a', which has 500×30 pixels" in said
    assert f"count: {30 * 470}" in said
    assert (image.get()[..., 0] == 255 * (np.arange(500) < 30)).all()


@pytest.mark.once
@pytest.mark.needs("lowering")
def test_a_checked_filter_is_widened_and_gives_the_same_pixels(queue):
    need_clang()
    source = """kernel void k(image2d_t a, sampler_t s, write_only image2d_t b) {
        int2 p = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(b, p, 0.3f * read_imagef(a, s, p) + 0.7f * read_imagef(a, s, p + 1)); }"""
    pixels, results = np.random.default_rng(0).integers(0, 256, (40, 500, 4), np.uint8), []
    for check in False, True:
        program = spirkit.Program(queue.context, source, "buffer", check=check).build()
        src, dst = (spirkit.Image.from_array(queue, pixels) for _ in range(2))
        program.k(queue, (500, 40), None, src, spirkit.Sampler(), dst)
        results.append(dst.get())
    assert not variants_of(program)
    (checked,) = program._checking._executables[0].variants
    assert checked.plan.launch.lanes > 1
    np.testing.assert_array_equal(*results)


def test_a_module_without_lines_gives_the_instruction(context, queue):
    text = kernel_text("%far = OpInBoundsPtrAccessChain %int_p %data %2_\nOpStore %far %1_")
    kernel = spirkit.Program(context, spirv_as(text), check=True).build().k
    said = findings_of(kernel, queue, np.zeros(2, np.int32))
    assert "  at instruction " in said
    assert "    OpStore " in said


def test_a_shader_gives_its_line(context, queue):
    tool("glslangValidator")
    text = """#version 450
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer Data { float data[]; };
        void main() {
            data[gl_GlobalInvocationID.x] = float(data.length());
        }"""
    module = spirkit.Module(glsl_with_lines(text, "<cell>"))
    kernel = spirkit.Program(context, module, check=True).build().main
    assert "at <cell>:5\n    data[gl_G" in findings_of(kernel, queue, np.zeros(6, np.float32))


@pytest.mark.once
@pytest.mark.parametrize(
    "encoded", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")]
)
def test_a_loaded_file_and_its_header_give_their_lines(context, queue, tmp_path, encoded):
    need_clang()
    texts = {
        "set.h": "void set(global int *a) { a[9] = 1; /* {0} ä */ }\n",
        "k.cl": '#include "set.h"\nkernel void k(global int *a) {\n  set(a); a[8] = 2;\n}\n',
    }
    for name, text in texts.items():
        (tmp_path / name).write_bytes(encoded(text).encode())
    kernel = spirkit.Program(context, spirkit.load(tmp_path / "k.cl"), check=True).build().k
    said = findings_of(kernel, queue, np.zeros(2, np.int32))
    assert "set.h:1:3" in said
    assert "\n    void set(global int *a) { a[9] = 1; /* {0} ä */ }\n" in said
    assert "k.cl:3:16\n    set(a); a[8] = 2;\n" in said


@spirkit.kernel(check_bounds=True)
def reverse(data: k.Global[int]):
    tile, i = k.local_array(int, 4), k.get_local_id(0)
    tile[i] = data[i]
    data[i] = tile[3 - i]


@pytest.mark.once
def test_a_python_kernel_keeps_its_checks_and_lines_in_a_pickle(queue):
    said = findings_of(pickle.loads(pickle.dumps(reverse)), queue, np.zeros(4, np.int32))
    assert "of 'tile' races" in said
    assert "\n    data[i] = tile[3 - i]\n" in said


@spirkit.kernel(check_bounds=True)
def spread(data: k.Global[int]):
    for step in (4, 5, 6):
        data[step] = 1


@pytest.mark.once
def test_an_unrolled_line_is_one_place(queue):
    said = findings_of(spread, queue, np.zeros(4, np.int32))
    assert (said.count("data[step] = 1"), said[-9:]) == (1, "count: 24")


@pytest.mark.once
def test_a_launch_that_waits_for_the_user_raises_at_the_next(built, queue):
    kernel, data = built("a[i] = 1;"), cl.array.zeros(queue, 4, np.int32)
    gate = cl.UserEvent(queue.context)
    kernel(queue, (5,), None, data, wait_for=[gate])
    gate.set_status(cl.command_execution_status.COMPLETE)
    with pytest.raises(IndexError, match="the index 4 is outside"):
        kernel(queue, (4,), None, data)
    kernel(queue, (4,), None, data)
