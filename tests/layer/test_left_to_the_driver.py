"""What spirkit cannot lower runs on the driver, with the images that lowered kernels use."""

import re
import sys

import pytest
from support import output_of, sampled, tool

import spirkit
from layer.conftest import HERE

pytestmark = [pytest.mark.also_on("pocl7", "pocl3"), pytest.mark.usefixtures("folder")]

LOWERED, DRIVERS = {"buffer"}, {"-"}
SCALE = b"""
kernel void scale(read_only image2d_t src, sampler_t how, write_only image2d_t dst, float by) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(dst, at, by * read_imagef(src, how, at));
}"""
BUILT_INS = ["device_enqueue", "block_reads", "kernel_clock", "assembly"]


@pytest.mark.parametrize("strategy", ["buffer", "tiled"])
def test_images_of_every_shape_go_to_and_fro(bare, host, strategy):
    bare.passes(host, "unlowered_shapes")
    machine = bare if strategy == "buffer" else bare.layered("--strategy", strategy)
    ways = machine.ways(host, "unlowered_shapes")
    assert ways["ordinary_plane"] == ways["ordinary_volume"] == {strategy}
    assert ways["odd_plane"] == ways["odd_volume"] == ways["odd_line"] == DRIVERS


@pytest.mark.parametrize("check", BUILT_INS)
def test_each_kernel_of_a_program_goes_its_own_way(bare, host, check):
    bare.offers(host, check)
    assert bare.ways(host, check) == {"sibling": LOWERED, "odd": DRIVERS}


@pytest.mark.exhaustive
@pytest.mark.parametrize("check", BUILT_INS)
def test_it_does_under_another_strategy(bare, host, check):
    bare.offers(host, check)
    ways = bare.layered("--strategy", "tiled").ways(host, check)
    assert ways == {"sibling": {"tiled"}, "odd": DRIVERS}


def test_a_hint_that_cannot_be_translated_is_dropped(bare, under, host):
    bare.passes(host, "prefetch")
    assert under.ways(host, "prefetch") == {"sibling": LOWERED, "odd": LOWERED}


def test_a_wrong_sampler_in_another_kernel_does_no_harm(bare, host):
    bare.passes(host, "repeating_sampler")
    assert bare.ways(host, "repeating_sampler") == {"scale": LOWERED}


def test_kernels_that_share_a_variable_go_the_same_way(bare, host):
    bare.offers(host, "shared_variable")
    assert bare.ways(host, "shared_variable") == {"sibling": DRIVERS, "odd": DRIVERS}


def test_a_program_from_spir_takes_images(bare, host, folder):
    command = [tool("clang-15"), "--target=spir64", "-x", "cl", "-cl-std=CL1.2", "-emit-llvm"]
    command += ["-cl-kernel-arg-info", "-Xclang", "-no-opaque-pointers", "-c", "-o", "-", "-"]
    (folder / "scale.bc").write_bytes(output_of(command, SCALE))
    bare.offers(host, "spir")
    assert bare.ways(host, "spir") == {"scale": DRIVERS}


SOURCES = """if True:
    import pyopencl as cl
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue, faulty = cl.CommandQueue(context), "(global int4 *p) { *p = mad_sat(*p, *p, *p); }"
    with_array = "(global int *p) { int a[4]; for (int i = 0; i < 4; i++) a[p[i] & 3] = i; *p = a[*p & 3]; }"
    compiled = lambda source: cl.Program(context, source).compile(["-cl-opt-disable"])
    programs = {
        "brief": cl.Program(context, f"kernel void brief{faulty}").build(),
        "huge": cl.Program(context, "typedef int same;" * 40_000 + f"kernel void huge{faulty}").build(["-w"]),
        **{
            name: cl.link_program(context, [compiled(f"kernel void {name}{rest}")])
            for name, rest in {"linked": with_array, "linked_faulty": faulty}.items()
        },
    }
    for name, program in programs.items():
        getattr(program, name)(queue, (1,), None, cl.Buffer(context, 0, 16)).wait()
"""


@pytest.mark.only_on("intel", reason="the faults are its own")
def test_source_without_images_is_taken_only_for_a_fault_that_it_meets(context, bare):
    ways = bare.having(PYOPENCL_NO_CACHE="1").ways(sys.executable, "-c", SOURCES)
    assert ways == {"brief": LOWERED, "huge": DRIVERS, "linked": DRIVERS, "linked_faulty": LOWERED}


@pytest.mark.once
@pytest.mark.parametrize(
    ("macro", "way"), [("__x86_64__", DRIVERS), ("__NV_CL_C_VERSION", LOWERED)]
)
def test_an_included_file_may_test_a_macro_of_the_drivers(bare, host, folder, macro, way):
    (folder / "macro.h").write_text(f"#if 0 || \\\n defined({macro})\n#endif\n")
    assert bare.ways(host, "drivers_macro") == {"scale": way}


@pytest.mark.only_on("intel", "pocl7", reason="the bare driver has to take SPIR-V")
def test_a_binary_is_that_of_the_build(bare, host, folder):
    (folder / "scale.spv").write_bytes(spirkit.load(HERE / "scale.spvasm").to_bytes())
    bare.layered().passes(host, "save_after_changes")
    bare.passes(host, "load")


def test_without_a_compiler_the_driver_builds(bare, cold, host):
    machine = cold(bare).having(SPIRKIT_CLANG="/gone/clang")
    assert machine.ways(host, "build", "run") == {"scale": DRIVERS}


@pytest.mark.once
def test_a_compiler_that_is_installed_later_is_used(bare, cold, host, folder):
    machine = cold(bare).having(SPIRKIT_CLANG=str(folder / "clang"))
    machine.layered().passes(host, "build")
    (folder / "clang").symlink_to(tool("clang-22"))
    assert machine.ways(host, "build", "run") == {"scale": LOWERED}


def test_a_lowered_kernel_takes_the_drivers_images(bare, host):
    bare.passes(host, "drivers_images")
    assert bare.ways(host, "drivers_images") == {"scale": LOWERED}


def test_the_drivers_binaries_run_and_link_under_the_layer(bare, host):
    bare.passes(host, "save", "load", "save_object", "link_object")
    assert bare.ways(host, "load", "link_object") == {"scale": DRIVERS}


@pytest.mark.only_on("intel", "pocl7", "pocl3", reason="their binaries name the types of images")
def test_above_a_driver_without_images_its_binary_for_images_is_refused(bare, imageless, host):
    bare.passes(host, "save")
    assert b"needs images of the driver's" in imageless.layered().run(host, "load").stderr


def test_the_layers_binary_runs_with_and_without_it(bare, cold, host):
    bare.layered().passes(host, "save")
    bare.passes(host, "load")
    assert cold(bare).ways(host, "load") == {"scale": LOWERED}


@pytest.mark.parametrize("under", sampled(["bare", "imageless"], {"bare"}), indirect=True)
def test_a_binary_that_is_damaged_in_spirkits_part_is_refused(under, host, folder):
    under.layered().passes(host, "save")
    whole = (folder / "scale.bin").read_bytes()
    start = re.search(rb"spirkit\0.\0\0\0", whole, re.S).start()  # A version follows the name.
    for offset in (9, 12, 20, 400):
        damaged = bytearray(whole)
        damaged[start + offset] ^= 0x10
        (folder / "damaged.bin").write_bytes(damaged)
        under.layered().passes(host, "damaged")
