"""Seeded random kernels without images, and the ways to widen them that trials choose among.

They compute in unsigned integers and have no races, so any two builds must agree exactly.
"""

import random
import re

import numpy as np
from random_kernels import COUNTS, HEIGHT, PLANES, TABLE, WIDTH, RandomKernel

from spirkit.plan.schedule import Widening

WAYS = [
    *(Widening(16), Widening(16, 4), Widening(8, 8), Widening(16, has_guards=False)),
    *(Widening(16, 2, rows_follow_lanes=True), Widening(8, 4, unrolls=True)),
    *(Widening(8, lane_axis=1), Widening(8, 4, lane_axis=1)),
    *(Widening(16, 4, sweeps=True), Widening(8, sweeps=True), Widening(8, 2, 0, True, sweeps=True)),
]
ANY_GROUPS = [(16, 2), (8, 4), (1, 1), (2, 8), (3, 4), (4, 2), (6, 1), (12, 8), (1, 8), (3, 2)]
TEXELS = f"""
#define TWO __attribute__((overloadable)) uint4
#define H {HEIGHT}
TWO edge(global const uint *src, int2 p) {{
    return vload4(mad24(clamp(p.y, 0, H - 1), W, clamp(p.x, 0, W - 1)), src); }}
TWO edge(global const uint *src, float2 p) {{ return edge(src, convert_int2(floor(p))); }}
TWO border(global const uint *src, int2 p) {{
    return p.x < 0 || p.y < 0 || p.x >= W || p.y >= H ? 0 : ((global uint4 *)src)[p.y * W + p.x]; }}
#define write_imageui(dst, p, v) vstore4(v, 0, dst + 4 * ((p).y * W + (p).x))
kernel void k(global const uint *src, global uint *dst,"""


class Branching:
    """A random image kernel, with buffers for its images and a work-group of any shape."""

    def __init__(self, seed):
        made, numbers = RandomKernel(seed), np.random.default_rng(seed)
        source = re.sub(r"constant sampler_t.*\n", "", made.source)
        source = re.sub(r"read_imageui\(src, (\w+),", r"\1(src,", source)
        self.source = re.sub(r"kernel void k\(.*dst,", TEXELS, source)
        self.size, self.offset = (WIDTH, HEIGHT), None
        self.group = made.group and made.pick(*ANY_GROUPS)
        sizes = (4 * WIDTH * HEIGHT,) * 2 + (PLANES * HEIGHT * WIDTH, TABLE, COUNTS)
        self.arguments = [*(numbers.integers(0, 300, n, np.uint32) for n in sizes), np.int32(2)]


