"""Three workloads again as Python kernels, to be held against their OpenCL C."""

from opaque_types import Sampler
from spirkit import lang as k
from spirkit.runtime.pyopencl.launchable import kernel

EDGE, SMOOTH = Sampler(), Sampler(filter="linear")
GROUP = 256


@kernel
def blur3(src: k.image2d_t, dst: k.WriteOnly[k.image2d_t]) -> None:
    p = k.int2(k.get_global_id(0), k.get_global_id(1))
    total = k.float4(0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            total += k.read_imagef(src, EDGE, p + k.int2(dx, dy))
    k.write_imagef(dst, p, total * (1 / 9))


@kernel
def rotation(src: k.image2d_t, dst: k.WriteOnly[k.image2d_t], cosine: float, sine: float) -> None:
    p = k.int2(k.get_global_id(0), k.get_global_id(1))
    centre = 0.5 * k.get_image_dim(src)
    d = p + 0.5 - centre
    at = centre + k.float2(cosine * d.x - sine * d.y, sine * d.x + cosine * d.y)
    k.write_imagef(dst, p, k.read_imagef(src, SMOOTH, at))


@kernel(local_size=(GROUP,))
def reduction(values: k.Global[float], sums: k.Global[float]) -> None:
    partial = k.local_array(float, GROUP)
    i = k.get_local_id(0)
    partial[i] = values[k.get_global_id(0)]
    stride = GROUP // 2
    while stride > 0:
        k.barrier(k.CLK_LOCAL_MEM_FENCE)
        if i < stride:
            partial[i] += partial[i + stride]
        stride //= 2
    if i == 0:
        sums[k.get_group_id(0)] = partial[0]
