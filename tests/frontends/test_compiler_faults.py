"""The table of compilers' faults: who gets a treatment, that it is needed, and what it leaves alone."""

import re

import numpy as np
import pytest
from support import PRODUCERS, produce_with_care, tool

import spirkit
from spirkit.codec.binary import decode
from spirkit.codec.compiler_faults import CompilerFault as Fault
from spirkit.codec.compiler_faults import Finding, faults_of, faults_of_generator
from spirkit.codec.listing import LLVM_BACK_END, TRANSLATOR
from spirkit.frontends import clang
from spirkit.frontends.clang.dialect import Dialect

FRAME = """#pragma OPENCL EXTENSION cl_khr_mipmap_image : enable
kernel void k(global int *a, global float *f, global atomic_int *t, image2d_t m, sampler_t s) {
    BODY
}"""
# A kernel's body, and a pattern for what the OpenCL C that is generated from it has to say.
DEMONSTRATIONS = {
    Fault.SIGNS_OF_CONVERSIONS: ("*a = convert_int((char)*a);", r"\(int\)as_char"),
    Fault.ALIGNED_HALF3: ("*f = vloada_half3(*a, (global half *)f).x;", "<< 2"),
    Fault.LEVELS_OF_MIPMAPS: ("*f = read_imagef(m, s, (float2)(0), 7.0f).x;", r"7\.0f"),
    Fault.SCOPES_OF_BARRIERS: (
        "work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_work_item);",
        r"\bbarrier\(",
    ),
    Fault.INTEGER_DOT_PRODUCTS: ("*a = dot(as_char4(a[1]), as_char4(a[2]));", r"dot\(as_char4"),
    Fault.ATOMIC_LOADS_AND_STORES: (
        "atomic_store_explicit(t, 1, memory_order_release, memory_scope_device);",
        "memory_order_(release|acq_rel)",
    ),
    Fault.DEFAULTS_OF_ATOMICS: ("atomic_fetch_add(t, 1);", "memory_order_seq_cst"),
    Fault.GROUP_FUNCTIONS: (
        "*a = sub_group_elect() + sub_group_clustered_reduce_add(*a, 2);",
        "sub_group_clustered_reduce_add",
    ),
    Fault.ODD_SAMPLERS: (
        """const sampler_t both = CLK_ADDRESS_MIRRORED_REPEAT | CLK_ADDRESS_CLAMP | 0x31;
        *f = read_imagef(m, both, (float2)(0)).x;""",
        "read_imagef",
    ),
    Fault.LDEXP_INTRINSIC: ("*f = __builtin_ldexpf(*f, *a) + ldexp(f[1], *a);", r"ldexp\("),
    Fault.SIGNED_BOOLEANS: ("*f = *a > 2 ? -1 : 0;", r"-1\.0f"),
    Fault.RUN_TIME_FENCE_FLAGS: ("barrier(*a);", "CLK_GLOBAL_MEM_FENCE"),
}


def is_right(fault, producer, known, folder):
    """Whether a front end that knows of only these faults gets the demonstration right."""

    class Knowing(clang.Toolchain):
        faults = known

    body, pattern = DEMONSTRATIONS[fault]
    compiler, translator, level = PRODUCERS[producer]
    toolchain = Knowing(tool(compiler), translator and tool(translator))
    (folder / "k.cl").write_text(FRAME.replace("BODY", body))
    try:
        compiled = toolchain.compile(folder / "k.cl", [level, "-cl-std=CL3.0"], Dialect())
        code = spirkit.lower(spirkit.load(compiled.binary), strategy="native").opencl_c()
    except spirkit.Error:
        return False
    return re.search(pattern, code.partition("kernel void")[2]) is not None


@pytest.mark.parametrize("fault", DEMONSTRATIONS, ids=lambda each: each.name)
def test_a_fault_of_the_back_end_shows_just_without_its_row(fault, tmp_path):
    faults = clang.Toolchain(tool("clang-22")).faults
    assert is_right(fault, "clang22-O2", faults, tmp_path)
    assert not is_right(fault, "clang22-O2", faults - {fault}, tmp_path)


