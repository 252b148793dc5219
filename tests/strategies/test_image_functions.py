"""Every image function of OpenCL C, as each producer writes it, under every strategy."""

import itertools

import numpy as np
import pytest
from support import (
    PRODUCERS,
    has_feature,
    launch,
    produce,
    produce_with_care,
    refused_unless,
    sampled,
    small_input,
    spirv_val,
)

import spirkit
from opaque_types import IMAGE_TYPES, reference

STRATEGIES = ("native", "buffer", "i32-sampler", "tiled")
ON_DRIVER_IMAGES = ("native", "i32-sampler")
TYPES = [name for name, type in IMAGE_TYPES.items() if not type.multisampled]
COLOURS = {"f": "float", "h": "half", "i": "int", "ui": "uint"}
CHANNELS = {"f": "FLOAT", "h": "HALF_FLOAT", "i": "SIGNED_INT16", "ui": "UNSIGNED_INT16"}
SIZES, POINT = (5, 4, 3), (3, 1, 2)
QUERIES = {
    "width": "get_image_width",
    "height": "get_image_height",
    "depth": "get_image_depth",
    "layers": "get_image_array_size",
}
SOURCE = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
constant sampler_t literal = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
#define FACTS(image) {{ int all[] = {{ {facts} }}; \\
    for (int i = 0; i < sizeof all / sizeof *all; i++) *facts++ = all[i]; }}
kernel void apart(read_only {type} src, sampler_t given, write_only {type} dst,
                  global float4 *read, global int *facts) {{
    {colour} reads[] = {{ {reads} }};
    for (int i = 0; i < sizeof reads / sizeof *reads; i++) read[i] = {as_floats}(reads[i]);
    write_image{suffix}(dst, {at}, reads[0] + reads[0]);
    FACTS(src) FACTS(dst)
}}
kernel void together(read_write {type} image, global int *facts) {{
    {colour} colour = read_image{suffix}(image, {at});
    write_image{suffix}(image, {at}, colour + colour);
    FACTS(image)
}}"""


class Case:
    def __init__(self, name, suffix):
        self.name, self.suffix, self.type = name, suffix, IMAGE_TYPES[name]
        self.format = spirkit.Format("DEPTH" if self.type.depth else "RGBA", CHANNELS[suffix])
        self.sizes, self.point = SIZES[: self.type.axes], POINT[: self.type.axes]
        shape = (*self.sizes[::-1], self.format.elements)
        lowest = 0 if suffix == "ui" else -300
        self.pixels = np.arange(lowest, lowest + np.prod(shape)).reshape(shape)
        self.pixels = self.pixels.astype(self.format.type.dtype)

    def coordinate(self, scalar):
        lanes = {1: 1, 2: 2, 3: 4}[self.type.axes]
        numbers = ", ".join(map(str, (*self.point, 0)[:lanes]))
        return f"({scalar}{lanes if lanes > 1 else ''})({numbers})"

    def reads(self):
        at = self.coordinate("int")
        sampled = [f"given, {self.coordinate('float')}", f"given, {at}", f"literal, {at}"]
        ways = [at, *sampled * (self.type.dim != "Buffer")]
        return [f"read_image{self.suffix}(src, {way})" for way in ways]

    def facts(self):
        """By their expressions."""
        facts = {
            f"{QUERIES[e]}(image)": n for e, n in zip(self.type.extents, self.sizes, strict=True)
        }
        facts["get_image_channel_order(image)"] = self.format.order.code
        facts["get_image_channel_data_type(image)"] = self.format.type.code
        dimensions = {1: (), 2: SIZES[:2], 3: (*SIZES, 0)}[self.type.dimensions]
        return facts | {f"get_image_dim(image).s{i}": n for i, n in enumerate(dimensions)}

    def source(self):
        return SOURCE.format(
            type=self.name,
            suffix=self.suffix,
            colour=COLOURS[self.suffix] + "4" * (not self.type.depth),
            as_floats="(float4)" if self.type.depth else "convert_float4",
            at=self.coordinate("int"),
            reads=", ".join(self.reads()),
            facts=", ".join(self.facts()),
        )

    def image(self, queue):
        return spirkit.Image.from_array(queue, self.pixels, self.name, self.format)

    def doubled(self):
        pixels = self.pixels.copy()
        pixels[self.point[::-1]] *= 2
        return pixels


def every_case():
    """CI takes each pair of type and colour once, and producers and strategies in turns."""
    kinds = [(n, s) for n in TYPES for s in COLOURS if s == "f" or not IMAGE_TYPES[n].depth]
    ways = list(itertools.product(PRODUCERS, STRATEGIES))
    return [
        pytest.param(*kind, *way, marks=() if 5 * i % len(ways) == j else pytest.mark.exhaustive)
        for i, kind in enumerate(kinds)
        for j, way in enumerate(ways)
    ]


def lack(device, case, strategy, is_read_write):
    """The name of what the driver's own images lack for this case, if anything."""
    needs = {
        "depth|DEPTH": case.type.depth and "cl_khr_depth_images",
        "read_write|ImageReadWrite": is_read_write and "__opencl_c_read_write_images",
    }
    lacking = [name for name, need in needs.items() if need and not has_feature(device, need)]
    if case.type.dim == "Buffer" and device.driver_version.startswith("3.1+debian"):
        lacking.append("cannot query an image1d_buffer_t")
    return "|".join(lacking) if strategy in ON_DRIVER_IMAGES else ""


