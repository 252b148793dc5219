"""Runs compute shaders on Mesa's software OpenGL driver, in a process of its own.

Reads a pickled list of (source, global size, arguments), and writes one of what each left.
"""

import pickle
import re
import sys

import moderngl
import numpy as np


def run(context, source, size, arguments):
    """An argument is ("buffer" | "uniform" | "image" | "texture" | "push", array), by binding."""
    source = re.sub(r"set = \d, |layout\(constant_id = \d\) ", "", source)
    source = source.replace("layout(push_constant) uniform", "layout(std430, binding = 7) buffer")
    shader, objects = context.compute_shader(source), []
    for binding, (kind, array) in enumerate(arguments):
        if kind in ("image", "texture"):
            made = context.texture(
                array.shape[1::-1], array.shape[2], array, dtype=array.dtype.str[1:]
            )
            made.bind_to_image(binding) if kind == "image" else made.use(binding)
        else:
            made = context.buffer(array)
            bind = made.bind_to_uniform_block if kind == "uniform" else made.bind_to_storage_buffer
            bind(7 if kind == "push" else binding)
        objects.append(made)
    local = [int(n) for n in re.findall(r"local_size_. = (\d+)", source)]
    shader.run(*(-(-whole // part) for whole, part in zip(size, local, strict=True)))
    context.memory_barrier()
    return [
        np.frombuffer(made.read(), a.dtype).reshape(a.shape)
        for made, (_, a) in zip(objects, arguments, strict=True)
    ]


if __name__ == "__main__":
    opengl = moderngl.create_context(
        430, standalone=True, backend="egl", libgl="libGL.so.1", libegl="libEGL.so.1"
    )
    pickle.dump([run(opengl, *job) for job in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
