"""Seeded random image kernels in OpenCL C, of every shape that the vectoriser takes.

They compute in unsigned integers and have no races, so any two builds must agree exactly.
"""

import random

WIDTH, HEIGHT, TABLE, COUNTS, PLANES = 96, 8, 256, 16, 3
GROUPS = [(16, 2), (32, 1), (8, 4), (48, 2)]
FEATURES = ("buffers", "atomics", "arrays", "groups", "barriers")
FRAME = f"""
constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
#define W {WIDTH}
#define N {WIDTH * HEIGHT}
kernel void k(read_only image2d_t src, write_only image2d_t dst, global uint *out,
              global const uint *table, global uint *counts, int n) {{
    local uint tile[128];
    int x = POSITION, y = get_global_id(1), at = y * W + x;
    uint4 v = read_imageui(src, edge, (int2)(x, y));
    uint a = v.x, b = v.y, c = n, t[8] = {{0}};
    uint2 pairs[3] = {{v.xy, v.zw, (uint2)(1, 2)}};
    write_imageui(dst, (int2)(x, y), (uint4)(1));
    BODY
    write_imageui(dst, (int2)(x, y), v + (uint4)(a, b, c, LAST));
}}
"""
# `old` may be the buffer `out`, and `before` the image `dst`. `any` has one of several types.
SHARING = """
uint of_any(read_only image2d_t any, int2 p) {
    switch (get_image_channel_data_type(any)) {
    case CLK_FLOAT: return read_imagef(any, edge, p).x;
    case CLK_UNORM_INT8: return rint(read_imagef(any, edge, p).x * 255);
    case CLK_SIGNED_INT16: return read_imagei(any, edge, p).x;
    default: return read_imageui(any, edge, p).x; } }
kernel void k(constant uint *old, read_only image2d_t before, read_only image2d_t any, int is_whole,
"""
BY_TYPE = """if (get_image_channel_data_type(dst) == CLK_FLOAT) write_imagef(dst, (int2)(x, y), (float4)0);
else write_imageui(dst, (int2)(x, y), v + VALUE);"""


