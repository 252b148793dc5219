"""Each row of the table of workarounds: the fault shows on the bare driver, and not under spirkit.

A demonstration is a script that prints "right" if all is well. It runs in a process of its own,
since many faults end that. `Program` is PyOpenCL's class or spirkit's.
"""

import textwrap

import pytest
from support import in_new_process, need_clang

import spirkit
from spirkit.conversion.workarounds import Workaround

START = """
    import os, pathlib, signal
    queue = cl.CommandQueue(spirkit.create_context())
    context, is_bare = queue.context, BARE
    Program = cl.Program if is_bare else spirkit.Program

    def report(is_right):
        print("right" if np.all(is_right) else "wrong")

    def pixels_from(expression, pixels):
        '''Of `c`, for each pixel. The bare driver gets the vectors that widening makes for spirkit.'''
        size, type = (pixels.size, 1), {"f": "float", "i": "int", "u": "uint"}[pixels.dtype.kind]
        if is_bare:
            source = f'''kernel void k(global {type}16 *p) {{
                p += get_global_id(0); {type}16 c = *p; *p = {expression}; }}'''
            return launch(cl.Program(context, source).build().k, queue, (size[0] // 16,), pixels)[0]
        suffix = {"float": "f", "int": "i", "uint": "ui"}[type]
        source = f'''kernel void k(read_only image2d_t src, write_only image2d_t dst) {{
            int2 at = (int2)(get_global_id(0), 0); {type} c = read_image{suffix}(src, at).x;
            write_image{suffix}(dst, at, {expression}); }}'''
        src, dst = (spirkit.Image.from_array(queue, pixels[None]) for _ in range(2))
        spirkit.Program(context, source).build().k(queue, size, None, src, dst)
        return dst.get()[0]
"""
EXCHANGE = """
    source = '''kernel void k(global int *data) { local int ring[8]; int i = get_local_id(0);
        ring[i] = data[i]; barrier(CLK_LOCAL_MEM_FENCE);
        int other = ring[(i + 1) & 7]; barrier(CLK_LOCAL_MEM_FENCE);
        ring[i] += other; data[i] = ring[i]; }'''
    data = np.arange(8, dtype=np.int32) + 1
    (got,) = launch(Program(context, source).build().k, queue, (8,), data, local=(8,))
    report(got == data + np.roll(data, -1))
"""
DEMONSTRATIONS = {
    Workaround.NO_VECTORISING_OF_RECURRENCES: """
        source = '''kernel void k(global int *data) { int a = 0, b = 1, n = data[get_global_id(0)];
            for (int i = 0; i < n; i++) { int sum = a + b; a = b; b = sum; }
            data[get_global_id(0)] = a; }'''
        (got,) = launch(Program(context, source).build().k, queue, (8,), np.arange(8, dtype=np.int32))
        report(got == [0, 1, 1, 2, 3, 5, 8, 13])
    """,
    Workaround.HIDE_LOCAL_VARIABLES: """
        source = '''kernel void k(global int *data) { local int room[2]; room[1] = 4;
            *(local int *)((ulong)room + *data) = 7; *data = room[1]; }'''
        report(launch(Program(context, source).build().k, queue, (1,), np.int32([4]))[0] == 7)
    """,
    Workaround.NO_BALLOTS: """
        source = "kernel void k(global int *data) { *data = sub_group_broadcast_first(7); }"
        kernel = Program(context, source).build("-cl-std=CL3.0").k
        report(launch(kernel, queue, (1,), np.int32([4]))[0] == 7)
    """,
    Workaround.DISGUISE_NESTED_LOOPS: """
        source = '''kernel void k(global float *data, int n) { local float shared[8];
            uint i = get_local_id(0);
            for (int round = 0; round < n; round++) { float own[4];
                for (int j = 0; j < 4; j++) own[j] = data[i];
                if (i & 1) shared[i / 2] = own[3];
                barrier(CLK_LOCAL_MEM_FENCE);
                for (uint s = 0; s < i / 2; s++) { int j = 0; do own[j] += shared[s]; while (++j < n + 3); }
                for (int j = 0; j < 4; j++) own[j] += shared[0];
                barrier(CLK_LOCAL_MEM_FENCE);
                if (i == 7) shared[0] = own[3];
                for (int j = 0; j < 4; j++) if (i + j < n * 8) data[i] = own[j]; } }'''
        kernel = Program(context, source).build().k
        (got,) = launch(kernel, queue, (8,), np.ones(8, np.float32), np.int32(1), local=(8,))
        report(got == np.arange(8) // 2 + 2)
    """,
    Workaround.NO_VECTORS_FOR_MAD_SAT: """
        signed, unsigned = np.full(64, 100, np.int32), np.full(64, 2**32 - 100, np.uint32)
        report([
            pixels_from("mad_sat(c, -c, c - 100 + INT_MAX)", signed) == 2**31 - 1 - 10_000,
            pixels_from("mad_sat(c, c, c + 101)", unsigned) == 2**32 - 1,
        ])
    """,
    Workaround.GUARD_LARGE_ANGLES: """
        angles = np.full(64, 1e-3, np.float32)
        angles[20] = 1e9
        report(np.isclose(np.delete(pixels_from("sin(c)", angles), 20), np.sin(1e-3), 1e-6))
    """,
    Workaround.GUARD_DIVISORS: """
        source = "kernel void k(global int *data) { data[0] /= data[1]; data[1] = 7; }"
        kernel = Program(context, source).build().k
        signal.signal(signal.SIGFPE, signal.SIG_DFL)
        report(launch(kernel, queue, (1,), np.int32([1, 0]))[0][1] == 7)
    """,
    Workaround.OPENCL_C_3_FOR_IMAGES: """
        source = "kernel void k(image2d_t image, global float *out) { *out = read_imagef(image, (int2)(0)).x; }"
        image = driver_image(queue, np.ones((1, 1, 4), np.float32), spirkit.Format("RGBA", "FLOAT"))
        program = cl.Program(context, source) if is_bare else spirkit.Program(context, source, route="source")
        report(launch(program.build("-cl-std=CL1.2").k, queue, (1,), image, np.zeros(1, np.float32))[0] == 1)
    """,
    Workaround.NO_QUERIES_OF_BUFFER_IMAGES: """
        source = "kernel void k(image1d_buffer_t image, global int *out) { *out = get_image_width(image); }"
        owner = spirkit.Image.empty(queue, (5, 4), np.float32, "image1d_buffer_t")
        try:
            launch(Program(context, source).build().k, queue, (1,), owner._memory(None), np.zeros(1, np.int32))
        except spirkit.UnsupportedError as refusal:
            report("cannot query an image1d_buffer_t" in str(refusal))
    """,
    Workaround.GROUPS_THAT_FIT_THE_STACK: """
        source = '''kernel void k(global int *out) { int own[4096] = {0}, i = get_global_id(0);
            for (int j = 0; j < 9 + out[i]; j++) own[j * i % 4096] += 1;
            barrier(CLK_LOCAL_MEM_FENCE); out[i] = own[0]; }'''
        report(launch(Program(context, source).build().k, queue, (65536,), np.zeros(65536, np.int32))[0] > 0)
    """,
    Workaround.NO_REPEATED_LOADS: EXCHANGE,
    Workaround.NO_BINARIES: """
        program = Program(context, "kernel void k(global int *out) { *out = 1; }").build()
        launch(program.k, queue, (1,), np.zeros(1, np.int32))
        if is_bare:
            program.binaries
        report(len(list(pathlib.Path(os.environ["POCL_CACHE_DIR"]).rglob("*.so"))) == 1)
    """,
    Workaround.LOOK_FOR_THE_LINKER: """
        source = "kernel void k(global int *out) { *out = 1; }"
        code = source if is_bare else produce(source)
        os.environ["PATH"] = os.environ["POCL_CACHE_DIR"]
        try:
            launch(Program(context, code).build().k, queue, (1,), np.zeros(1, np.int32))
        except spirkit.BuildError as refusal:
            report("`ld`" in str(refusal))
    """,
    Workaround.NO_OPTIMISER: """
        source = '''kernel void k(global uint *a) { uint i = get_global_id(0), v = a[i];
            switch (v & 3) { case 0: a[i + 4] = 5; break; case 1: a[i] = 6; break;
                             case 2: a[i] = a[7] * 7; break; case 3: a[i] = v << 1; } }'''
        (got,) = launch(Program(context, source).build().k, queue, (4,), np.uint32([4, 5, 6, 7, 0, 0, 0, 1]))
        report(got == [4, 6, 7, 14, 5, 0, 0, 1])
    """,
}
# By the drivers of these tests, what the table has to give them.
ON_EVERY_POCL = "GUARD_LARGE_ANGLES GUARD_DIVISORS GROUPS_THAT_FIT_THE_STACK NO_BINARIES"
EXPECTED = {
    "intel": "NO_VECTORISING_OF_RECURRENCES NO_VECTORS_FOR_MAD_SAT HIDE_LOCAL_VARIABLES",
    "pocl7": f"{ON_EVERY_POCL} OPENCL_C_3_FOR_IMAGES NO_REPEATED_LOADS NO_BALLOTS DISGUISE_NESTED_LOOPS",
    "pocl3": f"{ON_EVERY_POCL} NO_QUERIES_OF_BUFFER_IMAGES LOOK_FOR_THE_LINKER",
    "oclgrind": "NO_OPTIMISER",
}
pytestmark = pytest.mark.oclgrind


