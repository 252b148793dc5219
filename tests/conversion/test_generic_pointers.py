"""Generic pointers, and pointers in a struct argument, on a device without a generic space."""

import numpy as np
import pyopencl as cl
import pytest
from support import PRODUCERS, opcodes, produce_with_care, small_input, spirv_val

import spirkit
from spirkit.frontends import clang
from spirkit.frontends.clang.dialect import Dialect

pytestmark = pytest.mark.also_on("pocl7", "rusticl")

WITHOUT = spirkit.Target().without(["GenericPointer"])
HELPERS = """
typedef struct { char tag; int *to; int *others[2]; } Holder;
__attribute__((noinline)) void add(int *to, const int *from) { if (from) *to += *from; }
"""
KERNELS = {
    "inferred": ("add(out, &own); add(&own, shared); add(out + 1, &own); add(out, 0);", [3, 8, 2]),
    "chosen": (
        """for (int i = 0; i < 3; i++) *(i == out[0] ? &own : i == out[1] ? shared : (int *)out + 3) += 10;
        out[0] = own, out[1] = *shared, out[2] = out[3];""",
        [13, 14, 13],
    ),
    "in an array": (
        """int *all[] = {&own, shared, out + 2};
        for (int i = 0; i < 3; i++) *all[out[i]] *= 5;
        out[0] = own, out[1] = *shared;""",
        [15, 20, 10],
    ),
    "in a copied struct": (
        """Holder one = {1, &own, {shared, out}}, other = one;
        other.others[out[1]][2] = *other.to * 10 + *other.others[out[0]];""",
        [0, 1, 34],
    ),
    "in global memory": (
        """int *volatile global *kept = (int *global *)(out + 4);
        kept[0] = &own, kept[1] = shared + 1, kept[2] = out;
        shared[1] = 7; kept[2][2] = *kept[0] * 100 + kept[1][-1] * 10 + *kept[1];""",
        [0, 1, 347],
    ),
    "through an integer": (
        """int *all[] = {&own, shared, out + 3};
        for (int i = 0; i < 3; i++) out[i] = *(int *)((ulong)(all[out[i]] - 1) + out[3] + 1);""",
        [3, 4, 3],
    ),
    "asked for its space": (
        """int *all[] = {&own, shared, out, 0};
        for (int i = 0; i < 3; i++) { int *p = all[out[i]];
            out[i] = !!to_private(p) + 2 * !!to_local(p) + 4 * !!to_global(p) + 8 * (p == shared)
                + 16 * (get_fence(p) == CLK_LOCAL_MEM_FENCE) + 32 * !all[out[3]]; }""",
        [33, 58, 36],
    ),
    "to built-in functions": (
        """int *p = out[0] ? (int *)out : shared, *q = out[0] ? shared : &own;
        atomic_fetch_add_explicit((atomic_int *)p, 5, memory_order_relaxed, memory_scope_work_group);
        frexp(out[2] * 8.f, q); shared[1] = own; vstore2(vload2(0, p), 0, out[1] ? (int *)out : p);""",
        [9, 5, 2],
    ),
}


def module_of(body, producer):
    source = f"""{HELPERS} kernel void k(global int *out) {{
        local int room[2]; int own = 3, *shared = room; *shared = 4; {body} }}"""
    return produce_with_care(source, producer, "-cl-std=CL2.0")


@pytest.mark.oclgrind
@pytest.mark.parametrize("producer", ["clang19-O0", "clang19-O2", "clang22-O2"])
@pytest.mark.parametrize("name", KERNELS)
def test_a_generic_pointer(run, take_away, name, producer):
    take_away("GenericPointer")
    body, expected = KERNELS[name]
    module = module_of(body, producer)
    assert spirv_val(spirkit.lower(module, target=WITHOUT).module) == ""
    assert run(module, (1,), np.arange(10, dtype=np.int32))[0][:3].tolist() == expected


@pytest.mark.parametrize("producer", PRODUCERS)
def test_the_members_of_a_struct_are_followed_without_tags(producer):
    body = "Holder h; h.to = &own; h.others[1] = shared; add(h.to, h.others[1]); add(out, h.to);"
    lowered = spirkit.lower(module_of(body, producer), target=WITHOUT)
    assert not opcodes(lowered.module) & {"ConvertUToPtr", "Switch"}


def test_pointers_from_the_host_need_no_test():
    lowered = spirkit.lower(small_input("generic_in_struct_arg.spvasm"), target=WITHOUT)
    assert not opcodes(lowered.module) & {"Switch", "Select", "ShiftRightLogical"}
    assert "OpenCL C 1.2" in lowered.opencl_c()


def test_one_from_an_integer(run, take_away, route):
    take_away("GenericPointer")
    module = small_input("generic_from_integer.spvasm")
    assert run(module, (1,), np.int32([2, 3]), route=route)[0].tolist() == [1, 3]


@pytest.mark.parametrize("lacks", [(), ("GenericPointer",)])
def test_one_in_a_struct_argument(context, queue, take_away, route, lacks):
    take_away(*lacks)
    words = cl.SVM(cl.csvm_empty(context, 2, np.int32))
    program = spirkit.Program(context, small_input("generic_in_struct_arg.spvasm"), route=route)
    program.build().k(queue, (1,), None, (words,))
    with words.map_ro(queue) as mapped:
        assert mapped[0] == 1


def test_32_bits_have_no_room_for_a_tag():
    source = """kernel void k(global int *out, local int *shared) {
        int *either = *out ? out : (int *)shared; *either = 1; }"""
    module = spirkit.load(
        clang.compile_text(source, ["-cl-std=CL2.0"], Dialect(address_bits=32)).binary
    )
    with pytest.raises(spirkit.UnsupportedError, match="global or local memory, which 32 bits"):
        spirkit.lower(module, target=WITHOUT)
