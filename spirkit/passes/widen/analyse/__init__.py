"""Finds each value's shape and each instruction's method, and decides whether to widen.

The code stays as it is. With `x` from `get_global_id(0)`, and `n` and `row` from the arguments:

    before                              after: the shape, and the method
    int last = n - 1;                   Uniform     ONCE
    int right = x + 1;                  Ramp(1)     ON_FIRST_LANE
    int i = min(right, last);           Ramp(1)     ASSUME_UNCLAMPED
    global int *p = row + i;            Run(4)      ASSUME_NO_WRAP
    int v = *p;                         Varying     LOAD
    int w = v * n;                      Varying     ON_VECTORS
"""