class Strided:
    """Pixels of one to four channels, several to a work-item, in every spelling of an access."""

    def __init__(self, seed):
        self.random, numbers = random.Random(seed), np.random.default_rng(seed)
        self.type, dtype = self.pick(
            ("uchar", "u1"), ("uchar", "u1"), ("ushort", "u2"), ("uint", "u4")
        )
        self.channels, self.pixels = self.pick(1, 1, 2, 3, 3, 4), self.pick(1, 1, 2, 4)
        self.is_in_place = self.random.random() < 0.25
        width, height = self.random.randint(33, 75), self.random.randint(17, 30)
        self.group = self.pick(None, None, *ANY_GROUPS)
        self.offset = self.pick(None, None, (1, 2))
        self.size = tuple(
            -(-(extent + self.pick(0, 0, 5)) // part) * part
            for extent, part in zip((width, height), self.group or (1, 1), strict=True)
        )
        by_group = "get_group_id({0}) * get_local_size({0}) + get_local_id({0})"
        position = self.pick("get_global_id({0})", *[by_group] * bool(self.group))
        index = self.pick("int", "int", "uint", "long")
        body = [self.store(pixel) for pixel in range(self.pixels)]
        body.insert(self.random.randint(0, len(body)), self.pick("", self.sums()))
        self.source = f"""
        kernel void k(global const {self.type} *src, global {self.type} *dst, global uint *sums,
                      int w, int h, int step, int n) {{
            {index} x = {position.format(0)}, y = {position.format(1)};
            if (x >= w || y >= h) return;
            {" ".join(body)}
        }}"""
        step = (max(width, height) + 3) * self.pixels * 4
        src, dst = (numbers.integers(0, 256, step * (75 + 3), dtype) for _ in "ab")
        sums = numbers.integers(0, 256, 2 * width * height, np.uint32)
        self.arguments = [
            src,
            src if self.is_in_place else dst,
            sums,
            *np.int32([width, height, step, 3]),
        ]

    def pick(self, *choices):
        return self.random.choice(choices)

    def at(self, x, y, pixel):
        """The first element of a pixel."""
        wide, start = self.pixels * self.channels, pixel * self.channels
        return self.pick(
            f"({y}) * step + ({x}) * {wide} + {start}",
            f"mad24((int)({y}), step, mad24((int)({x}), {wide}, {start}))",
            f"(({x}) * {self.pixels} + {pixel}) * {self.channels} + mul24((int)({y}), step)",
        )

    def element(self, pixel, counter="0"):
        """A kernel that works in place reads only what its own work-item writes."""
        others = [("x + 1", "y"), ("x", "y + 2"), ("w - 1 - x", "y"), ("y", "x"), ("x / 2", "y")]
        others += [(f"x + {counter}", "y"), (counter, "x"), ("min((int)x + 2, w - 1)", "y")]
        at = self.at(*self.pick(("x", "y"), *[] if self.is_in_place else others), pixel)
        count, channel = self.channels, self.random.randrange(self.channels)
        whole = f"{self.type}{count}"
        forms = [f"src[{at} + {channel}]", f"(src + ({at}))[{channel}]"]
        forms += [f"vload{count}(0, src + {at}).s{channel}"] * (count > 1)
        forms += [f"(*(global const {whole} *)(src + {at})).s{channel}"] * (count in (2, 4))
        if whole == "uchar4":
            forms.append(f"as_uint(vload4(0, src + {at}).wzyx)")
            forms.append(f"as_uchar4(*(global const uint *)(src + {at})).s{channel}")
        return f"(uint){self.pick(*forms)}"

    def value(self, pixel, counter="0"):
        one, other = (self.element(pixel, counter) for _ in "ab")
        return self.pick(
            *(
                one,
                f"{one} * 3 + {other}",
                f"max({one}, {other}) ^ (uint)x",
                f"({one} << 2 | 1) + (uint)y",
            ),
            f"select({one}, {other}, (uint)x & 4)",
        )

    def store(self, pixel):
        count, at = self.channels, self.at("x", "y", pixel)
        values, whole = [self.value(pixel) for _ in range(count)], f"{self.type}{count}"
        some = self.random.sample(range(count), self.pick(count, count, max(count - 1, 1)))
        vector = f"({whole})({', '.join(f'({self.type})({each})' for each in values)})"
        forms = [
            " ".join(f"dst[{at} + {n}] {self.pick('=', '=', '+=')} {values[n]};" for n in some)
        ]
        forms += [f"vstore{count}({vector}, 0, dst + {at});"] * (count > 1)
        forms += [f"*(global {whole} *)(dst + {at}) = {vector};"] * (count in (2, 4))
        return self.pick(*[""] * 8, "if (x > 2) ", "if (y & 1) ") + f"{{ {self.pick(*forms)} }}"

    def sums(self):
        own, other, value = "sums[y * w + x]", "sums[(h + y) * w + x]", self.value(0, "i")
        update = self.pick(
            *(f"{own} += {value};", f"{own} = {own} * 3 + {value};", f"{own} = {value};"),
            f"{own} += {value}; {other} ^= {own};",
            f"if (({self.element(0)} + i) & 1) {own} += {value};",
            f"{own} += {value}; if ({own} % 3 == 0) break;",
            f"for (int j = 0; j < n; j++) {own} += {value} + j;",
        )
        loop = f"for (int i = 0; i < {self.pick('n', 'n', 'n - 3', '(x & 3)', '2')}; i++) {{ {update} }}"
        return (
            self.pick("", f"{own} = 1;", f"{own} *= n;") + loop + self.pick("", f"{other} = {own};")
        )