def test_the_translator_is_treated_for_its_own_faults(tmp_path):
    fault = Fault.SIGNED_BOOLEANS
    faults = clang.Toolchain(tool("clang-19"), tool("llvm-spirv-19")).faults
    assert Fault.SIGNS_OF_CONVERSIONS not in faults
    assert is_right(fault, "clang19-O2", faults, tmp_path)
    assert not is_right(fault, "clang19-O2", faults - {fault}, tmp_path)


@pytest.mark.parametrize("version", [None, 0, 20, 22, 23, 99])
def test_a_version_that_is_not_known_to_be_sound_is_treated(version):
    assert faults_of(LLVM_BACK_END, version) == set(Fault) - {Fault.LOST_FENCES}
    assert Fault.LOST_FENCES in faults_of(TRANSLATOR, version)
    assert not faults_of(0, version)


def test_only_a_version_that_was_measured_to_be_sound_is_spared(monkeypatch):
    fault = Fault.SIGNED_BOOLEANS
    mended = [Finding(each, range(12, 13), range(14, 16)) for each in (LLVM_BACK_END, TRANSLATOR)]
    monkeypatch.setattr(fault, "findings", mended)
    spared = [n for n in range(30) if fault not in faults_of_generator(LLVM_BACK_END << 16 | n)]
    assert spared == [14, 15]
    assert fault in faults_of_generator(TRANSLATOR << 16 | 14)  # That 14 is not LLVM's version.


# What belongs to the user

REDUCE = "_Z21work_group_reduce_addi"


def with_a_hidden_function(source):
    return produce_with_care(source, "clang22-O2", "-cl-std=CL2.0")


def imports_of(module):
    return set(re.findall(r'LinkageAttributes "(\w+)" Import', str(module)))


@pytest.mark.parametrize("name", ["_Y21work_group_reduce_addi", f"spirkit{REDUCE}"])
def test_names_that_look_like_an_alias_stay(run, name):
    module = with_a_hidden_function(f"""kernel void {name}(global int *{name}) {{
        {name}[get_global_id(0)] = work_group_reduce_add({name}[get_global_id(0)]); }}""")
    assert [argument.name for argument in module.kernels[name]] == [name]
    assert REDUCE in imports_of(module)
    assert run(module, (4,), np.int32([1, 2, 3, 4]), local=(4,))[0].tolist() == [10] * 4


@pytest.mark.parametrize(
    "text",
    [
        f"@{REDUCE}(i32 1); @_Z11convert_intc(i8 1) _Y11read_imagef",
        "@__translate_sampler_initializer(i32 63)",
        " addrspace(3) global i32 undef ",
    ],
)
def test_strings_that_look_like_code_stay(run, text):
    module = with_a_hidden_function(f"""constant char text[] = "{text}";
        kernel void k(global char *out) {{ int i = get_global_id(0);
            out[i] = text[i] + work_group_reduce_add(convert_int(out[i])); }}""")
    (out,) = run(module, (len(text),), np.zeros(len(text), np.int8), local=(1,))
    assert out.tobytes().decode() == text


def test_functions_of_the_users_that_look_built_in_keep_their_names():
    module = with_a_hidden_function("""
        __attribute__((overloadable)) void my_barrier(uint flags, memory_scope scope);
        __attribute__((overloadable, noinline)) int work_group_twice(int x) { return 2 * x; }
        kernel void k(global int *a) { *a = work_group_twice(*a); my_barrier(1, memory_scope_device); }""")
    assert "_Z10my_barrierj12memory_scope" in imports_of(module)
    names = {r.operands[1] for r in decode(module.to_bytes()).records if r.entry.name == "Name"}
    assert {"_Z16work_group_twicei", "_Z10my_barrierj12memory_scope"} <= names
