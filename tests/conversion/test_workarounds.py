"""Each row of the table of workarounds: the fault shows on the bare driver, and not under spirkit.

A demonstration is a script that prints "right" if all is well. It runs in a process of its own,
since many faults end that. `Program` is spirkit's class, or PyOpenCL's on the bare driver and under
the layer.
"""

import platform
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from support import in_new_process, need_clang, opcodes, produce

import spirkit
from spirkit.conversion.workarounds import POCL, Workaround

START = """
    import os, pathlib, signal, string
    from spirkit.layer.environment import Wishes, variables
    face, checks = "FACE", "CHECKS" in os.environ
    if checks:
        spirkit.check_launches()
    if face == "layer" and checks:
        os.environ.update(variables(os.environ, Wishes(check=True)))
    elif face == "layer":
        spirkit.enable_layer()
    queue = cl.CommandQueue(spirkit.create_context())
    context, is_bare = queue.context, face == "bare"
    Program = spirkit.Program if face == "Program" else cl.Program

    def report(is_right):
        print("right" if np.all(is_right) else "wrong")

    def computed(expression, type, *arrays):
        '''Of `x`, `y` and `z`, which are vectors or scalars of this type.'''
        source = f'''kernel void k(global {type} *a, global {type} *b, global {type} *c) {{
            size_t i = get_global_id(0); {type} x = a[i], y = b[i], z = c[i]; a[i] = {expression}; }}'''
        lanes = int(type.lstrip(string.ascii_letters) or 1)
        size = arrays[0].size // (4 if lanes == 3 else lanes)
        return launch(Program(context, source).build().k, queue, (size,), *(arrays * 3)[:3])[0]

    def widened(expression, pixels):
        '''Of `x`. The vectors are spirkit's own.'''
        type, suffix = {"f": ("float", "f"), "i": ("int", "i")}[pixels.dtype.kind]
        source = f'''kernel void k(read_only image2d_t src, write_only image2d_t dst) {{
            int2 at = (int2)(get_global_id(0), 0); {type} x = read_image{suffix}(src, at).x;
            write_image{suffix}(dst, at, {expression}); }}'''
        src, dst = (spirkit.Image.from_array(queue, pixels[None]) for _ in range(2))
        spirkit.Program(context, source).build().k(queue, (pixels.size, 1), None, src, dst)
        return dst.get()[0]

    def colour(read, pixels, format, type="image2d_t"):
        '''From one of the driver's own images, `m`.'''
        source = f'''kernel void k({type} m, global float4 *out) {{
            const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
            const sampler_t normalized = CLK_NORMALIZED_COORDS_TRUE | CLK_FILTER_NEAREST;
            *out = convert_float4({read}); }}'''
        owner = spirkit.Image.from_array(queue, pixels, type, spirkit.Format.parse(format))
        kernel = Program(context, source).build().k
        return launch(kernel, queue, (1,), owner.memory_in(None), np.zeros(4, np.float32))[0].tolist()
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
    Workaround.NO_SKIPPED_BARRIERS_IN_CHECKS: """
        source = '''kernel void k(global int *data, int one, int two) { int i = get_local_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (one) barrier(CLK_LOCAL_MEM_FENCE);
            if (one) { if (i == 6) atomic_inc(data + 8); else data[i] = 5; }
            if (two) barrier(CLK_LOCAL_MEM_FENCE);
            data[9 + i] = 2; }'''
        kernel = Program(context, source).build().k
        (got,) = launch(kernel, queue, (8,), np.zeros(17, np.int32), np.int32(1), np.int32(1), local=(8,))
        report(got == [5, 5, 5, 5, 5, 5, 0, 5, 1] + [2] * 8)
    """,
    Workaround.MARK_LIFETIMES_OF_ARRAYS: """
        module = produce('''kernel void k(global uint *data) { data += get_global_id(0);
            uint own[8] = {0}; *data = own[*data & 7] + 1; }''', "intel")
        code = spirkit.lower(module, target=spirkit.Target(vendor="another")).module.to_bytes()
        report(launch(Program(context, code).build().k, queue, (256,), np.arange(256, dtype=np.uint32))[0] == 1)
    """,
    Workaround.SPELL_OUT_MEMBERSHIP: """
        def of_five(call):
            source = f"kernel void k(global int *p) {{ p += get_global_id(0); *p = {call}; }}"
            kernel = Program(context, source).build("-cl-std=CL2.0").k
            return launch(kernel, queue, (5,), np.arange(5, dtype=np.int32) + 7, local=(5,))[0][:4]
        calls = "!!sub_group_elect()", "sub_group_broadcast_first(*p)", "get_sub_group_lt_mask().x"
        report(np.equal([*map(of_five, calls)], [[1, 0, 0, 0], [7, 7, 7, 7], [0, 1, 3, 7]]))
    """,
    Workaround.NO_SUB_GROUPS_WITHOUT_THE_VECTORISER: """
        source = '''HINT kernel void k(global int *p, global int *sizes) { int i = get_global_id(0);
            sizes[i] = get_max_sub_group_size();
            if (p[i] % 2) p[i] = sub_group_non_uniform_reduce_add(p[i]); }'''
        def is_right(option):
            kernel, data = Program(context, source).build(["-cl-std=CL2.0", *option]).k, np.arange(16, dtype=np.int32)
            got, sizes = launch(kernel, queue, (16,), data, data, local=(16,))
            sums = (data * (data % 2)).reshape(-1, sizes[0]).sum(1).repeat(sizes[0])
            return (got == np.where(data % 2, sums, data)) & (sizes > 1)
        hint = "-DHINT=__attribute__((vec_type_hint(float4)))"
        report([is_right([hint]), is_right(["-DHINT=", "-cl-opt-disable"])])
    """,
    Workaround.NO_VECTORS_FOR_MAD_SAT: """
        def is_right(type, dtype):
            limits, random = np.iinfo(dtype), np.random.default_rng(0)
            numbers = random.integers(limits.min, limits.max, (3, 512), dtype)
            numbers >>= random.integers(0, limits.bits, numbers.shape).astype(dtype)
            x, y, z = numbers.astype(object)
            return computed("mad_sat(x, y, z)", type, *numbers) == np.clip(x * y + z, limits.min, limits.max)
        types = {"int16": "i4", "uint4": "u4", "int": "i4", "long8": "i8", "ulong2": "u8"}
        hundreds = widened("mad_sat(x, -x, x - 100 + INT_MAX)", np.full(512, 100, np.int32))
        report([*map(is_right, types, types.values()), hundreds == 2**31 - 1 - 10_000])
    """,
    Workaround.GUARD_LARGE_ANGLES: """
        angles = np.full(64, 1e-3, np.float32)
        angles[[20, 21, 41, 62]] = 1e9, -3e30, np.nan, np.inf
        results = [
            (computed("sin(x)", "float16", angles), np.sin),
            (computed("(float4)(tan(x.xyz), tan(x.w))", "float4", angles), np.tan),
            (computed("cos(x)", "float", angles), np.cos),
            (computed("(sincos(x, &y), y)", "float4", angles), np.cos),
            (widened("tan(x)", angles), np.tan),
        ]
        report([np.allclose(got, f(np.float64(angles)), 1e-6, 0, True) for got, f in results])
    """,
    Workaround.NO_VECTORS_FOR_POWERS_OF_DOUBLES: """
        x, y = np.full(64, 8.4e-4), np.full(64, 2.1)
        x[3::8], y[5::8], x[6::8], y[6::8] = -1e30, np.inf, 1e-310, 0.5
        found = [(computed("pow(x, y)", "double8", x, y), np.power(x, y))]
        found.append((computed("fmod(y, x)", "double8", x, y * 7), np.fmod(y * 7, x)))
        report([np.allclose(got, expected, 1e-14, 0, True) for got, expected in found])
    """,
    Workaround.ALIGN_VECTORS_OF_HALVES: """
        source = '''kernel void k(global half *h, global float *f, int n) {
            float8 v = vload_half8(0, h + n); ((global char *)f)[n] = 0; if (n > 4) return;
            vstore_half8(v, 1, h + n); f[1] = n; if (n < 4) vstore_half8(v, 3, h + n);
            if (n < 3) vstore_half16_rtz(v.s0123456776543210, 2, h + n); }'''
        halves = np.arange(49, dtype=np.float16)
        got, _ = launch(Program(context, source).build().k, queue, (1,), halves, np.float32([0, 0]), np.int32(1))
        halves[9:17] = halves[25:33] = halves[33:41] = halves[1:9]
        halves[41:] = halves[8:0:-1]
        report(got == halves)
    """,
    Workaround.NO_STORES_OF_LONG_VECTORS: """
        module = produce('''kernel void k(global float8 *given, global float *f, global half *h) {
            vstore8(*given, 1, f); vstore_half8(*given, 1, h); vstore_half8_rtz(*given, 2, h); }''')
        numbers, kernel = np.arange(8, dtype=np.float32) + 1, Program(context, module.to_bytes()).build().k
        _, floats, halves = launch(kernel, queue, (1,), numbers, np.zeros(16, "f4"), np.zeros(24, "f2"))
        report([floats[8:] == numbers, halves[8:16] == numbers, halves[16:] == numbers])
    """,
    Workaround.FILL_IN_ALPHA: """
        outside = colour("read_imagef(m, border, (int2)(-1, 0))", np.float32([[7]]), "R,FLOAT")
        inside = colour("read_imagei(m, (int2)(0))", np.int32([[7]]), "R,SIGNED_INT32")
        report([outside, inside] == [[0, 0, 0, 1], [7, 0, 0, 1]])
    """,
    Workaround.ROUND_LAYERS: """
        layers = np.float32([5, 6, 7]).reshape(3, 1, 1, 1).repeat(4, 3)
        reads = "normalized, (float4)(0.5f, 0.5f, 1, 0)", "border, (float4)(0.5f)"
        found = [colour(f"read_imagef(m, {each})", layers, "RGBA,FLOAT", "image2d_array_t") for each in reads]
        report(found == [[6] * 4, [5] * 4])
    """,
    Workaround.NO_IMAGES_OF_ONE_HALF: """
        try:
            report(colour("read_imagef(m, (int2)(0))", np.float16([[0.5]]), "R,HALF_FLOAT")[0] == 0.5)
        except spirkit.UnsupportedError as refusal:
            report("gets its own images of R,HALF_FLOAT wrong" in str(refusal))
    """,
    Workaround.OPENCL_C_3_BY_DEFAULT: """
        source = '''kernel void k(global int *out) { *out = __OPENCL_C_VERSION__; }
            kernel void lowered(sampler_t sampler) {}'''
        settings = {"route": "source"} if face == "Program" else {}
        kernel = Program(context, source, **settings).build().k
        report(launch(kernel, queue, (1,), np.zeros(1, np.int32))[0] == (120 if is_bare else 300))
    """,
    Workaround.GUARD_DIVISORS: """
        source = "kernel void k(global int *data) { data[0] /= data[1]; data[1] = 7; }"
        source += "kernel void lowered(sampler_t sampler) {}"  # A division alone stays the driver's.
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
            kernel = Program(context, source).build().k
            report(launch(kernel, queue, (1,), owner.memory_in(None), np.zeros(1, np.int32))[0] == 5)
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
        code = source if is_bare else produce(source).to_bytes()
        os.environ["PATH"] = os.environ["POCL_CACHE_DIR"]
        try:
            launch(Program(context, code).build().k, queue, (1,), np.zeros(1, np.int32))
        except (spirkit.BuildError, cl.Error) as refusal:
            report("`ld`" in str(refusal))
    """,
    Workaround.DISGUISE_GUARDED_LOADS: """
        source = "kernel void k(global int *a) { int n = a[1] << 30; a[0] = n < 4 ? a[n] : 7; }"
        if not is_bare:  # A guard alone stays the driver's, so another fault has to take the program.
            source += "constant int t = 1, *constant p[] = {&t}; kernel void o(global int *a) { *a = *p[*a]; }"
        report(launch(Program(context, source).build().k, queue, (1,), np.int32([0, 1]))[0][0] == 7)
    """,
    Workaround.STATE_ALIGNMENTS: """
        from conversion.test_vulkan import compiled
        shader = compiled('''#version 450
            layout(binding = 0) buffer B { vec4 x[]; };
            void main() { uint i = gl_GlobalInvocationID.x; x[i].xyz = x[i].yzw * 2; }''')
        (kernel,) = Program(context, spirkit.lower(shader).module.to_bytes()).build().all_kernels()
        report(launch(kernel, queue, (1,), np.float32([1, 2, 3, 4]))[0] == [4, 6, 8, 4])
    """,
    Workaround.NO_ADDRESSES_IN_CONSTANTS: """
        source = '''constant int t[3] = {4, 5, 6}; constant int *constant p[2] = {t + 1, t + 2};
            kernel void k(global int *a) { *a = *p[*a]; }'''
        report(launch(Program(context, source).build().k, queue, (1,), np.int32([1]))[0] == 6)
    """,
    Workaround.NO_COLOURS_OF_HALVES: """
        source = '''#pragma OPENCL EXTENSION cl_khr_fp16 : enable
            kernel void k(image2d_t a, write_only image2d_t b) {
                write_imageh(b, (int2)(0), read_imageh(a, CLK_ADDRESS_CLAMP, (int2)(0)) * (half)2); }'''
        a, b = (driver_image(queue, np.ones((1, 1, 4), np.float16), spirkit.Format("RGBA", "HALF_FLOAT")) for _ in "ab")
        Program(context, source).build().k(queue, (1,), None, a, b)
        cl.enqueue_copy(queue, got := np.zeros(4, np.float16), b, origin=(0, 0), region=(1, 1))
        report(got == 2)
    """,
    Workaround.NO_JUMPS_INTO_LOOPS: """
        module = produce('''kernel void k(global uint *a, global uint *marks) {
            int i = get_global_id(0), rounds = 2; uint b = a[i];
            if (b & 1) goto middle;
            do { if (marks[8]) marks[i] = b; middle: b = b * 33 + 1; } while (--rounds > 0);
            a[i] = b; }''')
        kernel, numbers = Program(context, module.to_bytes()).build().k, np.arange(8, dtype=np.uint32)
        signal.alarm(10 if is_bare else 100)
        got, marks = launch(kernel, queue, (8,), numbers, np.ones(9, np.uint32))
        report([got == numbers * 1089 + 34, marks[:8] == numbers * 33 + 1])
    """,
    Workaround.NO_OPTIMISER: """
        source = '''kernel void k(global uint *a) { uint i = get_global_id(0), v = a[i];
            switch (v & 3) { case 0: a[i + 4] = 5; break; case 1: a[i] = 6; break;
                             case 2: a[i] = a[7] * 7; break; case 3: a[i] = v << 1; } }'''
        (got,) = launch(Program(context, source).build().k, queue, (4,), np.uint32([4, 5, 6, 7, 0, 0, 0, 1]))
        report(got == [4, 6, 7, 14, 5, 0, 0, 1])
    """,
}
# These cost only time, which no test measures. Other tests look at the code and at the choice.
OF_SPEED = {Workaround.VOLATILE_LOADS_FOR_BLENDS, Workaround.KEEP_ITS_IMAGES_AND_LANES}
# By the drivers of these tests, what the table has to give them.
ON_EVERY_POCL = """GUARD_LARGE_ANGLES GUARD_DIVISORS GROUPS_THAT_FIT_THE_STACK NO_BINARIES
    FILL_IN_ALPHA OPENCL_C_3_BY_DEFAULT NO_SKIPPED_BARRIERS_IN_CHECKS"""
ON_X86, ON_ARM = "ALIGN_VECTORS_OF_HALVES", "NO_STORES_OF_LONG_VECTORS"
IS_ARM = platform.machine() == "aarch64"
ON_EVERY_POCL += f" {ON_X86}" * (not IS_ARM)
ON_LATER_POCLS = (
    f"{ON_EVERY_POCL} OPENCL_C_3_FOR_IMAGES NO_BALLOTS DISGUISE_NESTED_LOOPS {ON_ARM * IS_ARM}"
)
EXPECTED = {
    "intel": """NO_VECTORISING_OF_RECURRENCES MARK_LIFETIMES_OF_ARRAYS HIDE_LOCAL_VARIABLES
        NO_VECTORS_FOR_MAD_SAT SPELL_OUT_MEMBERSHIP NO_SUB_GROUPS_WITHOUT_THE_VECTORISER
        VOLATILE_LOADS_FOR_BLENDS""",
    "pocl7": f"{ON_LATER_POCLS} NO_REPEATED_LOADS",
    "pocl6": f"{ON_LATER_POCLS} LOOK_FOR_THE_LINKER",
    "pocl3": f"""{ON_EVERY_POCL} NO_QUERIES_OF_BUFFER_IMAGES LOOK_FOR_THE_LINKER ROUND_LAYERS
        NO_VECTORS_FOR_POWERS_OF_DOUBLES NO_IMAGES_OF_ONE_HALF""",
    "rusticl": """DISGUISE_GUARDED_LOADS STATE_ALIGNMENTS NO_ADDRESSES_IN_CONSTANTS
        NO_COLOURS_OF_HALVES NO_JUMPS_INTO_LOOPS KEEP_ITS_IMAGES_AND_LANES""",
    "oclgrind": "NO_OPTIMISER",
}
# PoCL has a library for each kind of CPU, and these faults are in those for one extension.
NEEDS_OF_THE_CPU = {
    Workaround.NO_VECTORS_FOR_POWERS_OF_DOUBLES: "avx512f",
    Workaround.ALIGN_VECTORS_OF_HALVES: "f16c",
}
CPU = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
ON_THIS_KIND = [each for each in DEMONSTRATIONS if each.name != (ON_X86 if IS_ARM else ON_ARM)]
ON_THIS_CPU = [each for each in ON_THIS_KIND if NEEDS_OF_THE_CPU.get(each, "") in CPU]
pytestmark = [pytest.mark.also_on("pocl7", "pocl3", "rusticl"), pytest.mark.oclgrind]


def outcome(script, face, folder, **environment):
    """The driver's cache is new, so that it has to compile."""
    text = textwrap.dedent(START).replace("FACE", face) + textwrap.dedent(script)
    caches = dict.fromkeys(("POCL_CACHE_DIR", "SPIRKIT_CACHE_DIR"), str(folder))
    done = in_new_process(text, PYOPENCL_NO_CACHE="1", **caches, **environment)
    if done.returncode < 0:
        return "dead"
    return done.stdout.strip() or (
        "no build" if "BUILD_PROGRAM_FAILURE" in done.stderr else done.stderr
    )


