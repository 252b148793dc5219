// The kernels of maths.cl for ISPC, with its own library.

#define KERNEL(name) \
    export void name(uniform const float src[], uniform float dst[], uniform const float other[], uniform int count) \
    { \
        foreach (i = 0 ... count) \
            dst[i] = name##_of(src[i], other[i]); \
    }
#define fabs abs

#include "formulas.h"