@pytest.mark.parametrize(("name", "suffix", "producer", "strategy"), every_case())
def test_reads_writes_and_queries(queue, device, name, suffix, producer, strategy):
    case = Case(name, suffix)
    module = produce(case.source(), producer, "-cl-std=CL2.0")
    program = spirkit.Program(queue.context, module, strategy).build()
    facts = list(case.facts().values())
    colour = reference.sample(case.pixels, case.format, None, case.point, case.type)

    lacking = lack(device, case, strategy, is_read_write=False)
    with refused_unless(not lacking, lacking):
        src, dst = case.image(queue), case.image(queue)
        outputs = np.zeros((len(case.reads()), 4), np.float32), np.zeros(2 * len(facts), np.int32)
        read, found = launch(program.apart, queue, (1,), src, spirkit.Sampler(), dst, *outputs)
        assert (read == (colour[0] if case.type.depth else colour)).all()
        assert found.tolist() == facts * 2
        np.testing.assert_array_equal(dst.get(), case.doubled())

    lacking = lack(device, case, strategy, is_read_write=True)
    with refused_unless(not lacking, lacking):
        image = case.image(queue)
        (found,) = launch(program.together, queue, (1,), image, np.zeros(len(facts), np.int32))
        assert found.tolist() == facts
        np.testing.assert_array_equal(image.get(), case.doubled())


EXTENSIONS = """
#pragma OPENCL EXTENSION cl_khr_mipmap_image : enable
#pragma OPENCL EXTENSION cl_khr_mipmap_image_writes : enable
#pragma OPENCL EXTENSION cl_khr_gl_msaa_sharing : enable
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
"""


def mipmapped_uses():
    for name in TYPES:
        for suffix in ("f",) if IMAGE_TYPES[name].depth else ("f", "i", "ui"):
            case = Case(name, suffix)
            if case.type.dim == "Buffer":
                continue
            slope = f"({['float', 'float2', 'float4'][case.type.dimensions - 1]})(level)"
            read = f"read_image{suffix}(image, s, {case.coordinate('float')}"
            first = "" if case.type.depth else ".x"
            yield f"read_only {name}", f"*out = {read}, level){first}"
            yield f"read_only {name}", f"*out = {read}, {slope}, {slope}){first}"
            colour = f"({COLOURS[suffix]}{'4' * (not case.type.depth)})(1)"
            at = case.coordinate("int")
            yield f"write_only {name}", f"write_image{suffix}(image, {at}, (int)level, {colour})"


def multisampled_uses():
    for name, type in IMAGE_TYPES.items():
        if type.multisampled:
            at, first = "(int4)(0)" if type.arrayed else "(int2)(0)", "" if type.depth else ".x"
            for suffix in ("f",) if type.depth else ("f", "i", "ui"):
                yield f"read_only {name}", f"*out = read_image{suffix}(image, {at}, 1){first}"
            yield f"read_only {name}", "*out = get_image_num_samples(image)"


