"""LLVM IR as compilers write it, which LLVM's own SPIR-V back end does not take."""

import operator

import numpy as np
import pytest
from support import output_of, spirv_val, tool

import spirkit

EDGES = [0, 1, 2, 63, 64, 65, 127, 2**31, 2**32 - 1, 2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1]
NUMBERS = [*EDGES, *np.random.default_rng(0).integers(0, 2**64, 3, np.uint64).tolist()]
PAIRS = np.uint64([(x, y) for x in NUMBERS for y in NUMBERS])


@pytest.fixture
def loaded(tmp_path):
    def loaded(body, declarations=""):
        """`%p` is the work-item's first word."""
        (tmp_path / "k.ll").write_text(f"""target triple = "spir64-unknown-unknown"
            {declarations}
            declare spir_func i64 @_Z13get_global_idj(i32)
            define spir_kernel void @k(ptr addrspace(1) %data, i64 %words) {{
            entry:
              %id = call spir_func i64 @_Z13get_global_idj(i32 0)
              %first = mul i64 %id, %words
              %p = getelementptr i64, ptr addrspace(1) %data, i64 %first
              {body}
              ret void
            }}""")
        module = spirkit.load(tmp_path / "k.ll")
        assert spirv_val(spirkit.lower(module).module) == ""
        return module

    return loaded


def signed(number, bits):
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def integer_cases(bits):
    """Each instruction on %a and %b, with what it gives."""
    plain = {name: getattr(operator, f"__{name}__") for name in ("add", "sub", "mul", "and", "xor")}
    cases = {f"{name} i{bits} %a, %b": compute for name, compute in plain.items()}
    cases[f"mul i{bits} %a, -3"] = lambda a, b: a * -3
    cases[f"select i1 %odd, i{bits} -2, i{bits} %a"] = lambda a, b: -2 if b % 2 else a
    cases[f"shl i{bits} %a, %steps"] = lambda a, b: a << b % 128 % bits
    cases[f"lshr i{bits} %a, %steps"] = lambda a, b: a >> b % 128 % bits
    cases[f"ashr i{bits} %a, %steps"] = lambda a, b: signed(a, bits) >> b % 128 % bits
    cases[f"zext i1 %less to i{bits}"] = lambda a, b: signed(a, bits) < signed(b, bits)
    cases[f"sext i1 %above to i{bits}"] = lambda a, b: -(a >= b)
    return cases


@pytest.mark.parametrize("bits", [3, 33, 128])
def test_integers_of_any_width_wrap(run, loaded, bits):
    cases, T, is_wide = integer_cases(bits), f"i{bits}", bits == 128
    lines = [
        "%q = getelementptr i64, ptr addrspace(1) %p, i64 1",
        *("%x = load i64, ptr addrspace(1) %p", "%y = load i64, ptr addrspace(1) %q"),
        f"%x1 = {'zext' if is_wide else 'trunc'} i64 %x to {T}",
        f"%b = {'sext' if is_wide else 'trunc'} i64 %y to {T}",
        f"%a = mul {T} %x1, %x1",
        *(f"%low = trunc {T} %b to i2", f"%b7 = {'trunc' if bits > 7 else 'zext'} {T} %b to i7"),
        *("%odd = trunc i2 %low to i1", "%b8 = zext i7 %b7 to i8", f"%rest = urem i8 %b8, {bits}"),
        f"%steps = {'zext' if bits > 8 else 'trunc'} i8 %rest to {T}",
        *(f"%less = icmp slt {T} %a, %b", f"%above = icmp uge {T} %a, %b"),
    ]
    for n, instruction in enumerate(cases):
        lines += [
            f"%r{n} = {instruction}",
            f"%to{n} = getelementptr i128, ptr addrspace(1) %p, i64 {n}",
        ]
        lines.append(f"%w{n} = " + (f"freeze i128 %r{n}" if is_wide else f"zext {T} %r{n} to i128"))
        lines.append(f"store i128 %w{n}, ptr addrspace(1) %to{n}, align 8")
    words = np.pad(PAIRS, ((0, 0), (0, 2 * len(cases) - 2)))
    (out,) = run(loaded("\n".join(lines)), (len(words),), words, 2 * len(cases))
    for (x, y), row in zip(PAIRS.tolist(), out, strict=True):
        a, b = x * x % 2**bits, signed(y, 64) % 2**bits
        got = (int.from_bytes(each.tobytes(), "little") for each in row.reshape(-1, 2))
        assert dict(zip(cases, got, strict=True)) == {
            k: f(a, b) % 2**bits for k, f in cases.items()
        }


def test_the_high_half_of_a_product(run, loaded):
    module = loaded("""%x = load i64, ptr addrspace(1) %p
        %0 = zext i64 %x to i128
        %1 = mul nuw i128 %0, 11400714819323198485
        %2 = lshr i128 %1, 64
        %3 = trunc nuw i128 %2 to i64
        store i64 %3, ptr addrspace(1) %p""")
    (out,) = run(module, (len(NUMBERS),), np.uint64(NUMBERS), 1)
    assert out.tolist() == [x * 11400714819323198485 >> 64 for x in NUMBERS]