class RandomKernel:
    def __init__(self, seed, shares=False):
        """With `shares`, it has the arguments above too, and updates its own part of them."""
        self.shares = shares
        self.random = random.Random(seed)
        self.features = {each for each in FEATURES if self.random.random() < 0.45}
        self.has_groups = bool(self.features & {"groups", "barriers"})
        self.group = self.pick(*GROUPS) if self.has_groups else None
        self.counters = []
        phases = [self.statements(3, may_return=False) + self.exchange() for _ in range(2)]
        body = "".join(phases[: 2 * ("barriers" in self.features)]) + self.statements(3)
        by_group = "get_group_id(0) * get_local_size(0) + get_local_id(0)"
        self.source = (
            FRAME.replace("BODY", body)
            .replace("LAST", "t[c & 7] + pairs[n].y" if "arrays" in self.features else "0")
            .replace("POSITION", by_group if "groups" in self.features else "get_global_id(0)")
        )
        if shares:
            self.source = self.sharing(self.source)

    def sharing(self, source):
        """It reads the old values before any store, so that copies of them give the same result."""
        around = " + ".join(f"read_imageui(src, edge, (int2)(x + {n}, y)).y" for n in (-1, 1, 2))
        start = self.pick("old[2 * N + at]", "read_imageui(before, (int2)(x, y)).w")
        first = f"a += {start} + {around}; out[2 * N + at] = a;"
        source = source.replace("write_imageui(dst, (int2)(x, y), (uint4)(1));", first)
        source = source.replace("global const uint *table", "constant uint *table")
        return source.replace("kernel void k(", SHARING)

    def pick(self, *choices):
        return self.random.choice(choices)

    def given(self, feature, *choices):
        return choices if feature in self.features else ()

    def near(self, axis):
        return f"{axis} + (int){self.pick('0', '1', '-1', '-2', 'n', *self.counters)}"

    def leaf(self):
        sampler, channel = self.pick("edge", "border"), self.pick(*"xyzw")
        return self.pick(
            *("a", "b", "c", f"v.{channel}", "(uint)x", "(uint)y", "(uint)n", *self.counters),
            f"{self.random.randrange(9)}u",
            f"read_imageui(src, {sampler}, (int2)({self.near('x')}, {self.near('y')})).{channel}",
            f"read_imageui(src, edge, (float2)({self.near('x')} + 0.5f, y)).{channel}",
            f"table[{self.near('x')} + 2]",
            *self.given("buffers", f"out[{self.place()}]"),
            *(self.reads_of_any() if self.shares else ()),
            *self.given("arrays", "t[n]", "t[3]"),
            *self.given("groups", "(uint)get_local_id(0)", "(uint)get_num_groups(0)"),
        )

    def reads_of_any(self):
        at = f"(int2)({self.near('x')}, y)"
        whole, real = (f"read_image{each}(any, edge, {at}).x" for each in ("ui", "f"))
        return (
            f"of_any(any, {at})",
            f"(is_whole ? {whole} : (uint)(get_image_channel_data_type(any) == CLK_FLOAT ? {real} : 1))",
        )

    def value(self, depth=2):
        if depth == 0 or self.random.random() < 0.2:
            return self.leaf()
        one, other = self.value(depth - 1), self.value(depth - 1)
        return self.pick(
            *(f"({one} {symbol} {other})" for symbol in "+-*^+"),
            f"{self.pick('min', 'max')}({one}, {other})",
            f"({one} >> ({other} & 3))",
            f"({other} ? {one} {self.pick('/', '%')} {other} : 5)",
            f"({self.condition(0)} ? {one} : {other})",
            f"({one} < {TABLE} ? table[{one}] : 3)",
            f"read_imageui(src, border, (int2)({one} % 100, y)).z",
            *self.given("arrays", f"t[{one} & 7]", f"pairs[{one} % 3].x"),
        )

    def condition(self, depth=1):
        one, other = self.value(depth), self.value(depth)
        simple = self.pick(
            *(f"{one} & 1", f"{one} < {other}", f"{one} % 16 == 0", f"{one} % 16 != 0"),
            *(f"x < {self.random.randrange(WIDTH)}", "x != 40", "n > 1", "y & 1"),
        )
        if depth and self.random.random() < 0.3:
            return f"({simple}) {self.pick('&&', '||')} ({self.condition(0)})"
        return f"({simple})"

    def place(self):
        """Each work-item has two elements side by side, and one in a plane after those."""
        return self.pick("2 * at", "2 * at + 1", "2 * N + at", "2 * N + at")

    def simple_statement(self):
        value, index = self.value(), self.value(1)
        return self.pick(
            *(f"{name} {self.pick('=', '+=', '^=')} {value};" for name in ("a", "b", "c", "v.w")),
            f"v = v.yzwx + {value};",
            f"write_imageui(dst, (int2)(x, y), v ^ {value});",
            *[BY_TYPE.replace("VALUE", value)] * self.shares,
            *self.given("buffers", f"out[{self.place()}] {self.pick('=', '+=')} {value};") * 3,
            *self.given("atomics", f"atomic_add(counts + {index} % {COUNTS}, {value});"),
            *self.given("atomics", "atomic_inc(counts);"),
            *self.given("arrays", f"t[{index} & 7] = {value};", f"t[n + 1] += {value};"),
            *self.given("arrays", f"pairs[{index} % 3] = v.xw;"),
        )

    def statements(self, depth, may_return=True):
        count = self.random.randint(1, 3 if depth > 1 else 2)
        return "".join(self.statement(depth, may_return) + "\n" for _ in range(count))

    def statement(self, depth, may_return):
        def block():
            return f"{{\n{self.statements(depth - 1, may_return)}}}"

        leaving = ["return"] * may_return + ["break", "continue"] * bool(self.counters)
        kinds = (
            ["simple"] * 3
            + ["leave"] * bool(leaving)
            + ["if", "if", "loop", "switch"] * bool(depth)
        )
        match self.pick(*kinds):
            case "leave":
                return f"if ({self.condition()}) {self.pick(*leaving)};"
            case "if":
                return f"if ({self.condition()}) {block()}" + self.pick("", f" else {block()}")
            case "switch":
                first, second = block(), self.simple_statement()
                return f"switch ({self.value(1)} % 5) {{ case 0: {first} case 2: {second} break; case 3: a++; }}"
            case "loop":
                i, bound = (
                    f"i{len(self.counters)}",
                    self.pick("n", "n + 1", f"({self.value(1)} & 3)"),
                )
                self.counters.append(i)
                body = block()
                self.counters.pop()
                return f"for (uint {i} = 0; {i} < {bound}; {i}++) {body}"
        return self.simple_statement()

    def exchange(self):
        own = "(get_local_id(1) * get_local_size(0) + get_local_id(0))"
        other = f"({own} + {self.pick('1', 'a', 'n')}) % (get_local_size(0) * get_local_size(1))"
        wait = "barrier(CLK_LOCAL_MEM_FENCE);"
        update = self.pick("add", "sub", "and", "or", "xor", "min", "max")
        shared = f"atomic_{update}(({self.pick('local int', 'local uint')} *)tile + (a & 7), b - c); {wait}"
        shared += f"if (a & 8) atomic_{self.pick('inc', 'dec')}(tile + (c & 7)); {wait}"
        shared *= "atomics" in self.features
        return f"tile[{own}] = {self.value()}; {wait} {shared} b += tile[{other}]; {wait}\n"
