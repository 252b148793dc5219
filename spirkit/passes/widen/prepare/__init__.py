"""Copies the kernel into the form that the later phases expect.

Calls are inlined and variables promoted, and whatever would hide a shape is spelled out. For
work-groups of 16 by 4:

    before                              after
    long n = get_local_size(0);
    long i = (x << 32) >> 32;           long i = (long)(int)x;
    float c, s = sincos(a, &c);         float s = sin(a), c = cos(a);
    out[i + n] = s + c;                 out[i + 16] = s + c;
"""
