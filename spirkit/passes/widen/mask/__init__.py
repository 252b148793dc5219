"""Makes all lanes go the same way, each under its mask.

The result is still narrow code. What is harmless runs in every lane, a phi becomes a select, and
a store is skipped where no lane needs it:

    before                              after
    int w = v;                          bool on = v > n;
    if (v > n)                          int w = on ? v * n : v;
        w = v * n;
    if (w < 0)                          if (any_lane(w < 0))
        *p = w;                             *p = w;    // under the mask `w < 0`
"""
