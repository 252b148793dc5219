"""`spirkit.Program` does what libraries ask of `cl.Program`, which is the oracle."""

import pickle

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from support import need_clang, printed_by

import spirkit

pytestmark = pytest.mark.also_on("pocl3")

SOURCE = """
kernel void add(global int *data, constant float *table, local uint *spare, ushort n) {
    data[get_global_id(0)] += n;
}
__attribute__((reqd_work_group_size(2, 1, 1))) kernel void groups(global int *data) {
    data[get_global_id(0)] = get_group_id(0);
}
"""
ARGUMENT_QUERIES = ("NAME", "TYPE_NAME", "ADDRESS_QUALIFIER", "ACCESS_QUALIFIER")


@pytest.fixture(scope="module")
def both(context):
    need_clang()
    kinds = (spirkit.Program, cl.Program)
    return [kind(context, SOURCE).build(["-cl-kernel-arg-info"], cache_dir=False) for kind in kinds]


@pytest.fixture
def program(both):
    return both[0]


@pytest.fixture
def data(queue):
    return cl.array.zeros(queue, 8, np.int32)


def test_programs_and_kernels_say_the_same_of_themselves(both, device):
    def facts(program):
        kernels = sorted(program.all_kernels(), key=lambda each: each.function_name)
        queries = [getattr(cl.kernel_arg_info, name) for name in ARGUMENT_QUERIES]
        required = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
        return (
            sorted(program.kernel_names.split(";")),
            (program.num_kernels, program.devices, program.source),
            program.get_build_info(device, cl.program_build_info.STATUS),
            [
                (k.function_name, k.num_args, k.get_work_group_info(required, device))
                for k in kernels
            ],
            [kernels[0].get_arg_info(index, query) for index in range(4) for query in queries],
        )

    assert facts(both[0]) == facts(both[1])


def test_a_kernel_runs_with_the_arguments_that_were_set(program, queue, data):
    kernel = program.add
    kernel.set_scalar_arg_dtypes([None, None, None, np.uint16])
    with pytest.raises(cl.LogicError, match=r"'data'.* is not set") as caught:
        kernel.enqueue(queue, (8,), None)
    assert caught.value.code == cl.status_code.INVALID_KERNEL_ARGS
    kernel.set_args(data.data, None, cl.LocalMemory(4), 3)
    twin = kernel.clone()
    kernel.set_arg(3, np.uint16(10))
    kernel.enqueue(queue, (4,), None)
    twin.enqueue(queue, (4,), None, (2,))
    assert data.get().tolist() == [10, 10, 13, 13, 3, 3, 0, 0]


def test_sizes_in_groups_and_empty_launches(program, queue, data):
    program.groups(queue, (3,), (2,), data, g_times_l=True)
    program.groups(queue, (0,), (2,), data, allow_empty_ndrange=True).wait()
    assert data.get().tolist() == [0, 0, 1, 1, 2, 2, 0, 0]


def test_binaries_make_the_program_again(program, queue, data, tmp_path):
    again = spirkit.Program(queue.context, program.devices, program.binaries)
    again.build(devices=program.devices, cache_dir=tmp_path).groups(queue, (4,), (2,), data)
    assert data.get().tolist() == [0, 0, 1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "truncated or damaged"),
        (lambda data: data[:40] + b"?" + data[41:], "truncated or damaged"),
        (lambda data: data[:8] + b"\2" + data[9:], "version 2, of a later spirkit"),
        (lambda data: data[1:], "not those of a driver"),
    ],
)
def test_a_wrong_binary_is_refused(program, context, damage, message):
    with pytest.raises(spirkit.Error, match=message):
        spirkit.Program(context, program.devices, [damage(program.binaries[0])]).build()


def test_failures_are_errors_of_both_packages(program, queue, device, data):
    wrong = spirkit.Program(queue.context, "kernel void k() { missing; }")
    with pytest.raises(cl.RuntimeError, match="missing") as build:
        wrong.build()
    assert "missing" in wrong.get_build_info(device, cl.program_build_info.LOG)
    with pytest.raises(cl.LogicError) as launch:
        program.groups(queue, (4,), (4,), data)
    for error, kind, code in (
        (build.value, spirkit.BuildError, cl.status_code.BUILD_PROGRAM_FAILURE),
        (launch.value, spirkit.ArgumentError, cl.status_code.INVALID_WORK_GROUP_SIZE),
    ):
        for each in (error, pickle.loads(pickle.dumps(error))):
            assert isinstance(each, kind)
            assert each.code == code


@pytest.mark.parametrize("part", [np.s_[1, 3:9], np.s_[1:4, 2], np.s_[::2, 1:4], np.s_[2:, ::3]])
def test_a_slice_is_an_argument(program, queue, part):
    expected = np.arange(50, dtype=np.int32).reshape(5, 10)
    whole = cl.array.to_device(queue, expected)
    program.add(queue, (whole[part].size,), None, whole[part], None, cl.LocalMemory(4), 100).wait()
    expected[part] += 100
    np.testing.assert_array_equal(whole.get(), expected)


@pytest.mark.once
def test_pyopencl_itself_works_after_the_swap(context):
    need_clang()
    script = """
        import pyopencl.array, pyopencl.clmath
        cl.Program = spirkit.Program
        context = spirkit.create_context()
        queue = cl.CommandQueue(context)
        numbers = cl.array.arange(queue, 5, dtype=np.float32)
        program = cl.Program(context, "kernel void k(global float *p) { p[1] = 6; }").build()
        program.k(queue, (1,), None, numbers.data)
        print(type(program.k).__module__, cl.clmath.fabs(-2 * numbers[1:]).get().sum())"""
    assert printed_by(script) == "spirkit.runtime.pyopencl.kernel 30.0"
