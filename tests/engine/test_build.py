"""The engine compiles from plain data, needs no driver, and decides what is left to one."""

import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError, replace

import pytest
from support import need_clang

import spirkit
from spirkit.engine.build import Build
from spirkit.engine.device import Device
from spirkit.engine.settings import Settings
from spirkit.engine.source import Recipe
from spirkit.frontends.clang.dialect import Dialect
from spirkit.plan.key import VariantKey
from spirkit.strategies import registry

INTEL = Device(target=spirkit.Target(vendor="Intel", is_cpu=True), il_version=(1, 4))
GPU = Device(target=spirkit.Target(vendor="NVIDIA"))
GREY = spirkit.Format("R", "FLOAT")
COPY = """typedef struct { float gain; } Options;
kernel void k(image2d_t src, write_only image2d_t dst, Options options) {
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(dst, p, options.gain * read_imagef(src, p)); }"""
PLAIN = "kernel void k(global int *p) { *p += 1; }"
SATURATING = "kernel void k(global int *p) { *p = mad_sat(*p, *p, 1); }"
WORKER = """if True:
    import pickle, sys
    build, *arguments = pickle.load(sys.stdin.buffer)
    compiled = build.compile(*arguments)
    assert "pyopencl" not in sys.modules
    pickle.dump(compiled, sys.stdout.buffer)"""


def build_of(source, device, strategy=None, **settings):
    need_clang()
    recipe = Recipe(source, (), Dialect())
    module = spirkit.load(recipe.compile().binary)
    return Build(
        module, [device], strategy and registry.find(strategy), Settings(recipe=recipe, **settings)
    )


def test_a_process_without_pyopencl_gives_the_same_code_and_plan():
    build, key = build_of(COPY, INTEL), VariantKey(bound=((0, GREY), (1, GREY)), apart=(0, 1))
    arguments = "k", INTEL, registry.find("buffer"), key
    request = pickle.dumps((build, *arguments))
    done = subprocess.run([sys.executable, "-c", WORKER], input=request, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    theirs, ours = pickle.loads(done.stdout), build.compile(*arguments)
    assert theirs == ours
    assert theirs.plan.launch.lanes > 1
    assert theirs.plan.arguments[0].argument.ir_type is ours.plan.arguments[0].argument.ir_type


def test_a_key_is_frozen_and_takes_only_keywords():
    with pytest.raises(TypeError):
        VariantKey((), ())
    with pytest.raises(FrozenInstanceError):
        VariantKey().small_images = True


@pytest.mark.parametrize(
    ("source", "strategy", "facts"),
    [
        (PLAIN, "buffer", set()),
        (COPY, "native", set()),
        (COPY, "buffer", {"apart", "scale"}),
        (
            COPY.replace("get_global_id(1)", "get_local_id(1)"),
            "buffer",
            {"apart", "scale", "group"},
        ),
    ],
)
def test_a_plan_says_which_facts_about_the_launch_select_it(source, strategy, facts):
    plan = build_of(source, INTEL).compile("k", INTEL, registry.find(strategy), VariantKey()).plan
    assert {"apart", "scale", "group"}.intersection(plan.selected_by) == facts
    assert "bound" in plan.selected_by


@pytest.mark.parametrize(
    ("source", "device", "settings", "is_left"),
    [
        (PLAIN, INTEL, {}, True),
        (PLAIN, INTEL, {"must_lower": True}, False),
        (SATURATING, INTEL, {}, False),
        (SATURATING, GPU, {}, True),
        (COPY, INTEL, {}, False),
        (COPY, GPU, {}, True),
        (COPY, replace(GPU, target=GPU.target.without(["ImageBasic"])), {}, False),
    ],
)
def test_a_program_and_its_kernel_are_left_to_the_driver_alike(source, device, settings, is_left):
    build = build_of(source, device, **settings)
    compiled = build.compile("k", device, build.first_choice(device), VariantKey())
    assert build.can_be_left_to_the_driver() == is_left
    assert (compiled.as_written is not None) == is_left
