"""Kernels from Zig's own SPIR-V back end. They need the `ziglang` wheel."""

import sys
from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
from support import output_of, spirv_val

import spirkit

pytestmark = pytest.mark.exhaustive
HEAD = """const std = @import("std");
const gpu = std.spirv;
const kernel: std.lang.CallingConvention = .{ .spirv_kernel = .{ .x = 4, .y = 1, .z = 1 } };
"""
TARGET = ["-target", "spirv64-opencl", "-mcpu", "opencl_v2+int8+int16+int64+generic_pointer"]
IDS = np.arange(16, dtype=np.uint32)
WORDS = IDS**7 + 3
FLOATS = np.float32(IDS * 7 % 16).reshape(4, 4).repeat(4, 0)
RECORDS = np.array(
    [(i / 2, 250, -i) for i in range(16)], np.dtype([("x", "f4"), ("n", "u1"), ("v", "i8")], True)
)


def of_words(body, before=""):
    return f"""{before}
    export fn k(data: [*]addrspace(.global) u32) callconv(kernel) void {{
        const i = gpu.global_invocation_id[0];
        {body} }}"""


def collatz(n):
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


def bits(x):
    flags = (x >= 16) << 16 | (x >= 4) << 17
    return (x + 30) % 32 | 32 - x.bit_length() << 8 | flags | min(x, 9) << 20


