"""Writes the wide code by the methods that the analysis found, and orders it.

For 16 lanes, where `x` becomes the id of the first lane, and without the guards against wrapping:

    before                              after
    int i = min(x, last);               if ((x <= last) != (x + 15 <= last)) goto one_by_one;
                                        if (!(x <= last)) goto one_by_one;
    int v = row[i];                     int16 v = vload16(0, row + x);
    out[x] = v * n;                     vstore16(v * (int16)n, 0, out + x);
                                        return;
                                    one_by_one:
                                        the narrow code, in a loop over the lanes
"""