@pytest.mark.parametrize("name", ["sadd", "usub", "smul", "umul"])
def test_checked_arithmetic(run, loaded, name):
    module = loaded(f"""%q = getelementptr i64, ptr addrspace(1) %p, i64 1
        %x = load i64, ptr addrspace(1) %p
        %y = load i64, ptr addrspace(1) %q
        %both = call {{ i64, i1 }} @llvm.{name}.with.overflow.i64(i64 %x, i64 %y)
        %result = extractvalue {{ i64, i1 }} %both, 0
        %overflows = extractvalue {{ i64, i1 }} %both, 1
        %flag = zext i1 %overflows to i64
        store i64 %result, ptr addrspace(1) %p
        store i64 %flag, ptr addrspace(1) %q""")
    (out,) = run(module, (len(PAIRS),), PAIRS, 2)
    given = PAIRS.view("i8" if name[0] == "s" else "u8")
    limits, exact = np.iinfo(given.dtype), (getattr(operator, name[1:])(*e) for e in given.tolist())
    assert out.tolist() == [[each % 2**64, not limits.min <= each <= limits.max] for each in exact]


@pytest.mark.parametrize("lanes", [4, 8])
def test_truths_as_the_bits_of_a_number(run, loaded, lanes):
    module = loaded(f"""%v = load <{lanes} x i64>, ptr addrspace(1) %p, align 8
        %truths = icmp sgt <{lanes} x i64> %v, zeroinitializer
        %bits = bitcast <{lanes} x i1> %truths to i{lanes}
        %next = add i{lanes} %bits, 1
        %back = bitcast i{lanes} %next to <{lanes} x i1>
        %w = zext <{lanes} x i1> %back to <{lanes} x i64>
        store <{lanes} x i64> %w, ptr addrspace(1) %p, align 8""")
    bits = np.arange(2**lanes)[:, None] >> np.arange(lanes) & 1
    (out,) = run(module, (len(bits),), bits * 2 - 1, lanes)
    np.testing.assert_array_equal(out, np.roll(bits, -1, 0))


def test_a_phi_and_a_select_of_structs(run, loaded):
    body = """%n = load i64, ptr addrspace(1) %p
        %start = insertvalue %Pair { i64 0, [1 x i64] [i64 1] }, i64 0, 0
        br label %loop
      loop:
        %pair = phi %Pair [ %start, %entry ], [ %next, %loop ]
        %i = phi i64 [ 0, %entry ], [ %i1, %loop ]
        %a = extractvalue %Pair %pair, 0
        %b = extractvalue %Pair %pair, 1, 0
        %sum = add i64 %a, %b
        %half = insertvalue %Pair undef, i64 %b, 0
        %next = insertvalue %Pair %half, i64 %sum, 1, 0
        %i1 = add i64 %i, 1
        %more = icmp ult i64 %i, %n
        br i1 %more, label %loop, label %done
      done:
        %small = icmp ult i64 %n, 6
        %last = select i1 %small, %Pair %pair, %Pair { i64 -1, [1 x i64] zeroinitializer }
        %result = extractvalue %Pair %last, 0
        store i64 %result, ptr addrspace(1) %p"""
    (out,) = run(loaded(body, "%Pair = type { i64, [1 x i64] }"), (7,), np.arange(7), 1)
    assert out.tolist() == [0, 1, 1, 2, 3, 5, -1]


def test_atomics_on_floats(run, loaded):
    module = loaded("""%x = uitofp i64 %id to double
        %q = getelementptr double, ptr addrspace(1) %p, i64 1
        %0 = atomicrmw fadd ptr addrspace(1) %p, double %x monotonic
        %1 = atomicrmw fsub ptr addrspace(1) %p, double 1.0 syncscope("device") seq_cst
        %2 = atomicrmw fmax ptr addrspace(1) %q, double %x monotonic""")
    assert run(module, (100,), np.zeros(2), 0)[0].tolist() == [4850, 99]


def test_what_has_no_stand_in_is_named(loaded):
    with pytest.raises(spirkit.BuildError, match=r"SPIR-V has no i128, .* udiv i128"):
        loaded("""%x = load i128, ptr addrspace(1) %p
            %y = udiv i128 %x, 7
            store i128 %y, ptr addrspace(1) %p""")


HIP = """
extern "C" __attribute__((device)) unsigned long _Z12get_local_idj(unsigned);
extern "C" __attribute__((device)) void _Z7barrierj(unsigned);
template <class T> struct Span { T *first; __attribute__((device)) T &operator[](int i) { return first[i]; } };
extern "C" __attribute__((global)) void k(float *out, const float *in, float by) {
    __attribute__((shared)) float tile[8];
    int i = _Z12get_local_idj(0);
    Span<float> kept{tile + i}, either{i % 2 ? tile : out + 9};
    kept[0] = in[i] * by;
    _Z7barrierj(1);
    out[i] = either[7 - i];
    __hip_atomic_fetch_add(out + 8, kept[0], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_hip_kernel(run, tmp_path, level):
    flags = ["-x", "hip", "--offload=spirv64", "--offload-device-only", "--no-gpu-bundle-output"]
    flags += ["-nogpulib", "-nogpuinc", level, "-emit-llvm", "-c", "-", "-o", tmp_path / "k.bc"]
    output_of([tool("clang-22"), *flags], HIP.encode())
    out, given = -np.arange(17, dtype=np.float32), np.arange(8, dtype=np.float32)
    out, _ = run(spirkit.load(tmp_path / "k.bc"), (8,), out, given, 2, local=(8,))
    assert out[:9].tolist() == [-16, 12, -14, 8, -12, 4, -10, 0, 48]
