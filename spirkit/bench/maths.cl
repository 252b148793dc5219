// Kernels that are mostly maths or branches. formulas.h has them, for OpenCL C and for ISPC alike.

#define KERNEL(name) \
    kernel void name(read_only image2d_t src, write_only image2d_t dst, read_only image2d_t other) \
    { \
        int2 p = (int2)(get_global_id(0), get_global_id(1)); \
        write_imagef(dst, p, name##_of(read_imagef(src, p).x, read_imagef(other, p).x)); \
    }

#include "formulas.h"
