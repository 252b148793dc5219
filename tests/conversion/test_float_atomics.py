"""Atomics on floats, by compare-and-swap where a device has none."""

import numpy as np
import pytest
from support import opcodes, produce_with_care, spirv_val

import spirkit

ALL = [f"AtomicFloat{bits}{kind}EXT" for bits in (32, 64) for kind in ("Add", "MinMax")]
SOURCE = """#define APPLY(name, to, x) atomic_fetch_##name##_explicit((to), x, memory_order_relaxed)
kernel void k(global atomic_REAL *out, global REAL *x) {
    local atomic_REAL sum;
    if (get_local_id(0) == 0) atomic_init(&sum, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    REAL own = x[get_global_id(0)];
    APPLY(add, out, own), APPLY(min, out + 1, own), APPLY(max, out + 2, own), APPLY(add, out + 3, own);
    x[get_global_id(0)] = APPLY(add, &sum, 1);
}"""


@pytest.mark.parametrize(("name", "dtype"), [("float", "f4"), ("double", "f8")])
@pytest.mark.parametrize("lacks", [[], ALL], ids=["as it is", "without"])
def test_none_is_lost(run, take_away, route, name, dtype, lacks):
    take_away(*lacks)
    features = (
        f"-D__opencl_c_ext_fp{b}_{s}_atomic_{k}"
        for b in (32, 64)
        for s in ("global", "local")
        for k in ("add", "min_max")
    )
    module = produce_with_care(
        SOURCE.replace("REAL", name),
        "clang19-O2",
        "-cl-std=CL2.0",
        "-Dcl_ext_float_atomics",
        *features,
    )
    numbers = np.random.default_rng(0).integers(-99, 100, 1 << 14).astype(dtype)
    out, before = run(
        module, numbers.shape, np.array([0, 0, 0, np.nan], dtype), numbers, local=(64,), route=route
    )
    np.testing.assert_array_equal(out, [numbers.sum(), numbers.min(), numbers.max(), np.nan])
    assert (np.sort(before.reshape(-1, 64)) == np.arange(64)).all()
    lowered = spirkit.lower(module, target=spirkit.Target().without(lacks)).module
    assert spirv_val(lowered) == ""
    assert (
        ("AtomicCompareExchange" in opcodes(lowered))
        == bool(lacks)
        != ("AtomicFAddEXT" in opcodes(lowered))
    )
