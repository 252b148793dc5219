"""GLSL.std.450 in OpenCL kernels, by both routes."""

import numpy as np
import pytest
from glsl_cases import FIXED, LANEWISE

import spirkit
from conversion.test_vulkan import compiled
from spirkit.grammar import EXTENDED
from spirkit.ir import ModuleBuilder, Struct, f32, f64, i32, pointer, vector
from spirkit.runtime.device.targets import il_version

ROWS = 256
SCALARS = {np.dtype(np.float32): f32, np.dtype(np.float64): f64, np.dtype(np.int32): i32}
MATRICES = {"Determinant", "MatrixInverse"}


@pytest.fixture(params=["il", "source"])
def route(request, device):
    if request.param == "il" and not il_version(device):
        pytest.skip("this driver takes no SPIR-V")
    return request.param


def operand(values, lanes, random):
    dtype = (
        np.float64
        if type(values[0]) is np.float64
        else np.int32
        if all(type(v) is int for v in values)
        else np.float32
    )
    return random.permuted(np.resize(np.array(values, dtype), ROWS * lanes)).reshape(ROWS, lanes)


def case(name, lanes, function, *domains):
    """The operands and the results."""
    random = np.random.default_rng(0)
    counts = [1 if (name, index) == ("Refract", 2) else lanes for index in range(len(domains))]
    inputs = [operand(values, count, random) for values, count in zip(domains, counts, strict=True)]
    with np.errstate(all="ignore"):
        results = function(*inputs)
    results = results if isinstance(results, tuple) else [results]
    return inputs, [
        each.astype(np.float32) if name in LANEWISE and each.dtype == float else each
        for each in results
    ]


def emit(b, name, inputs, results):
    """Returns the results' lanes, all as doubles, which hold each of them exactly."""
    types = [vector(SCALARS[each.dtype], each.shape[1]) for each in results]
    if name.endswith("Struct"):
        pair = b.op(f"glsl.{name}", Struct(tuple(types)), *inputs)
        values = [pair[0], pair[1]]
    else:
        slots = [b.variable(type) for type in types[1:]]
        values = [b.op(f"glsl.{name}", types[0], *inputs, *slots), *(slot.load() for slot in slots)]
    return [lane.to(f64) for value in values for lane in value]


def test_every_instruction_that_compute_can_use_has_a_case():
    missing = EXTENDED["GLSL.std.450"].by_name.keys() - {*LANEWISE, *FIXED, *MATRICES}
    assert missing == {f"InterpolateAt{place}" for place in ("Centroid", "Sample", "Offset")}


@pytest.mark.parametrize("lanes", [1, 3, 4, None], ids=["scalar", "three", "four", "fixed"])
def test_instructions_against_numpy(run, route, lanes):
    """One kernel has them all, since each build takes longer than all the arithmetic."""
    cases = {
        name: case(name, *([lanes] if lanes else []), *row)
        for name, row in (LANEWISE if lanes else FIXED).items()
    }
    given = np.hstack([each for inputs, _ in cases.values() for each in inputs], dtype=np.float64)
    expected = np.hstack(
        [each for _, results in cases.values() for each in results], dtype=np.float64
    )
    module, owners = ModuleBuilder(), []
    with module.kernel("k", given=pointer(f64), out=pointer(f64)) as (b, source, out):
        columns = (
            source[b.global_id(0) * given.shape[1] + column] for column in range(given.shape[1])
        )
        for name, (inputs, results) in cases.items():
            values = [
                b.vector(*(next(columns) for _ in each.T)).to(SCALARS[each.dtype])
                for each in inputs
            ]
            for lane in emit(b, name, values, results):
                out[b.global_id(0) * expected.shape[1] + len(owners)] = lane
                owners.append((name, 2e-6 * (results[0].dtype == np.float32)))
    _, got = run(
        spirkit.Module(module.finish()), (ROWS,), given, np.zeros_like(expected), route=route
    )
    close = np.isclose(
        got, expected, rtol=np.array([rtol for _, rtol in owners]), atol=0, equal_nan=True
    )
    rows, columns = np.nonzero(~close)
    assert {
        owners[c][0]: (got[r, c], expected[r, c]) for r, c in zip(rows, columns, strict=True)
    } == {}


@pytest.mark.parametrize("size", [2, 3, 4])
def test_determinant_and_inverse(run, route, size):
    module = compiled(f"""#version 450
        #extension GL_EXT_scalar_block_layout : require
        layout(binding = 0, scalar) buffer M {{ mat{size} m[]; }};
        layout(binding = 1) buffer D {{ float d[]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x; d[i] = determinant(m[i]); m[i] = inverse(m[i]); }}""")
    matrices = (np.random.default_rng(0).uniform(-1, 1, (8, size, size)) + 3 * np.eye(size)).astype(
        np.float32
    )
    matrices[0], matrices[1] = np.eye(size)[::-1], 1
    inverses, determinants = run(module, (8,), matrices, np.zeros(8, np.float32), route=route)
    np.testing.assert_allclose(determinants, np.linalg.det(matrices), rtol=1e-5)
    np.testing.assert_allclose(
        np.delete(inverses, 1, 0), np.linalg.inv(np.delete(matrices, 1, 0)), atol=1e-6
    )