def outcome(script, is_bare, folder, **environment):
    """The driver's cache is new, so that it has to compile."""
    text = textwrap.dedent(START).replace("BARE", str(is_bare)) + textwrap.dedent(script)
    caches = dict.fromkeys(("POCL_CACHE_DIR", "SPIRKIT_CACHE_DIR"), str(folder))
    done = in_new_process(text, PYOPENCL_NO_CACHE="1", **caches, **environment)
    if done.returncode < 0:
        return "dead"
    return done.stdout.strip() or (
        "no build" if "BUILD_PROGRAM_FAILURE" in done.stderr else done.stderr
    )


def test_each_has_a_demonstration_and_a_driver():
    assert DEMONSTRATIONS.keys() == set(Workaround)
    assert set(" ".join(EXPECTED.values()).split()) == Workaround.__members__.keys()


def test_a_driver_gets_its_own(device, driver):
    names = {each.name for each in spirkit.device_target(device).workarounds}
    assert names == set(EXPECTED.get(driver, "").split())


@pytest.fixture(params=Workaround, ids=lambda each: each.name)
def workaround(request, context, driver):
    if request.param.name not in EXPECTED.get(driver, ""):
        pytest.skip("this driver has no such fault")
    need_clang()
    return request.param


@pytest.mark.once
def test_the_fault_shows_on_the_bare_driver(workaround, tmp_path):
    # `import spirkit` would switch off one of them.
    found = outcome(DEMONSTRATIONS[workaround], True, tmp_path, POCL_PREGION_VALUE_REMAT="1")
    assert found in ("wrong", "dead", "no build")


def test_the_fault_is_gone_under_spirkit(workaround, tmp_path):
    if workaround is Workaround.NO_REPEATED_LOADS:  # What the driver keeps must not be used again.
        assert outcome(EXCHANGE, False, tmp_path, POCL_PREGION_VALUE_REMAT="1") == "wrong"
    assert (
        outcome(DEMONSTRATIONS[workaround], False, tmp_path, POCL_PREGION_VALUE_REMAT=None)
        == "right"
    )
