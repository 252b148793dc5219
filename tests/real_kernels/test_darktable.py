"""darktable's kernels, which nobody wrote for spirkit, against the driver's build of their source."""

import re
from functools import cache

import numpy as np
import pyopencl as cl
import pytest
from support import (
    BOTH_PRODUCERS,
    EVERY_PRODUCER,
    data_files,
    data_folder,
    driver_image,
    on_one_driver,
    produce_file,
    read_driver_image,
    sampled,
    spirv_val,
)

import spirkit
from spirkit.ir.types import Pointer, image_type, is_float

PROGRAMS = data_files("SPIRKIT_DARKTABLE", "*.cl")
IN_CI = {"atrous.cl", "bspline.cl", "demosaic_other.cl", "diffuse.cl", "missing"}
_COUNTS = """atrous:1 basecurve:13 basic:24 blendop:6 bloom:2 blurs:1 bspline:3 demosaic_markesteijn:2
    demosaic_other:2 demosaic_ppg:4 demosaic_vng:1 denoiseprofile:5 diffuse:3 extended:15
    filmic:8 gaussian:1 guided_filter:8 hazeremoval:6 highpass:2 locallaplacian:6 lut3d:1
    negadoctor:1 sharpen:1 soften:2"""
COMPARED = {f"{name}.cl": int(count) for name, count in re.findall(r"(\w+):(\d+)", _COUNTS)}
"""By program, how many kernels take only images and numbers, and so can be driven."""
STRATEGIES = ("native", "buffer")
PRECISE = tuple(f"-Dnative_{name}={name}" for name in ("exp", "log", "log2", "sin", "cos", "powr"))
"""Intel's `native_` functions are off by 1e-4, and so are no oracle for those of widened code."""
WIDTH, HEIGHT = 40, 24
FLOATS, INTEGERS = spirkit.Format("RGBA", "FLOAT"), spirkit.Format("RGBA", "UNSIGNED_INT16")

# The channels that are compared, where the source does not determine them all.
DEFINED_CHANNELS = {
    # These write channels that they never set, as lowlight does with alpha.
    **dict.fromkeys(("gauss_expand", "gauss_reduce", "laplacian_assemble"), slice(1)),
    **dict.fromkeys(("passthrough_monochrome", "inpaint_mask", "filmic_inpaint_noise"), slice(3)),
    # Lab's a and b are 500 and 200 times a difference of `native_powr` results. A driver's own
    # builds of the source and of the untouched SPIR-V disagree there.
    "filmic": [0, 3],
    "lowlight": [0],
}


def source_of(program):
    return data_folder("SPIRKIT_DARKTABLE") / program


@pytest.mark.parametrize("producer", sampled(EVERY_PRODUCER, BOTH_PRODUCERS[:1]))
@pytest.mark.parametrize("program", PROGRAMS)
def test_every_program_lowers_to_valid_spirv(program, producer):
    module = produce_file(source_of(program), producer)
    for strategy in STRATEGIES:
        lowered = spirkit.lower(module, strategy=strategy).module
        assert lowered.kernels.keys() == module.kernels.keys()
        assert spirv_val(lowered) == ""


@pytest.mark.parametrize("producer", EVERY_PRODUCER)
@pytest.mark.parametrize("program", sampled(PROGRAMS, IN_CI))
def test_each_kernel_lowers_alone_to_valid_spirv(program, producer):
    module = produce_file(source_of(program), producer)
    for kernel in module.kernels:
        for strategy in STRATEGIES:
            assert spirv_val(spirkit.lower(module, kernel, strategy=strategy).module) == "", kernel


@pytest.mark.parametrize("producer", EVERY_PRODUCER)
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("program", sampled(PROGRAMS, {"atrous.cl", "missing"}))
@pytest.mark.only_on("pocl3", reason="it takes no SPIR-V, so its users depend on this")
def test_every_kernel_builds_as_opencl_c(context, program, strategy, producer):
    module = produce_file(source_of(program), producer)
    lowered = spirkit.lower(
        module, target=spirkit.device_target(context.devices[0]), strategy=strategy
    )
    assert cl.Program(context, lowered.opencl_c()).build("-w -cl-std=CL1.2").num_kernels == len(
        module.kernels
    )


def takes_only_images_and_numbers(signature):
    types = [argument.ir_type for argument in signature]
    return any(map(image_type, types)) and not any(isinstance(type, Pointer) for type in types)