def test_each_has_a_demonstration_and_a_driver():
    assert DEMONSTRATIONS.keys() == set(Workaround) - OF_SPEED
    assert {ON_X86, ON_ARM, *" ".join(EXPECTED.values()).split()} == Workaround.__members__.keys()


def test_a_driver_gets_its_own(device, driver):
    names = {each.name for each in spirkit.device_target(device).workarounds}
    assert names == set(EXPECTED.get(driver, "").split())


@pytest.fixture(params=ON_THIS_KIND, ids=lambda each: each.name)
def workaround(request, context, driver):
    if request.param.name not in EXPECTED.get(driver, ""):
        pytest.skip("this driver has no such fault")
    need_clang()
    return request.param


@pytest.mark.parametrize("workaround", ON_THIS_CPU, indirect=True, ids=lambda each: each.name)
def test_the_fault_shows_on_the_bare_driver(workaround, tmp_path):
    # `import spirkit` would switch off one of them.
    found = outcome(DEMONSTRATIONS[workaround], "bare", tmp_path, POCL_PREGION_VALUE_REMAT="1")
    assert found in ("wrong", "dead", "no build")


def test_what_arm_gets_for_long_vectors_is_right_on_any_processor(run, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    module = produce("""kernel void k(global float8 *given, global float *f, global half *h) {
        vstore8(*given, 1, f); vstore_half8(*given, 0, h); vstore_half8_rtz(*given, 1, h); }""")
    target = spirkit.Target(vendor=POCL, driver_version="6.0", is_cpu=True)
    lowered, numbers = spirkit.lower(module, target=target).module, np.arange(8, dtype="f4") + 2051
    assert not opcodes(lowered) & {"cl.vstoren", "cl.vstore_halfn", "cl.vstore_halfn_r"}
    _, floats, halves = run(lowered, (1,), numbers, np.zeros(16, "f4"), np.zeros(16, "f2"))
    assert floats.tolist() == [0] * 8 + [*numbers]
    assert halves.tolist() == [*numbers.astype("f2"), *numbers // 2 * 2]


@pytest.mark.parametrize("face", ["Program", "layer"])
def test_the_fault_is_gone_under_spirkit(workaround, face, tmp_path):
    if workaround is Workaround.NO_REPEATED_LOADS:  # What the driver keeps must not be used again.
        assert outcome(EXCHANGE, face, tmp_path, POCL_PREGION_VALUE_REMAT="1") == "wrong"
    checks = "1" if workaround is Workaround.NO_SKIPPED_BARRIERS_IN_CHECKS else None
    script = DEMONSTRATIONS[workaround]
    assert outcome(script, face, tmp_path, POCL_PREGION_VALUE_REMAT=None, CHECKS=checks) == "right"
