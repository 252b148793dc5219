"""Reads and runs the test descriptions at the top of piglit's OpenCL programs."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyopencl as cl
from support import COPIED

DTYPES = {
    "char": "i1",
    "short": "i2",
    "int": "i4",
    "long": "i8",
    "half": "f2",
    "float": "f4",
    "double": "f8",
}
DTYPES |= {f"u{name}": f"u{code[1]}" for name, code in DTYPES.items() if code[0] == "i"}
ARGUMENT = re.compile(
    r"(?P<index>\d+) (?P<kind>buffer |image )?(?P<type>[a-z]+)(?P<lanes>\d*)(\[(?P<count>\d+)\])? ?(?P<values>.*?)"
    r"( ?tolerance (?P<tolerance>\S+)(?P<ulp> ulp)?)?( image_type (?P<image>.*))?"
)


def number(word, dtype):
    if dtype.kind == "f":
        return (
            float.fromhex(word)
            if "x" in word.lower()
            else float(word.rstrip("f") if word[-2:-1].isdigit() else word)
        )
    is_octal = re.fullmatch(r"-?0[0-7]+", word)
    return int(word, 8 if is_octal else 0 if "x" in word.lower() else 10) % 2 ** (
        8 * dtype.itemsize
    )


class Argument:
    def __init__(self, text):
        self.match = match = ARGUMENT.fullmatch(text)
        self.index, self.words = int(match["index"]), match["values"].split()
        self.lanes = int(match["lanes"] or 1)

    def array(self):
        dtype, words = (
            np.dtype(DTYPES[self.match["type"]]),
            [w for w in self.words if w not in ("repeat", "random", "NULL")],
        )
        with np.errstate(over="ignore"):
            values = np.array(
                [number(word, dtype) for word in words] or [0], "f8" if dtype.kind == "f" else "u8"
            ).astype(dtype)
        count = int(self.match["count"] or len(values) // self.lanes or 1)
        return np.pad(np.resize(values, (count, self.lanes)), [(0, 0), (0, int(self.lanes == 3))])

    def to_device(self, context, contents):
        if self.match["type"] == "sampler":
            settings = dict(zip(self.words[::2], self.words[1::2], strict=True))
            modes = (
                getattr(cl.addressing_mode, settings["addressing_mode"]),
                getattr(cl.filter_mode, settings["filter_mode"]),
            )
            return cl.Sampler(context, settings["normalized_coords"] in ("1", "true"), *modes)
        if self.words == ["NULL"]:
            return cl.LocalMemory(contents().nbytes)
        if self.match["image"]:
            _, _, width, _, height, _, order, _, type = self.match["image"].split()
            format = cl.ImageFormat(
                getattr(cl.channel_order, order), getattr(cl.channel_type, type)
            )
            return cl.create_image(
                context, COPIED, format, (int(width), int(height)), hostbuf=contents()
            )
        return (
            cl.Buffer(context, COPIED, hostbuf=contents())
            if self.match["kind"]
            else contents().tobytes()
        )

    def is_met_by(self, queue, memory):
        expected = self.array()
        actual, region = np.empty_like(expected), {}
        if self.match["image"]:
            region = {"origin": (0, 0), "region": memory.shape}
        cl.enqueue_copy(queue, actual, memory, **region)
        actual, expected = actual[:, : self.lanes], expected[:, : self.lanes]
        tolerance = float(self.match["tolerance"] or 0)
        with np.errstate(all="ignore"):
            if self.match["ulp"] and expected.dtype.kind == "f":
                tolerance = tolerance * np.spacing(np.abs(expected))
            near = (
                np.abs(actual.astype(np.longdouble) - expected.astype(np.longdouble)) <= tolerance
            )
            return (
                near | (actual == expected) | ((actual != actual) & (expected != expected))
            ).all()


@dataclass
class Case:
    settings: dict
    arguments: dict = field(default_factory=lambda: {"arg_in": [], "arg_out": []})

    @property
    def kernel(self):
        return self.settings.get("kernel_name")

    def size(self, key, default=None):
        words = self.settings.get(key, default or "NULL").split()
        return (
            None
            if words == ["NULL"]
            else tuple(int(w, 0) for w in words[: int(self.settings.get("dimensions", 1))])
        )

    def passes(self, queue, kernel):
        inputs, outputs = ([Argument(text) for text in texts] for texts in self.arguments.values())
        passed = {
            each.index: each.to_device(queue.context, lambda a=each: np.zeros_like(a.array()))
            for each in outputs
        }
        passed |= {each.index: each.to_device(queue.context, each.array) for each in inputs}
        for index, value in passed.items():
            kernel.set_arg(index, value)
        sizes = (
            self.size("global_size", "1 1 1"),
            self.size("local_size"),
            self.size("global_offset"),
        )
        if isinstance(kernel, cl.Kernel):
            cl.enqueue_nd_range_kernel(queue, kernel, *sizes).wait()
        else:
            kernel.enqueue(queue, *sizes).wait()
        return all(each.is_met_by(queue, passed[each.index]) for each in outputs)


class Suite:
    def __init__(self, path):
        text = path.read_text(errors="replace")
        comment = re.search(r"/\*!(.*?)!\*/", text, re.S)
        description, _, inline = (
            comment[1] if comment else text * (path.suffix != ".cl")
        ).partition("[program source]")
        self.settings, self.cases = {}, []
        for line in re.sub(r"\\[ \t]*\n", " ", re.sub("#.*", "", description)).splitlines():
            key, _, value = (" ".join(part.split()) for part in line.partition(":"))
            if key == "[test]":
                self.cases.append(Case(dict(self.settings)))
            elif key in ("arg_in", "arg_out"):
                self.cases[-1].arguments[key].append(value)
            elif value:
                (self.cases[-1].settings if self.cases else self.settings)[key] = value
        other = self.settings.get("program_source_file")
        self.source = (path.parent / other).read_text() if other else inline or text
        self.options = [
            *self.settings.get("build_options", "").split(),
            "-w",
            "-I",
            str(path.parent),
        ]

    def suits(self, device):
        extensions = self.settings.get("require_device_extensions", "").split()
        return "device_regex" not in self.settings and set(extensions) <= set(
            device.extensions.split()
        )
