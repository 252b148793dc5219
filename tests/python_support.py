"""Python kernels from text, for tests that make many of them."""

import itertools
import linecache
import math
import textwrap

import numpy as np

import spirkit
from spirkit import lang

_NUMBERS = itertools.count()
NAMES = {name: value for name, value in vars(lang).items() if not name.startswith("_")}
NAMES |= {"spirkit": spirkit, "math": math, "np": np}


def define(text, **names):
    """Runs the text as a notebook runs a cell, and returns its namespace."""
    text, file = textwrap.dedent(text).strip() + "\n", f"<cell {next(_NUMBERS)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    namespace = NAMES | names
    exec(compile(text, file, "exec"), namespace)
    return namespace


def kernel_of(parameters, body, **names):
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return define(f"@spirkit.kernel\ndef k({parameters}):\n{lines}", **names)["k"]
