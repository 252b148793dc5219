"""A kernel that spirkit cannot take is refused by name, and leaves the rest of its source alone."""

import numpy as np
import pyopencl.array
import pytest
from support import intels_compiler, need_clang, tool

import spirkit
from spirkit import lowering
from spirkit.codec.lift import lift
from spirkit.errors import UnsupportedError
from spirkit.frontends import clang
from spirkit.frontends.clang.dialect import Dialect
from spirkit.frontends.clang.untranslatable import prelude_for
from spirkit.plan.key import VariantKey
from spirkit.strategies import registry

CL2, CL3 = "-cl-std=CL2.0", "-cl-std=CL3.0"
ENQUEUE = "enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), "
NOP = '__asm__ volatile("nop");'
FEATURES = "cl_khr_kernel_clock __opencl_c_kernel_clock_scope_device cl_intel_subgroups"
DIALECT = Dialect(features=frozenset(FEATURES.split()))
REFUSED = {
    "enqueue": (f"{ENQUEUE}^{{ *p = 1; }});", CL3, "enqueue on the device"),
    "events": (
        f"clk_event_t e = CLK_NULL_EVENT; {ENQUEUE}0, 0, &e, ^{{ *p = 1; }}); release_event(e);",
        CL2,
        "enqueue on the device",
    ),
    "clock": ("*p = clock_read_device();", CL3, "kernel clocks"),
    "assembly": (NOP, "-Werror", "inline assembly"),
    # To the optimiser, the branch is on an undefined value.
    "operands": ('int r; asm("cpuid" : "=a"(r)); if (r) *p = 1;', "-Werror", "inline assembly"),
    "block read": ("*p = intel_sub_group_block_read(m, (int2)0);", "-Werror", "ImageBlockRead"),
}


@pytest.fixture(params=["clang-22", "clang-19", "intel"])
def each_toolchain(request, monkeypatch):
    if request.param == "intel":
        intels_compiler()
    else:
        tool(request.param)
    if request.param == "clang-19":
        tool("llvm-spirv-19")
    monkeypatch.setenv("SPIRKIT_CLANG", request.param)


def module_of(odd, *options, sibling="*p = get_image_width(m);", before=""):
    need_clang()
    source = f"""{before}
        kernel void sibling(global int *p, image2d_t m) {{ {sibling} }}
        kernel void odd(global int *p, image2d_t m) {{ {odd} }}"""
    return spirkit.load(clang.compile_text(source, options, DIALECT).binary)


def lowered_ops(module, kernel):
    strategy, target = registry.find("buffer"), spirkit.Target()
    unit, _ = lowering.lower(module.declarations, [kernel], target, strategy, VariantKey())
    return {each.op for function in unit.functions for each in function.instructions()}


@pytest.mark.parametrize("kind", REFUSED)
def test_only_the_odd_kernel_is_refused(kind, each_toolchain):
    statement, option, name = REFUSED[kind]
    module = module_of(statement, option)
    assert list(module.kernels) == ["sibling", "odd"]
    assert "Store" in lowered_ops(module, "sibling")
    with pytest.raises(UnsupportedError, match=name):
        lowered_ops(module, "odd")


def test_a_block_that_is_only_called_is_lowered(each_toolchain):
    module = module_of(
        "*p = f(*p);", CL2, before="int (^const f)(int) = ^(int x) { return x * x; };"
    )
    assert "IMul" in lowered_ops(module, "odd")


def test_a_kernel_is_refused_for_what_it_calls():
    helper = 'static int lane(void) { int r; __asm __volatile__("" : "=r"(r)); return r; }'
    module = module_of("if (*p) p[lane()] = 1;", sibling="", before=helper)
    assert lowered_ops(module, "sibling") == {"Return"}
    with pytest.raises(UnsupportedError, match="inline assembly"):
        lowered_ops(module, "odd")


def test_a_variable_that_only_assembly_writes_stays_a_variable():
    odd, before = '__asm__("incl %0" : "+m"(count));', "static global int count;"
    module = module_of(odd, CL2, sibling="*p = count;", before=before)
    assert [each.name for each in lift(module.declarations, ["sibling"]).global_variables()] == [
        "count"
    ]


def test_a_source_keeps_its_own_names(context, queue):
    need_clang()
    source = """int is_valid_event(int x) { return 2 * x; }
        kernel void k(global int *asm) { int volatile (*p)[1] = 0; *asm = is_valid_event(*asm); }
        kernel void odd(void) { __asm__("nop"); }"""
    module = spirkit.load(clang.compile_text(source).binary)
    assert [argument.name for argument in module.kernels["k"]] == ["asm"]
    data = pyopencl.array.to_device(queue, np.int32([21]))
    spirkit.Program(context, module).build().k(queue, (1,), None, data)
    assert data.get().tolist() == [42]


@pytest.mark.parametrize(
    ("before", "sibling"),
    [("", "*p = sizeof(int volatile (*));"), ("int clock_read_device(void) { return 1; }", "")],
)
def test_a_macro_that_meets_other_code_fails_the_build(before, sibling):
    with pytest.raises(spirkit.BuildError):
        module_of(NOP, sibling=sibling, before=before)


def test_a_string_gets_no_macros():
    assert not prelude_for(r'printf("asm(\"nop\") enqueue_kernel(q) __builtin_prefetch");').text


def test_a_mistake_beside_assembly_is_reported():
    with pytest.raises(spirkit.BuildError, match="undeclared identifier 'typo'"):
        module_of('asm("nop");', sibling="*p = typo;")


@pytest.mark.also_on("pocl7", "pocl3")
@pytest.mark.parametrize("route", ["auto", "source"])
@pytest.mark.needs("assembly")
def test_a_program_runs_its_other_kernels(context, queue, route):
    need_clang()
    source = f"""kernel void fetching(global int *p) {{
            __builtin_prefetch((const void *)(size_t)p++, 0, 3); *p = 7; }}
        kernel void odd(global int *p) {{ {NOP} }}"""
    program = spirkit.Program(context, source, route=route).build()
    data = pyopencl.array.zeros(queue, 2, np.int32)
    program.fetching(queue, (1,), None, data)
    assert data.get().tolist() == [0, 7]
    with pytest.raises(spirkit.Error, match=r"kernel 'odd': .*inline assembly\nat <source>:3"):
        program.odd(queue, (1,), None, data)
