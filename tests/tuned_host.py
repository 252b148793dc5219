"""A host for the tests of trials, with plain PyOpenCL or with `spirkit.Program`.

Usage: tuned_host.py pyopencl|program KERNEL [WORD...]. It prints a line of JSON at its end.
"""

import json
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

face, name, *words = sys.argv[1:]
if face == "program":
    import spirkit

SOURCE = """
#define AT get_global_id(1) * get_global_size(0) + get_global_id(0)
kernel void whole(global uint *a, global const uint *b) { for (int i = 0; i < b[0] % 4 + 2; i++) a[AT] += b[AT] + i; }
kernel void real(global float *a, global const float *b) { a[AT] += sqrt(b[AT]); }
kernel void slow(global uint *a, global const uint *b) { for (int i = 0; i < 2000; i++) a[AT] = b[a[AT] % 1024] + i; }
kernel void rough(global uint *a, global const uint *b) { a[AT] = (uint)(native_sin(b[AT] * 1e-3f) * 1e6f); }
kernel void prints(global uint *a, global const uint *b) { a[AT] += b[AT]; if (AT == 0) printf("printed\\n"); }
kernel void groups(global uint *a, global const uint *b) { a[AT] = get_local_size(0) * get_local_size(1); }
"""
WITH_AN_IMAGE = """kernel void image(global uint *a, read_only image2d_t b) {
    int x = get_global_id(0), y = get_global_id(1);
    a[y * get_global_size(0) + x] += read_imageui(b, (int2)(x, y)).x; }"""
size = (45, 16) if name == "groups" else (64, 16)
context = (
    spirkit.create_context()
    if face == "program"
    else cl.Context(cl.get_platforms()[0].get_devices()[:1])
)
queue, flags = cl.CommandQueue(context), cl.mem_flags.COPY_HOST_PTR
numbers = np.arange(size[0] * size[1], dtype="f4" if name == "real" else "u4")
source = WITH_AN_IMAGE if name == "image" else SOURCE
a = cl.Buffer(context, flags, hostbuf=numbers)
b = cl.Buffer(context, flags | cl.mem_flags.HOST_NO_ACCESS, hostbuf=numbers)
if face == "program":
    program = spirkit.Program(context, source, tune="tune" in words).build()
else:
    program = cl.Program(context, source).build()
kernel = getattr(program, name)
if name == "image" and face == "program":
    b = spirkit.Image.from_array(queue, numbers.reshape(size[::-1]))
elif name == "image":
    one = cl.ImageFormat(cl.channel_order.R, cl.channel_type.UNSIGNED_INT32)
    b = cl.create_image(context, flags, one, size, hostbuf=numbers)
if "shared" in words:
    b = cl.SVM(cl.csvm_empty(context, numbers.shape, numbers.dtype))
    cl.enqueue_copy(queue, b, numbers)

if "descriptors" in words:  # `select` takes none above 1023.
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (2048, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    held = [os.dup(0) for _ in range(1100)]

gate = [cl.UserEvent(context)] if "gated" in words else []
kernel(queue, size, None, a, b, wait_for=gate or None)
for each in gate:
    each.set_status(cl.command_execution_status.COMPLETE)
first = np.empty_like(numbers)
cl.enqueue_copy(queue, first, a)


def has_had_a_trial():
    """With `loads`, it is enough that one has begun. Otherwise its worker has to be gone."""
    log = Path(os.environ["RIGGED_LOG"])
    begun = log.read_text().split()[1::3] if log.exists() else []
    last = before + ("two-sizes" in words)
    return len(begun) > last and ("loads" in words or not Path("/proc", begun[last]).exists())


before = int(os.environ.get("TRIALS_BEFORE", "0"))
while "waits" in words and not has_had_a_trial():
    for _ in range(50):
        kernel(queue, size, None, a, b)
        if "two-sizes" in words:
            kernel(queue, (16, 4), None, a, b)
    queue.finish()
    time.sleep(0.002 * (face == "pyopencl"))
for _ in range(200 * ("repeats" in words)):
    kernel(queue, size, None, a, b).wait()
if "waits" in words:
    kernel(queue, size, None, a, b).wait()

found = {"first": first.tolist()}
if face == "program":
    found |= spirkit.explain(kernel, queue, size, None, a, b).facts()
print(json.dumps(found))
