"""Widened code repeats work at the ends of rows, but only on memory that the launch proves apart."""

import numpy as np
import pyopencl as cl
import pyopencl.array
import pyopencl.tools
import pytest
from support import from_device, need_clang, to_device

import spirkit
from spirkit.passes import widen

pytestmark = pytest.mark.also_on("pocl7", "pocl3")

WIDTH, HEIGHT = 128, 4
COUNT, BYTES = WIDTH * HEIGHT, 4 * WIDTH * HEIGHT
SOURCE = """
constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
#define P (int2)(get_global_id(0), get_global_id(1))
#define AT (P.y * get_global_size(0) + P.x)
#define READ(dx) read_imagef(ones, edge, P + (int2)(dx, 0)).x
#define THREE (READ(-1) + READ(0) + READ(1))
kernel void update(image2d_t ones, constant float *from, global float *to) {
    to[AT] = from[AT] + THREE; }
kernel void beyond(image2d_t ones, constant float *from, global float *to, int start) {
    to[start + AT] = from[AT] + THREE; }
kernel void indirect(image2d_t ones, constant float *from, ulong to) {
    ((global float *)to)[AT] = from[AT] + THREE; }
"""


@pytest.fixture
def margins(monkeypatch, device):
    """Of each kernel that is widened."""
    if not device.type & cl.device_type.CPU:
        pytest.skip("only a CPU's kernels are widened")
    found, choose = [], widen.choose_margin
    monkeypatch.setattr(widen, "choose_margin", lambda *a: found.append(choose(*a)) or found[-1])
    return found


@pytest.fixture
def program(context):
    need_clang()
    return spirkit.Program(context, SOURCE).build()


@pytest.fixture
def ones(queue):
    return spirkit.Image.from_array(queue, np.ones((HEIGHT, WIDTH), np.float32))


def svm(queue):
    if not queue.device.svm_capabilities & cl.device_svm_capabilities.COARSE_GRAIN_BUFFER:
        pytest.skip("this driver has no shared virtual memory")
    memory = cl.csvm_empty(queue.context, 2 * COUNT, np.float32)
    cl.enqueue_copy(queue, cl.SVM(memory), np.zeros_like(memory))
    return memory


# Each makes two zeroed blocks side by side, and returns what gives a new argument for one of them.


def buffers(queue):
    return [to_device(queue, np.zeros(COUNT, np.float32)) for _ in range(2)].__getitem__


def sub_buffers(queue):
    whole = to_device(queue, np.zeros(2 * COUNT, np.float32))
    return lambda n: whole.get_sub_region(n * BYTES, BYTES)


def slices(queue):
    whole = cl.array.to_device(queue, np.zeros(2 * COUNT, np.float32))
    return lambda n: whole[n * COUNT :][:COUNT] if n else whole.data.get_sub_region(0, BYTES)


def host_memory(queue):
    spare = np.zeros(2 * BYTES + 4096, np.uint8)
    blocks = spare[-spare.ctypes.data % 4096 :][: 2 * BYTES].reshape(2, -1)
    return lambda n: cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=blocks[n])


def shared_memory(queue):
    blocks = svm(queue), svm(queue)
    return lambda n: cl.SVM(blocks[n][:COUNT])


def copied_slices(queue):
    whole = cl.array.to_device(queue, np.zeros(2 * COUNT + 1, np.float32))
    return lambda n: whole[1 + n * COUNT :][:COUNT]


def pooled_slices(queue):
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    whole = cl.array.to_device(queue, np.zeros(3 * COUNT, np.float32), allocator=pool)
    return lambda n: whole[(1 + n) * COUNT :][:COUNT]


def contents(queue, memory):
    is_array = isinstance(memory, cl.array.Array)
    return memory.get() if is_array else from_device(queue, memory, np.empty(COUNT, np.float32))


@pytest.mark.parametrize(
    "make", [buffers, sub_buffers, slices, host_memory, shared_memory, copied_slices, pooled_slices]
)
@pytest.mark.needs("lowering")
def test_constant_memory_may_be_written_as_global(queue, program, ones, margins, make):
    block, size = make(queue), (WIDTH, HEIGHT)
    first, second, again = block(0), block(1), block(1)
    program.update(queue, size, None, ones, first, second)
    assert (contents(queue, second) == 3).all()
    program.update(queue, size, None, ones, again, second)
    assert (contents(queue, second) == 6).all()
    assert [margin > 0 for margin in margins] == [True, False]


@pytest.mark.needs("lowering")
def test_a_view_of_shared_memory_leads_to_all_of_its_allocation(queue, program, ones, margins):
    first, second = map(cl.SVM, svm(queue).reshape(2, -1))
    program.beyond(queue, (WIDTH, HEIGHT), None, ones, second, first, COUNT)
    assert (contents(queue, second) == 3).all()
    assert margins == [0]


@pytest.mark.needs("lowering")
def test_a_pointer_that_is_no_argument_may_lead_anywhere(queue, program, ones, margins):
    memory = cl.SVM(svm(queue)[:COUNT])
    program.indirect(queue, (WIDTH, HEIGHT), None, ones, memory, memory.svm_ptr)
    assert (contents(queue, memory) == 3).all()
    assert margins == [0]


def test_a_slice_that_is_copied_back_cannot_share_a_sub_buffer(queue):
    need_clang()
    source = "kernel void k(global float *a, global float *b) { *a = 1; *b = 2; }"
    kernel = spirkit.Program(queue.context, source).build().k
    whole = cl.array.to_device(queue, np.zeros(2 * COUNT, np.float32))
    with pytest.raises(spirkit.ArgumentError, match="shares memory with another argument"):
        kernel(queue, (1,), None, whole[:COUNT:2], whole.data.get_sub_region(0, BYTES))
    kernel(queue, (1,), None, whole[:COUNT:2], whole.data.get_sub_region(BYTES, BYTES))
    assert whole.get()[[0, COUNT]].tolist() == [1, 2]
