"""Random kernels on small integers, each with its exact result from NumPy.

A value is an array of rows, columns and four channels. It is NaN where a comparison before it was
too close for floats to decide.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

PRELUDE = """
constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
kernel void k(read_only image2d_t a, read_only image2d_t b, write_only image2d_t out, int r, float t) {
    int x = get_global_id(0), y = get_global_id(1);
"""
FORMATS = [
    *(("R", "UNORM_INT8"), ("RGBA", "UNORM_INT8")) * 3,
    *(("BGRA", "UNORM_INT8"), ("RG", "UNORM_INT8"), ("R", "UNORM_INT16"), ("RGBA", "UNORM_INT16")),
    *(("R", "SNORM_INT8"), ("R", "UNSIGNED_INT8"), ("RGBA", "UNSIGNED_INT8")),
    *(("RGBA", "SIGNED_INT8"), ("R", "UNSIGNED_INT16"), ("R", "SIGNED_INT16")),
]
_ROWS = [(1, 1, 1), (1, 2, 1), (-1, 0, 1), (1, 4, 6, 4, 1), (3, 10, 3), (1, -2, 1), (1, 1)]


class Value(NamedTuple):
    code: str
    exact: np.ndarray
    is_a_texel: bool = False
    """Whether it is one as it was read, so that two compare exactly."""


class RandomNarrowKernel:
    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.order, self.type = self.pick(FORMATS)
        self.is_integer = "NORM" not in self.type
        self.vector = "int4" if self.is_integer else "float4"
        self.dtype = np.dtype(f"{'i' if self.type[0] == 'S' else 'u'}{1 + ('16' in self.type)}")
        self.limits = np.iinfo(self.dtype)
        self.is_turned = random.random() < 0.1
        self.height, self.width = int(random.integers(5, 40)), self.pick([17, 67, 100, 150, 600])
        shape = (2, self.height, self.width, len(self.order))
        # Few different numbers make many ties.
        levels = random.integers(self.limits.min, self.limits.max + 1, self.pick([3, 20, 9999]))
        self.pixels = random.choice([*levels, self.limits.min, self.limits.max], shape).astype(
            self.dtype
        )
        self.radius = self.pick([0, 1, 1, 2, 3, 9])
        self.level = np.float32(self.pick([0.2, 0.5, 1, 0, -1, 2, *random.random(6)]))
        self.lines, self.gain = [], 1.0
        result = self.value(depth=int(random.integers(1, 4)))
        self.is_wide = random.random() < 0.2
        """Whether the result goes to floats or integers of 32 bits, which show every deviation."""
        self.source, self.expected = self.finished(result)

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def finished(self, result):
        place = "(int2)(y, x)" if self.is_turned else "(int2)(x, y)"
        write = f"write_image{'i' if self.is_integer else 'f'}(out, {place}, {result.code});"
        guard = self.pick(["", "if (x < get_image_width(a) && y < get_image_height(a)) "])
        exact = result.exact.swapaxes(0, 1) if self.is_turned else result.exact
        stored = exact[..., ["RGBA".index(each) for each in self.order]]
        return PRELUDE + "\n".join([*self.lines, guard + write, "}"]), stored

    def named(self, code, exact, is_a_texel=False):
        name = f"v{len(self.lines)}"
        self.lines.append(f"{self.vector} {name} = {code};")
        self.gain = max(self.gain, np.abs(np.nan_to_num(exact)).max())
        return Value(name, exact, is_a_texel)

    def number(self, value):
        return str(int(value)) if self.is_integer else f"{float(np.float32(value))!r}f"

    def value(self, depth):
        leaves = [self.tap, self.tap, self.weighted, self.extreme, self.rectangle, self.sorted]
        steps = [self.arithmetic, self.arithmetic, self.choice, self.bounded, self.channels]
        return (
            self.pick(steps)(lambda: self.value(int(self.random.integers(depth))))
            if depth
            else self.pick(leaves)()
        )

    # Reads

    def reader(self):
        """Gives the code and the values for an offset."""
        image, sampler = self.pick([0, 1]), self.pick(["edge", "edge", "border"])
        raw = self.pixels[image].astype("f8")
        raw = raw if self.is_integer else np.maximum(raw / self.limits.max, -1)
        colours = np.zeros((self.height, self.width, 4)) + np.array([0, 0, 0, 1])
        colours[..., ["RGBA".index(each) for each in self.order]] = raw
        padded = np.pad(
            colours, [(9, 9), (9, 9), (0, 0)], "edge" if sampler == "edge" else "constant"
        )
        if "A" not in self.order:
            padded[..., 3] = 1
        suffix = {"UN": "ui", "SI": "i"}[self.type[:2]] if self.is_integer else "f"

        def code(dx, dy):
            read = f"read_image{suffix}({'ab'[image]}, {sampler}, (int2)(x + {dx}, y + {dy}))"
            return f"convert_{self.vector}({read})"

        return code, lambda dx, dy: padded[9 + dy :][: self.height, 9 + dx :][:, : self.width]

    def tap(self):
        (code, at), offset = self.reader(), self.random.integers(-2, 3, 2)
        return self.named(code(*offset), at(*offset), is_a_texel=True)

    def weighted(self):
        (code, at), across, down = self.reader(), self.pick(_ROWS), self.pick([*_ROWS, (1,)])
        if not self.is_integer and self.random.random() < 0.4:
            across, down = (
                self.random.random(3)[[0, 1, 2, 1, 0][: len(each)]] for each in (across, down)
            )
        weights = np.outer(down, across)
        if self.random.random() < 0.2:
            weights = weights + self.random.integers(0, 2, weights.shape)
        total = max(np.abs(weights).sum(), 1)
        scales_first = not self.is_integer and self.random.random() < 0.5
        weights = (weights / total if scales_first else weights).astype("f4")
        taps = [(w, i - 1, j - 2) for (j, i), w in np.ndenumerate(weights)]
        text = " + ".join(f"{self.number(w)} * {code(dx, dy)}" for w, dx, dy in taps)
        value = self.named(text, sum(float(w) * at(dx, dy) for w, dx, dy in taps))
        return value if scales_first else self.divided(value, np.float32(total))

    def divided(self, value, by):
        exact = np.trunc(value.exact / int(by)) if self.is_integer else value.exact / float(by)
        return self.named(f"{value.code} / {self.number(by)}", exact)

    def combination(self):
        name = self.pick(["min", "max"])
        forms = [
            f"{name}({{0}}, {{1}})",
            f"{{0}} {'<' if name == 'min' else '>'} {{1}} ? {{0}} : {{1}}",
        ]
        form = self.pick(forms + [f"f{name}({{0}}, {{1}})"] * (not self.is_integer))
        return form.format, np.minimum if name == "min" else np.maximum

    def window(self, reach, radius, text, function, start):
        """`start` is a value, and `reach` the radius as the kernel has it."""
        (code, at), total = self.reader(), self.named(start.code, start.exact)
        loops = [
            f"for (int {d} = -{reach}; {d} <= {reach}; {d}++)"
            for d in self.random.permutation(["dx", "dy"])
        ]
        body = f"{self.vector} c = {code('dx', 'dy')}; {total.code} = {text(total.code, 'c')};"
        self.lines.append(f"{' '.join(loops)} {{ {body} }}")
        steps = range(-radius, radius + 1)
        return total._replace(
            exact=reduce(function, (at(i, j) for i in steps for j in steps), start.exact)
        )

    def constant(self, number):
        number = int(number) if self.is_integer else float(np.float32(number))
        return Value(
            f"({self.vector}){self.number(number)}",
            np.full((self.height, self.width, 4), float(number)),
        )

    def extreme(self, reach=None):
        radius = self.radius if reach else self.pick([1, 2])
        start = self.tap() if self.random.random() < 0.5 else self.constant(self.pick([0, 1, 100]))
        return self.window(reach or radius, radius, *self.combination(), start)

    def rectangle(self):
        if self.random.random() < 0.5:
            return self.extreme("r")
        total = self.window("r", self.radius, "{} + {}".format, np.add, self.constant(0))
        count = (2 * self.radius + 1) ** 2
        exact = np.trunc(total.exact / count) if self.is_integer else total.exact / count
        return self.named(f"{total.code} / ((2 * r + 1) * (2 * r + 1))", exact)

    def sorted(self):
        (code, at), count, name = self.reader(), self.pick([3, 5, 6]), f"s{len(self.lines)}"
        scalar, read = self.vector[:-1], code("n % 3 - 1", "n / 3")
        by_insertion = f"""{scalar} v = {read}.x; int i = n;
            for (; i > 0 && {name}[i - 1] > v; i--) {name}[i] = {name}[i - 1];
            {name}[i] = v;"""
        by_swaps = f"""{name}[n] = {read}.x;
            for (int i = n; i > 0; i--) if ({name}[i - 1] > {name}[i]) {{
                {scalar} v = {name}[i]; {name}[i] = {name}[i - 1]; {name}[i - 1] = v; }}"""
        body, rank = self.pick([by_insertion, by_swaps]), self.random.integers(count)
        self.lines.append(
            f"{scalar} {name}[{count}]; for (int n = 0; n < {count}; n++) {{ {body} }}"
        )
        ordered = np.sort([at(n % 3 - 1, n // 3)[..., [0] * 4] for n in range(count)], 0)
        return self.named(f"{name}[{rank}]", ordered[rank], is_a_texel=True)

    # Steps

    def arithmetic(self, operand):
        p, q = operand(), operand()
        (x, a), (y, b), t = p[:2], q[:2], float(self.level)
        if self.is_integer:
            k = self.pick([1, 2, 3, 7])
            options = [
                (f"({x} + {y} + 1) >> 1", np.floor((a + b + 1) / 2)),
                (f"convert_int4(abs({x} - {y}))", abs(a - b)),
                (f"convert_int4(abs_diff({x}, {y}))", abs(a - b)),
                (f"({x} * {k} - {y}) / {k + 1}", np.trunc((a * k - b) / (k + 1))),
                (f"({x} & 255) * ({y} & 255) >> {k}", np.floor(a % 256 * (b % 256) / 2**k)),
                (f"{x} - {y} + r", a - b + self.radius),
                (f"convert_int4(convert_uchar4_sat({x} - {y}))", np.clip(a - b, 0, 255)),
                (f"convert_int4(convert_char4_sat({x} + {y}))", np.clip(a + b, -128, 127)),
                (f"convert_int4(convert_float4({x}) * 2 - convert_float4({y}))", 2 * a - b),
            ]
        else:
            k = float(np.float32(self.pick([0.5, 0.25, 1.5, 0.3, 2, self.random.random()])))
            options = [
                (f"({x} + {y}) * 0.5f", (a + b) / 2),
                (f"fabs({x} - {y})", abs(a - b)),
                (f"{x} + {y}", a + b),
                (f"{x} * {y}", a * b),
                (f"{x} * {y} + (1 - {x}) * {self.number(k)}", a * b + (1 - a) * k),
                (f"mix({x}, {y}, {self.number(k)})", a + (b - a) * k),
                (f"mix({x}, {y}, {y}.wwww)", a + (b - a) * b[..., 3:]),
                (f"{x} * t + {y} * (1 - t)", a * t + b * (1 - t)),
                (f"{x} + ({x} - {y}) * {self.number(k)}", a + (a - b) * k),
                (f"hypot({x}, {y})", np.hypot(a, b)),
                (f"1 - {x}", 1 - a),
            ]
        return self.named(*self.pick(options))

    def choice(self, operand):
        p, top = operand(), self.limits.max if self.is_integer else 1
        given = (
            Value(f"({self.vector})r", self.constant(self.radius).exact)
            if self.is_integer
            else Value("(float4)t", self.constant(self.level).exact)
        )
        q = self.pick(
            [operand, self.tap, lambda: given, lambda: self.constant(top * self.random.random())]
        )()
        symbol, test = self.pick(
            [("<", np.less), ("<=", np.less_equal), (">", np.greater), (">=", np.greater_equal)]
        )
        yes, no = (self.pick([p, q, self.constant(0), self.constant(top)]) for _ in "ab")
        gap = np.abs(p.exact - q.exact)
        is_clear = (
            gap >= 0
            if self.is_integer or (p.is_a_texel and q.is_a_texel)
            else gap > 1e-5 * self.gain
        )
        exact = np.where(is_clear, np.where(test(p.exact, q.exact), yes.exact, no.exact), np.nan)
        if self.random.random() < 0.5:
            return self.named(f"({p.code}) {symbol} ({q.code}) ? {yes.code} : {no.code}", exact)
        result = self.named(
            no.code,
            np.where(
                is_clear[..., :1],
                np.where(test(p.exact, q.exact)[..., :1], yes.exact, no.exact),
                np.nan,
            ),
        )
        self.lines.append(f"if (({p.code}).x {symbol} ({q.code}).x) {result.code} = {yes.code};")
        return result

    def bounded(self, operand):
        p, top = operand(), self.limits.max if self.is_integer else 1
        if self.random.random() < 0.5:
            (text, function), q = self.combination(), operand()
            return self.named(text(p.code, q.code), function(p.exact, q.exact))
        low, high = (
            self.constant(top * each) for each in self.pick([(0, 1), (0.2, 0.6), (0.123, 3)])
        )
        return self.named(
            f"clamp({p.code}, {low.code}, {high.code})", np.clip(p.exact, low.exact, high.exact)
        )

    def channels(self, operand):
        (x, a, _), (y, b, _) = operand(), operand()
        luma = np.float32([0.299, 0.587, 0.114]).astype("f8")
        options = [
            (f"{x}.zyxw", a[..., [2, 1, 0, 3]]),
            (f"({self.vector})({x}.xyz, 1)", np.dstack([a[..., :3], np.ones_like(a[..., 3])])),
            (f"({self.vector})({x}.xyz, {y}.w)", np.dstack([a[..., :3], b[..., 3]])),
            (
                f"({x}.x * 77 + {x}.y * 150 + {x}.z * 29) >> 8",
                np.floor(a[..., :3] @ [77, 150, 29] / 256)[..., None].repeat(4, 2),
            )
            if self.is_integer
            else (
                f"dot({x}.xyz, (float3)(0.299f, 0.587f, 0.114f))",
                (a[..., :3] @ luma)[..., None].repeat(4, 2),
            ),
        ]
        return self.named(*self.pick(options))
