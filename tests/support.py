"""Tools and data that tests share. With SPIRKIT_REQUIRE_TOOLS set, a missing or old one fails."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from platformdirs import user_cache_path

import spirkit
from spirkit import lowering
from spirkit.base.installed import pip_library
from spirkit.codec.assemble import assemble
from spirkit.codec.lift import lift
from spirkit.engine.code import generate
from spirkit.frontends import clang
from spirkit.frontends.clang.dialect import Dialect
from spirkit.frontends.clang.opencl_clang import LIBRARY
from spirkit.frontends.glsl import compile_glsl
from spirkit.ir.values import Constant, Node
from spirkit.passes.widen.emit import wide_code
from spirkit.plan.key import RUNTIME, Launcher, VariantKey
from spirkit.runtime.device import driver
from spirkit.strategies import registry
from spirkit.verifier import verify

ROOT = Path(__file__).parent.parent
PRODUCERS = {
    "clang22-O2": ("clang-22", None, "-O2"),
    "clang22-O0": ("clang-22", None, "-O0"),
    "clang19-O2": ("clang-19", "llvm-spirv-19", "-O2"),
    "clang19-O0": ("clang-19", "llvm-spirv-19", "-O0"),
}
BOTH_PRODUCERS = ("clang22-O2", "clang19-O0")
EVERY_PRODUCER = (*BOTH_PRODUCERS, "intel")
SPIRV_TOOLS = ("spirv-as", "spirv-dis", "spirv-link", "spirv-opt", "spirv-val")
OLDEST_SPIRV_TOOLS = (2026, 1)
"""Earlier ones lack instructions of the grammar that spirkit's tables are made from."""
CLANG_FLAGS = ("-x", "cl", "-cl-std=CL1.2", "-fgnu89-inline", "-fno-discard-value-names", "-c")
COPIED = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR

HEADER = """
OpCapability Addresses
OpCapability Kernel
OpCapability Int64
{capabilities}
%std = OpExtInstImport "OpenCL.std"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
{annotations}
%void = OpTypeVoid
%bool = OpTypeBool
%int = OpTypeInt 32 0
%long = OpTypeInt 64 0
%float = OpTypeFloat 32
%int4 = OpTypeVector %int 4
%float4 = OpTypeVector %float 4
%bool4 = OpTypeVector %bool 4
%int_p = OpTypePointer CrossWorkgroup %int
%int4_p = OpTypePointer CrossWorkgroup %int4
%float_p = OpTypePointer CrossWorkgroup %float
%0_ = OpConstant %int 0
%1_ = OpConstant %int 1
%2_ = OpConstant %int 2
%one = OpConstant %float 1
{declarations}
%signature = OpTypeFunction %void %int_p
%k = OpFunction %void None %signature
%data = OpFunctionParameter %int_p
%entry = OpLabel
{body}
OpReturn
OpFunctionEnd
{functions}
"""


def kernel_text(body, declarations="", annotations="", capabilities="", functions=""):
    """Assembly for `kernel void k(global int *data)`."""
    declared = "\n".join(f"OpCapability {name}" for name in capabilities.split())
    return HEADER.format(**locals() | {"capabilities": declared})


def unavailable(what):
    (pytest.fail if os.environ.get("SPIRKIT_REQUIRE_TOOLS") else pytest.skip)(f"needs {what}")


def tool(name):
    path = shutil.which(name) or unavailable(name)
    if name in SPIRV_TOOLS and spirv_tools_version(path) < OLDEST_SPIRV_TOOLS:
        unavailable("{} from SPIRV-Tools {}.{} or later".format(name, *OLDEST_SPIRV_TOOLS))
    return path


@cache
def spirv_tools_version(path):
    report = subprocess.run([path, "--version"], capture_output=True, text=True, check=False)
    found = re.match(r"SPIRV-Tools v?(\d+)\.(\d+)", report.stdout)
    return tuple(map(int, found.groups())) if found else ()


def environment_with(package, version, *others):
    """The Python of an environment in the user's cache, into which pip has put the package."""
    folder = user_cache_path("spirkit-ci") / f"{package}-{version}" / "environment"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install = [folder / "bin/pip", "install", "--quiet", f"{package}=={version}", *others]
    subprocess.run(install, check=True)
    return folder / "bin/python"


