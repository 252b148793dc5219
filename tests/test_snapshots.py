"""What small kernels are lowered to, word for word. None needs a compiler, so none drifts."""

import re
from dataclasses import replace

import pytest
from python_support import kernel_of
from support import ROOT, kernel_text, lowered_as_at_launch, small_input

import spirkit
from spirkit.backends.opencl_c import write_opencl_c
from spirkit.codec.assemble import assemble

GREY, BYTES = spirkit.Format("R", "FLOAT"), spirkit.Format("RGBA", "UNORM_INT8")
GPU, CPU = spirkit.Target(name="the GPU"), spirkit.Target(name="the CPU", is_cpu=True)
POCL = replace(CPU, vendor="The pocl project", driver_version="7.1")
INTEL = replace(CPU, vendor="Intel(R) Corporation")
OLD = spirkit.Target(
    (1, 0), ["Kernel", "Addresses", "Int64", "Linkage"], [], name="the old device", features=[]
)


def on_images(body):
    parameters = "src: image2d_t, s: sampler_t, dst: WriteOnly[image2d_t], n: int"
    return kernel_of(parameters, f"x, y = int(get_global_id(0)), int(get_global_id(1))\n{body}")


def on_numbers(body, type="int"):
    return kernel_of(f"out: Global[{type}], n: int", f"i = get_global_id(0)\n{body}")


def assembled(*parts, **named):
    return spirkit.Module(assemble(kernel_text(*parts, **named), "k.spvasm"))


def in_sub_groups_of(size):
    text = (ROOT / "tests/data/inputs/subgroup_barrier.spvasm").read_text()
    entry = re.search(r"OpEntryPoint Kernel (%\w+).*", text)
    text = text.replace(entry[0], f"{entry[0]}\nOpExecutionMode {entry[1]} SubgroupSize {size}")
    return spirkit.Module(assemble(f"OpCapability SubgroupDispatch\n{text}", "k.spvasm"))


def knowing(format, **sampler):
    return {"src": format, "dst": format, "s": spirkit.Sampler(**sampler)}


COPY = "write_imagef(dst, (x, y), read_imagef(src, s, (x, y)))"
SHIFT = "write_imagef(dst, (x, y), read_imagef(src, s, (x + 0.75, y + 0.5)))"
FIBONACCI = "a, b = 0, 1\nfor _ in range(out[i]):\n    a, b = b, a + b\nout[i] = a"
EXCHANGE = """ring = local_array(int, 8)
ring[get_local_id(0)] = out[i]
barrier()
out[i] = ring[7 - get_local_id(0)]"""
PROGRAM_SCOPE = (
    "%x = OpLoad %int %n\nOpStore %data %x",
    "%n = OpVariable %int_p CrossWorkgroup %2_",
)

# By name: what makes the module, its argument, the target, the strategy, and what is known.
CODE = {
    "copy-native": (on_images, COPY, GPU, "native", {}),
    "copy-buffer": (on_images, COPY, GPU, "buffer", knowing(GREY)),
    "copy-bytes": (on_images, COPY, GPU, "buffer", knowing(BYTES)),
    "copy-border": (on_images, COPY, GPU, "buffer", knowing(GREY, addressing="clamp")),
    "copy-tiled": (on_images, COPY, GPU, "tiled", knowing(GREY)),
    "copy-i32-sampler": (on_images, COPY, GPU, "i32-sampler", knowing(GREY)),
    "shift-linear": (on_images, SHIFT, GPU, "buffer", knowing(GREY, filter="linear")),
    "shift-repeat": (
        on_images,
        SHIFT,
        GPU,
        "buffer",
        knowing(GREY, normalized=True, addressing="repeat"),
    ),
    "wide-copy": (on_images, COPY, CPU, "buffer", knowing(GREY)),
    "wide-bytes": (on_images, COPY, CPU, "buffer", knowing(BYTES)),
    "wide-float-coordinates": (on_images, SHIFT, CPU, "buffer", knowing(GREY)),
    "wide-loop": (
        on_images,
        "c = float4(0)\nfor d in range(n):\n    c += read_imagef(src, s, (x + d, y))\nwrite_imagef(dst, (x, y), c)",
        CPU,
        "buffer",
        knowing(GREY),
    ),
    "wide-branch-on-data": (
        on_images,
        "c = read_imagef(src, s, (x, y))\nif c.x > 0.5:\n    c = 1 - c\nwrite_imagef(dst, (x, y), c)",
        CPU,
        "buffer",
        knowing(GREY),
    ),
    "wide-angles-on-pocl": (
        on_images,
        "write_imagef(dst, (x, y), sin(float(x)))",
        POCL,
        "buffer",
        knowing(GREY),
    ),
    "arithmetic": (on_numbers, "out[i] = (out[i] * 3 + n) >> 2", GPU, "native", {}),
    "loop": (on_numbers, FIBONACCI, GPU, "native", {}),
    "loop-on-intel": (on_numbers, FIBONACCI, INTEL, "native", {}),
    "division-on-pocl": (on_numbers, "out[i] = uint(out[i]) // uint(n)", POCL, "native", {}),
    "barrier": (on_numbers, EXCHANGE, GPU, "native", {}),
    "atomic": (on_numbers, "atomic_add(out[0], n)", GPU, "native", {}),
    "table": (on_numbers, "out[i] = (4, 9, 2)[n]", GPU, "native", {}),
    "bytes-on-an-old-device": (
        lambda body: on_numbers(body, "uchar"),
        "out[i] += 1",
        OLD,
        "native",
        {},
    ),
    "program-scope": (lambda parts: assembled(*parts), PROGRAM_SCOPE, GPU, "native", {}),
    "sampler-variable": (small_input, "sampler_variable.spvasm", GPU, "native", {}),
    "imported-write": (small_input, "imported_image_builtin.spvasm", GPU, "buffer", {0: GREY}),
    "sub-group-barrier": (small_input, "subgroup_barrier.spvasm", GPU, "native", {}),
    "vector-of-vectors": (small_input, "construct_from_vector.spvasm", GPU, "native", {}),
}
REFUSALS = {
    "double": (lambda body: on_numbers(body, "double"), "out[i] *= 2", OLD, "native", {}),
    "images": (small_input, "sampler_variable.spvasm", OLD, "native", {}),
    "sub-groups": (in_sub_groups_of, 8, OLD, "native", {}),
    "32-bit-device": (
        small_input,
        "builtin_32bit.spvasm",
        replace(GPU, address_bits=32),
        "native",
        {},
    ),
    "integer-format": (on_images, COPY, GPU, "buffer", {"src": spirkit.Format("R", "SIGNED_INT8")}),
    "unknown-binding": (on_images, COPY, GPU, "buffer", {"source": GREY}),
}


@pytest.mark.parametrize("name", CODE)
def test_generated_code(snapshot, name):
    make, given, *settings = CODE[name]
    unit, _ = lowered_as_at_launch(make(given), *settings)
    if name.startswith("wide"):
        assert "VecTypeHint" in unit.kernel.modes
    else:
        snapshot(f"code/{name}.spvasm", f"{spirkit.Module(unit)}\n")
    snapshot(f"code/{name}.cl", write_opencl_c(unit).text)


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals(snapshot, name):
    make, given, target, strategy, known = REFUSALS[name]
    with pytest.raises(spirkit.Error) as caught:
        spirkit.lower(make(given), target=target, strategy=strategy, bindings=known)
    message = re.sub(r"<cell \d+>", "<cell>", str(caught.value))
    snapshot(f"errors/refused-{name}.txt", f"{type(caught.value).__name__}: {message}\n")