def number_for(argument, random):
    name, type = argument.name.lower(), argument.ir_type
    if is_float(type):
        values = random.uniform(0.3, 0.9, type.lanes).astype(np.float32)
    else:
        sizes = {r"width|^i?wd?$|_wd?$|^sizex": WIDTH, r"height|^i?ht?$|_ht?$|^sizey": HEIGHT}
        guesses = sizes | {r"^filters$": 0x94949494, r"(^|_)[rc]?[xy]$": 0, "": 1}
        number = next(value for pattern, value in guesses.items() if re.search(pattern, name))
        values = np.full(type.lanes, number).astype(f"u{type.bits // 8}")
    return values if type.lanes > 1 else values[0]


def make_arguments(module, signature):
    """Each image as its pixels and format; each number as a plausible value for its name."""
    random = np.random.default_rng(0)
    arguments = []
    accesses = spirkit.lower(module, signature.name).plans[signature.name].accesses
    for index, argument in enumerate(signature):
        if not image_type(argument.ir_type):
            arguments.append(number_for(argument, random))
            continue
        pixels = random.uniform(0.05, 0.95, (HEIGHT, WIDTH, 4))
        if any(each.image == index and each.integer for each in accesses):
            arguments.append(((pixels * 60000).astype(np.uint16), INTEGERS))
        else:
            arguments.append((pixels.astype(np.float32), FLOATS))
    return arguments


def written_images(kernel, queue, signature, arguments, upload, download):
    passed = [upload(*each) if isinstance(each, tuple) else each for each in arguments]
    kernel(queue, (WIDTH, HEIGHT), None, *passed).wait()
    written = [index for index, each in enumerate(signature) if each.access == "write_only"]
    return np.array([download(passed[index], arguments[index][0]) for index in written])


@cache
def expectations(context, program, options):
    """Each kernel's arguments, and what the driver's build of the source writes."""
    queue, module = cl.CommandQueue(context), produce_file(source_of(program), BOTH_PRODUCERS[0])
    source, found = source_of(program), {}
    build = cl.Program(context, source.read_text()).build(["-I", str(source.parent), *options])
    for signature in filter(takes_only_images_and_numbers, module.kernels.values()):
        name, arguments = signature.name, make_arguments(module, signature)
        found[name] = (
            arguments,
            written_images(
                cl.Kernel(build, name),
                queue,
                signature,
                arguments,
                lambda pixels, format: driver_image(queue, pixels, format),
                lambda image, like: read_driver_image(queue, image, like),
            ),
        )
    return found


def mismatches(queue, program, compile, strategy):
    """By kernel, how many values differ in each channel. `compile` takes a path and a kernel."""
    found, cases = {}, expectations(queue.context, program, PRECISE * (strategy == "buffer"))
    assert len(cases) == COMPARED[program]
    for name, (arguments, expected) in cases.items():
        module = compile(source_of(program), name)
        got = written_images(
            spirkit.Program(queue.context, module, strategy).build()[name],
            queue,
            module.kernels[name],
            arguments,
            lambda pixels, format: spirkit.Image.from_array(queue, pixels, format=format),
            lambda image, _: image.get(),
        )
        assert expected.size, f"{name} writes no image"
        close = np.isclose(got, expected, rtol=1e-4, atol=1e-5, equal_nan=True)
        if not close[..., DEFINED_CHANNELS.get(name, slice(None))].all():
            found[name] = (~close).sum(axis=(0, 1, 2)).tolist()
    return found


def test_every_kernel_that_can_be_driven_is_compared():
    modules = {name: produce_file(source_of(name), BOTH_PRODUCERS[0]) for name in PROGRAMS}
    counts = {
        n: sum(map(takes_only_images_and_numbers, m.kernels.values())) for n, m in modules.items()
    }
    assert {name: count for name, count in counts.items() if count} == COMPARED
    assert sum(COMPARED.values()) == 118


@pytest.mark.parametrize("producer", [BOTH_PRODUCERS[0], *on_one_driver(EVERY_PRODUCER[1:])])
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("program", sampled(COMPARED, IN_CI))
def test_kernels_match_the_drivers_build_of_their_source(queue, program, strategy, producer):
    def compile(path, _):
        return produce_file(path, producer)

    assert mismatches(queue, program, compile, strategy) == {}
