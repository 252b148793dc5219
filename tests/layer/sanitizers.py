"""Builds of the native library with sanitizers, and which of their reports concern it."""

import re
import tempfile
from pathlib import Path

from support import ROOT, output_of, tool, unavailable

HERE, NATIVE = ROOT / "tests/layer", ROOT / "spirkit/layer/native"
ADDRESS, THREAD = "address,undefined", "thread"
LIBRARY, HOST = "sanitized.so", "sanitized-host"

# Symbols are looked up only for a report that counts, since a driver's take seconds to read.
_OPTIONS = "symbolize=0:print_summary=0:print_stacktrace=1"
_REPORT = (
    r"(?m)^(?=(?:Direct|Indirect) leak of|WARNING: ThreadSanitizer|==\d+==ERROR|.*runtime error)"
)
_FRAME = r"(?m)^ +#\d+ .*?\((\S*?)\+?(0x\w+)\).*"
"""It gives a file and an offset. Code that a driver compiled has no file."""
_BYSTANDER = r" *(Location is|Mutex M\d+ \(\w+\) created|Thread T\d+ .* created)"
_GO_BETWEENS = (HOST, "libc.so", "libstdc++.so")
"""The sanitizer's runtime is part of the host."""


def compile_with(sanitizers, *words):
    clang = tool("clang++-22")
    if not any(
        Path(output_of([clang, "-print-resource-dir"]).decode().strip()).glob("lib/*/*san*")
    ):
        unavailable("clang 22's sanitizer runtimes")
    flags = ["-O0", "-gdwarf-4", "-g1", f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
    output_of([clang, *flags, "-D_GLIBCXX_ASSERTIONS", *words])


def actor(stack):
    """The file whose code made the access, or called the system to make it."""
    files = (Path(path).name for path, _ in re.findall(_FRAME, stack))
    return next((each for each in files if not each.startswith(_GO_BETWEENS)), None)


def counts(report, hides_order):
    """Drivers leak, and race as far as a sanitizer can tell. Any other error counts anywhere.

    Where a driver `hides_order`, even its kernels seem to race with the code that queued them.
    """
    if "ERROR: LeakSanitizer: detected memory leaks" in report:
        return False  # It is only the heading of the leaks.
    if not re.match(r"\w+ leak of|WARNING: ThreadSanitizer: (data race|lock-order)", report):
        return True
    stacks = [each for each in report.split("\n\n") if not re.match(_BYSTANDER, each)]
    actors = {*map(actor, stacks)} - {None}
    return actors == {LIBRARY} if hides_order else LIBRARY in actors


class Sanitized:
    """The library, and a host that holds the sanitizer's runtime."""

    def __init__(self, sanitizers, folder, driver):
        # Intel's threads wait for each other with atomic instructions, and PoCL's with mutexes.
        self.hides_order = driver == "intel"
        self.library, self.host = folder / LIBRARY, folder / HOST
        shared = ("-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-z,nodelete")
        compile_with(sanitizers, "-std=c++17", *shared, NATIVE / "layer.cpp", "-o", self.library)
        as_c = ("-x", "c", "-fno-sanitize=function")  # It calls extensions through one loose type.
        compile_with(sanitizers, *as_c, HERE / "host.c", "-lOpenCL", "-o", self.host)

    def run(self, machine, *checks, before=(), leak_options="", **keywords):
        """The ended process and the reports that count. `before` is a command that starts the host."""
        layers = ":".join(filter(None, [machine.variables.get("OPENCL_LAYERS"), str(self.library)]))
        with tempfile.TemporaryDirectory() as logs:
            options = f"{_OPTIONS}:log_path={logs}/report"
            variables = [f"{each}SAN_OPTIONS={options}" for each in ("A", "UB")]
            # The exit status stays the host's where only drivers are reported.
            variables += [f"TSAN_OPTIONS={options}:exitcode=0"]
            variables += [f"LSAN_OPTIONS=exitcode=0:{leak_options}"]
            variables += [f"OPENCL_LAYERS={layers}", f"SPIRKIT_LAYERS={layers}"]
            done = machine.run("env", *variables, *before, self.host, *checks, **keywords)
            text = "".join(each.read_text(errors="replace") for each in Path(logs).iterdir())
        return done, [
            each for each in re.split(_REPORT, text)[1:] if counts(each, self.hides_order)
        ]

    def passes(self, machine, *checks, **keywords):
        done, reports = self.run(machine, *checks, **keywords)
        assert not reports, self.with_names("".join(reports[:3]))
        assert done.returncode == 0, (done.stdout[-4000:] + done.stderr).decode(errors="replace")
        return done

    def with_names(self, report):
        for file in (self.library, self.host):
            frames = [each for each in re.finditer(_FRAME, report) if each[1].endswith(file.name)]
            offsets = "".join(f"{each[2]}\n" for each in frames).encode()
            names = output_of([tool("addr2line"), "-Cfps", "-e", file], offsets).decode()
            for frame, name in zip(frames, names.splitlines(), strict=True):
                report = report.replace(frame[0], f"    {name[-150:]}")
        return report
