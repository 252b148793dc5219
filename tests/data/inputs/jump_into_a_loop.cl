// A switch that jumps into the middle of a loop, and then a loop on data.
kernel void k(global const uint *in, global uchar *marks, global uint *out) {
    int i = get_global_id(0), width = get_global_size(0) - 6, rounds = 2;
    uint a = in[i], b = in[0], c = 3, zeros[2][4] = {{0}};
    switch (a & 1) {
    case 0:
        do {
            if (i < width && in[1]) marks[i] = a;
    case 1:
            b = b * 33 + 1;
        } while (--rounds > 0);
    }
    int round = 0, count = 1;
    do {
        if (!(i & 2)) {
            global const uint *p = in + 600 - i;
            for (int n = 0; n < 4 && (*p & 3); n++) p++;
            c += *p;
        }
    } while (++round < count);
    if (i < width) out[i] = (a + zeros[1][c & 3]) * 5 + b * 11 + c;
}
