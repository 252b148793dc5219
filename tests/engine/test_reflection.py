"""What the engine tells of a kernel's arguments and attributes."""

import pyopencl as cl
import pytest
from support import need_clang

import spirkit
from spirkit.codec.sections import Sections
from spirkit.engine.build import Build
from spirkit.engine.reflection import argument_info, attributes
from spirkit.engine.source import Recipe
from spirkit.frontends.clang.dialect import Dialect

SOURCE = """typedef uint count;
__attribute__((reqd_work_group_size(2, 3, 1)))
kernel void k(global const float4 *restrict a, local volatile int *b, constant char *c,
              image2d_t d, write_only image2d_t e, sampler_t f, count g) {}
kernel void k2(global short *a) {}"""


def build_of(source):
    need_clang()
    return Build(spirkit.load(Recipe(source, (), Dialect()).compile().binary), [])


@pytest.mark.only_on("intel", reason="its answers are the oracle")
def test_the_answers_are_the_drivers(context):
    build, program = build_of(SOURCE), cl.Program(context, SOURCE)
    for kernel in program.build(["-cl-kernel-arg-info"], cache_dir=False).all_kernels():
        signature = build.signature(kernel.function_name)
        assert attributes(build, signature) == kernel.attributes
        for index in range(kernel.num_args):
            info = argument_info(build, signature, index)
            assert len(info) == 5
            assert info == {code: kernel.get_arg_info(index, code) for code in info}


def test_no_query_goes_through_the_strings_of_all_kernels_again(monkeypatch):
    types = ("uint", "short", "float")
    build = build_of("".join(f"kernel void k{n}({types[n % 3]} a) {{}}" for n in range(30)))
    argument_info(build, build.signature("k0"), 0)
    monkeypatch.delattr(Sections, "section")
    build.source.sections.sections["sources"].clear()
    for n in range(30):
        info = argument_info(build, build.signature(f"k{n}"), 0)
        assert info[cl.kernel_arg_info.TYPE_NAME] == types[n % 3]