def data_folder(variable):
    folder = os.environ.get(variable)
    return Path(folder) if folder and Path(folder).is_dir() else unavailable(f"${variable}")


def data_files(variable, pattern):
    """Names to parametrise over. Without the data there is one, whose test skips or fails."""
    folder = Path(os.environ.get(variable, "/nonexistent"))
    return sorted(str(path.relative_to(folder)) for path in folder.glob(pattern)) or ["missing"]


def sampled(names, in_ci):
    """To parametrise over. Those that are not `in_ci` run under `make exhaustive`."""
    return [pytest.param(n, marks=() if n in in_ci else pytest.mark.exhaustive) for n in names]


def on_one_driver(names):
    return [pytest.param(name, marks=pytest.mark.once) for name in names]


def need_clang():
    if next(clang.toolchains(), None) is None:
        unavailable("clang")


def run_tool(name, *arguments, input):
    return subprocess.run([tool(name), *arguments], input=input, capture_output=True, check=False)


def spirv_as(text, version="1.2", *flags):
    done = run_tool(
        "spirv-as", "--target-env", f"spv{version}", *flags, "-o", "-", "-", input=text.encode()
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def spirv_val(module, *flags):
    """What the validator objects to; empty for a valid module."""
    binary = module if isinstance(module, bytes) else module.to_bytes()
    done = run_tool("spirv-val", *flags, "-", input=binary)
    return (done.stderr + done.stdout).decode(errors="replace") if done.returncode else ""


def output_of(command, input=b""):
    done = subprocess.run(command, input=input, capture_output=True, check=False)
    if done.returncode:
        raise spirkit.BuildError(f"{command[0]} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def intels_compiler():
    return clang.IntelToolchain(str(pip_library(LIBRARY) or pytest.skip("needs the cpu extra")))


@cache
def produce_file(path, producer, *options):
    """As the producer writes it, without the care that spirkit's own front end takes."""
    if producer == "intel":  # It is only a library, which that front end calls.
        return spirkit.load(intels_compiler().compile(path, options, Dialect()).binary)
    compiler, translator, level = PRODUCERS[producer]
    command = [tool(compiler), *CLANG_FLAGS, level, *options, str(path), "-o", "-"]
    if translator is None:
        return spirkit.load(output_of([*command, "--target=spirv64v1.2"]))
    bitcode = output_of([*command, "--target=spir64", "-emit-llvm"])
    return spirkit.load(output_of([tool(translator), "-", "-o", "-"], bitcode))


@cache
def produce(source, producer="clang22-O2", *options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "source.cl").write_text(source)
        return produce_file(Path(folder, "source.cl"), producer, *options)


def instructions(module):
    return [
        each for function in lift(module.declarations).functions for each in function.instructions()
    ]


def opcodes(module):
    return {each.op for each in instructions(module)}


def unit_of(body, declarations="", annotations="", **others):
    """A few lines of assembly as a unit, for one pass or analysis. The body's ids become names."""
    names = "".join(f'OpName %{id} "{id}"\n' for id in re.findall(r"^ *%(\w+) =", body, re.M))
    text = kernel_text(body, declarations, f'{names}OpName %data "data"\n{annotations}', **others)
    unit = lift(spirkit.Module(assemble(text, "k.spvasm")).declarations)
    verify(unit)
    return unit


def named(unit):
    """Its kernel's blocks, parameters and instructions, by their names."""
    kernel = unit.kernel.function
    return {
        each.name: each for each in (*kernel.blocks, *kernel.parameters, *kernel.instructions())
    }


def body_of(unit):
    """The kernel's instructions as `Op operand ...`, once the unit has verified."""

    def text(operand):
        if isinstance(operand, Constant):
            return str(operand.data)
        return operand.name or "_" if isinstance(operand, Node) else str(operand)

    verify(unit)
    return [
        " ".join([each.op, *map(text, each.operands)])
        for each in unit.kernel.function.instructions()
    ]


def lowered_as_at_launch(module, target, strategy="buffer", known=None):
    """The unit and plan of a module's only kernel, with what only the runtime may ask for."""
    (name,) = module.kernels
    apart = tuple(range(len(module.kernels[name])))
    key = VariantKey(bound=tuple((known or {}).items()), small_images=True, apart=apart)
    unit, plans = lowering.lower(
        module.declarations, [name], target, registry.find(strategy), key, launcher=RUNTIME
    )
    return unit, plans[name]


def to_device(queue, array):
    return cl.Buffer(queue.context, COPIED, hostbuf=np.ascontiguousarray(array))


def from_device(queue, buffer, like):
    array = np.empty_like(like, order="C")
    cl.enqueue_copy(queue, array, buffer)
    return array


def launch(kernel, queue, size, *arguments, local=None, **keywords):
    """Arrays travel as buffers, and come back in order."""
    is_array = [isinstance(a, np.ndarray) and a.ndim > 0 for a in arguments]
    passed = [
        to_device(queue, a) if is_it else a for a, is_it in zip(arguments, is_array, strict=True)
    ]
    kernel(queue, size, local, *passed, **keywords).wait()
    return [
        from_device(queue, p, a)
        for p, a, is_it in zip(passed, arguments, is_array, strict=True)
        if is_it
    ]


def driver_image(queue, pixels, format):
    described = cl.ImageFormat(format.order.code, format.type.code)
    return cl.create_image(queue.context, COPIED, described, pixels.shape[1::-1], hostbuf=pixels)


def read_driver_image(queue, image, like):
    pixels = np.empty_like(like)
    cl.enqueue_copy(queue, pixels, image, origin=(0, 0), region=like.shape[1::-1])
    return pixels


@cache
def reference_queue():
    """Intel's runtime where there is one: PoCL 7.1's own build of some of these is wrong."""
    devices = sorted(spirkit.devices(), key=lambda each: "Intel" not in each.platform.name)
    context = cl.Context(devices[:1])
    return context, cl.CommandQueue(context)


def variants_of(program):
    """Those that it has built."""
    return program._executable.variants


def leave_out_the_narrow_code(monkeypatch):
    """It gives the same pixels, so only without it does a result show that the wide code ran."""
    monkeypatch.setattr(wide_code, "inline_call", lambda *_, **__: None)


def build_every_kernel(context, module, strategy, route):
    """Without launching, so with run-time formats and samplers."""
    build = spirkit.Program(context, module, strategy, route).build()._executable.build
    (device,), (own,) = build.devices, context.devices
    for name in module.kernels:
        launcher = Launcher(is_spirkits=True)
        unit, _ = build.lower([name], device, build.strategy, VariantKey(), launcher)
        code = generate(unit, build.route, device)
        kernel = cl.Kernel(driver.build(context, own, code), code.kernel)
        assert kernel.num_args >= len(module.kernels[name])


def small_input(name):
    """A module from tests/data/inputs."""
    path = ROOT / "tests/data/inputs" / name
    if path.suffix == ".comp":
        tool("glslangValidator")
        return spirkit.Module(compile_glsl(path.read_text()))
    return spirkit.load(path)


@cache
def produce_with_care(source, producer, *options):
    """By spirkit's own front end, held to this producer."""
    compiler, translator, level = PRODUCERS[producer]
    toolchain = clang.Toolchain(tool(compiler), translator and tool(translator))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "source.cl").write_text(source)
        compiled = toolchain.compile(Path(folder, "source.cl"), [level, *options], Dialect())
    return spirkit.load(compiled.binary)


def has_feature(device, name):
    return spirkit.device_target(device).has_feature(name)


def refused_unless(is_offered, message):
    """What the block does has to work where the device offers it, and else be refused by name."""
    return nullcontext() if is_offered else pytest.raises(spirkit.Error, match=message)


def in_new_process(script, **environment):
    """What it prints. Drivers read their settings once, and a fault of theirs may end a process."""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")} | environment
    environment = {name: value for name, value in environment.items() if value is not None}
    prologue = "import numpy as np, pyopencl as cl, spirkit\nfrom support import *\n"
    command = [sys.executable, "-c", prologue + textwrap.dedent(script)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def printed_by(script, **environment):
    done = in_new_process(script, **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