@pytest.mark.parametrize("producer", sampled(PRODUCERS, ["clang22-O2"]))
@pytest.mark.parametrize(
    ("uses", "feature", "message"),
    [
        (mipmapped_uses, "cl_khr_mipmap_image", "mipmap|Mipmap"),
        (multisampled_uses, "cl_khr_gl_msaa_sharing", "msaa"),
    ],
)
@pytest.mark.once
def test_levels_and_samples_are_lowered_or_refused_by_name(
    device, producer, uses, feature, message
):
    if has_feature(device, feature):
        pytest.skip("the device has them")
    kernels = [
        f"kernel void k{i}({type} image, sampler_t s, float level, global float *out) {{ {use}; }}"
        for i, (type, use) in enumerate(uses())
    ]
    module = produce_with_care(EXTENSIONS + "\n".join(kernels), producer, "-cl-std=CL2.0")
    assert len(module.kernels) == len(kernels)
    for name, strategy in itertools.product(module.kernels, STRATEGIES):
        with refused_unless(uses is mipmapped_uses and strategy in ("buffer", "tiled"), message):
            target = spirkit.device_target(device)
            lowered = spirkit.lower(module, name, target=target, strategy=strategy)
            assert spirv_val(lowered.module) == ""
            assert "levels" in str(lowered.plans[name].device_arguments)


@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_level_reaches_a_driver_that_has_mipmaps(producer):
    source = """kernel void k(read_only image2d_t a, sampler_t s, write_only image2d_t b, int level) {
        write_imagef(b, (int2)(0), level, read_imagef(a, s, (float2)(0), 2.0f)); }"""
    text = spirkit.lower(
        produce_with_care(EXTENSIONS + source, producer, "-cl-std=CL2.0")
    ).opencl_c()
    read, write = (next(x for x in text.splitlines() if f in x) for f in ("read_im", "write_im"))
    assert read.endswith(", 2.0f);")
    assert "level" in write


@pytest.mark.parametrize("producer", PRODUCERS)
def test_level_zero_is_the_image_itself(run, queue, producer):
    source = """kernel void k(read_only image2d_t image, sampler_t s, global float *out) {
        out[0] = read_imagef(image, s, (float2)(0.75f), 0.0f).x;
        out[1] = get_image_num_mip_levels(image); }"""
    module = produce_with_care(EXTENSIONS + source, producer, "-cl-std=CL2.0")
    image = spirkit.Image.from_array(queue, np.float32([[2, 4]]))
    (out,) = run(
        module, (1,), image, spirkit.Sampler(True), np.zeros(2, np.float32), strategy="buffer"
    )
    assert out.tolist() == [4, 1]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_halves_from_source(run, queue, strategy, route):
    pixels = np.arange(160, dtype=np.float16).reshape(2, 20, 4)
    src, dst = (spirkit.Image.from_array(queue, each) for each in (pixels, pixels * 0))
    run(small_input("read_imageh.cl"), (20, 2), src, dst, strategy=strategy, route=route)
    np.testing.assert_array_equal(dst.get(), pixels * 2)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_an_image_function_left_as_an_import(run, queue, strategy, route):
    image = spirkit.Image.empty(queue, (1, 1), np.float32)
    run(small_input("imported_image_builtin.spvasm"), (1,), image, strategy=strategy, route=route)
    assert image.get() == 8


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_sampler_in_a_variable(run, queue, strategy, route):
    image, out = spirkit.Image.from_array(queue, np.float32([[2, 4]])), np.zeros(1, np.float32)
    module = small_input("sampler_variable.spvasm")
    assert run(module, (1,), out, image, strategy=strategy, route=route) == [3]


@pytest.mark.parametrize("producer", ["clang22-O2", "clang19-O0"])
def test_any_other_import_of_an_image_is_refused(producer):
    source = """float4 __attribute__((overloadable)) acme_gather(read_only image2d_t, int2);
    kernel void k(read_only image2d_t image, global float4 *out) { *out = acme_gather(image, 0); }"""
    with pytest.raises(spirkit.UnsupportedError, match=r"image2d_t to the import.*acme_gather"):
        spirkit.lower(produce(source, producer), strategy="buffer")