PRIMES = np.uint32([2, 3, 5, 7, 11, 13, 17, 19])
KERNELS = {
    "ids": (
        of_words("""data[i] = gpu.local_invocation_id[0] + 10 * gpu.workgroup_id[0]
            + 100 * @reduce(.Add, gpu.num_workgroups * gpu.workgroup_size);"""),
        [WORDS],
        IDS % 4 + IDS // 4 * 10 + 1800,
    ),
    "an axis chosen at run time": (
        of_words("const sizes: [3]u32 = gpu.num_workgroups; data[i] = sizes[i % 3];"),
        [WORDS],
        np.where(IDS % 3, 1, 4),
    ),
    "the address of an id": (
        of_words(
            "data[i] = first(if (i < 6) &gpu.global_invocation_id else &gpu.local_invocation_id);",
            "noinline fn first(p: *addrspace(.input) const @Vector(3, u32)) u32 { return p[0]; }",
        ),
        [WORDS],
        np.where(IDS < 6, IDS, IDS % 4),
    ),
    "floats and numbers as arguments": (
        """export fn k(y: [*]addrspace(.global) f32, a: f32, n: u32) callconv(kernel) void {
            const i = gpu.global_invocation_id[0];
            if (i < n) y[i] = @mulAdd(f32, a, y[i], @abs(y[i] - 8)); }""",
        [np.float32(IDS), 0.5, 13],
        np.where(IDS < 13, IDS / 2 + abs(IDS - 8.0), IDS),
    ),
    "a loop on 64 bits": (
        of_words("""var n: u64 = i + 1; var steps: u32 = 0;
            while (n > 1) : (steps += 1) n = if (n % 2 == 0) n / 2 else 3 * n + 1;
            data[i] = steps;"""),
        [WORDS],
        [collatz(n + 1) for n in range(16)],
    ),
    "shared memory": (
        of_words(
            """const own = gpu.local_invocation_id[0];
            tile[own] = data[i]; gpu.workgroupBarrier(); data[i] = tile[3 - own];""",
            'const tile = @extern(*addrspace(.shared) [4]u32, .{ .name = "tile" });',
        ),
        [WORDS],
        WORDS[IDS ^ 3],
    ),
    "unions, optionals and errors": (
        of_words(
            """const shape: Shape = switch (i % 3) {
                0 => .{ .square = i }, 1 => .{ .box = .{ .w = i, .h = 5 } }, else => .none };
            data[i] = (area(shape) orelse 77) + 1000 * (half(i) catch 9);""",
            """const Shape = union(enum) { square: u32, box: struct { w: u32, h: u32 }, none };
            fn area(s: Shape) ?u32 {
                return switch (s) { .square => |a| a * a, .box => |b| b.w * b.h, .none => null }; }
            fn half(n: u32) error{Odd}!u32 { return if (n % 2 == 1) error.Odd else n / 2; }""",
        ),
        [WORDS],
        [[i * i, 5 * i, 77][i % 3] + 1000 * (9 if i % 2 else i // 2) for i in range(16)],
    ),
    "a table and a private array": (
        of_words(
            """var sums: [8]u32 = undefined; var total: u32 = 0;
            for (primes, 0..) |prime, j| { total += prime; sums[j] = total; }
            data[i] = sums[i % 8] * primes[7 - i % 8];""",
            "const primes = [_]u32{ 2, 3, 5, 7, 11, 13, 17, 19 };",
        ),
        [WORDS],
        np.tile(PRIMES.cumsum() * PRIMES[::-1], 2),
    ),
    "odd widths and overflow": (
        of_words("""const x = data[i]; const small: u5 = @truncate(x);
            const sum = @addWithOverflow(x, 0xfffffff0); const product = @mulWithOverflow(x, 0x40000000);
            data[i] = @as(u32, small +% 30) | @as(u32, @clz(x)) << 8 | @as(u32, sum[1]) << 16
                | @as(u32, product[1]) << 17 | @as(u32, @min(x, 9)) << 20;"""),
        [WORDS],
        [*map(bits, WORDS.tolist())],
    ),
    "vectors": (
        """const V = @Vector(4, f32);
        export fn k(data: [*]addrspace(.global) V) callconv(kernel) void {
            const i = gpu.global_invocation_id[0]; const v = data[i];
            const r = @shuffle(f32, v, undefined, @Vector(4, i32){ 3, 2, 1, 0 });
            data[i] = @select(f32, v > r, v * r, @floor(r * @as(V, @splat(0.5)))); }""",
        [FLOATS],
        np.where(FLOATS[:, ::-1] < FLOATS, FLOATS * FLOATS[:, ::-1], FLOATS[:, ::-1] // 2),
    ),
    "structs in a buffer": (
        # Zig extends the sign of a `u8` that it widens straight to an `i64`.
        """const Record = extern struct { x: f32, n: u8, v: i64 };
        fn bump(r: *Record, by: u8) void { r.n +%= by; r.v -= @as(u32, r.n); r.x *= 2; }
        export fn k(data: [*]addrspace(.global) Record) callconv(kernel) void {
            const i = gpu.global_invocation_id[0]; var r = data[i];
            bump(&r, @intCast(i)); data[i] = r; }""",
        [RECORDS],
        np.array([(i, (250 + i) % 256, -i - (250 + i) % 256) for i in range(16)], RECORDS.dtype),
    ),
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    if find_spec("ziglang") is None:
        pytest.skip("needs the ziglang wheel")
    folder = tmp_path_factory.mktemp("zig")

    @cache
    def compiled(source, mode):
        (folder / "k.zig").write_text(HEAD + source)
        command = [sys.executable, "-m", "ziglang", "build-obj", folder / "k.zig", *TARGET]
        command += ["--cache-dir", folder, "--global-cache-dir", folder, "-fno-llvm", "-O", mode]
        output_of([*command, f"-femit-bin={folder / 'k.spv'}"])
        return spirkit.load(folder / "k.spv")

    return compiled


@pytest.mark.parametrize("mode", ["Debug", "ReleaseFast"])
@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_computes_what_its_source_says(run, route, compiled, name, mode):
    source, arguments, expected = KERNELS[name]
    module = compiled(source, mode)
    assert spirv_val(spirkit.lower(module).module) == ""
    (out,) = run(module, (16,), *arguments, local=(4,), route=route)
    np.testing.assert_array_equal(out, expected)
