"""Random kernels that are right, and the same ones with one mistake put in.

As a program, it runs the mistaken kernel of a seed on the default device, which is for Oclgrind.
"""

import random
import sys

import numpy as np
import pyopencl as cl

HEAD = """\
typedef struct { int key; int values[3]; } Entry;
int fetch(global const int *from, int at) {
    return from[at]; /*fetch*/
}
void put(local int *to, int at, int value) {
    to[at] = value; /*put*/
}
int nested(global const int *from, int at) { return fetch(from + 1, at - 1); }
kernel void k(global int *out, global const int *a, global const int *b, constant int *table,
              global int *counts, global const Entry *entries, local int *given,
              read_only image2d_t src, write_only image2d_t dst, int n, int one) {
    int i = get_global_id(0), l = get_local_id(0), size = get_local_size(0), sum = i;
    local int tile[GROUP], grid[2][GROUP], total;
    int own[6], square[3][3];
    for (int j = 0; j < 6; j++) own[j] = i + j;
    for (int j = 0; j < 9; j++) square[j / 3][j % 3] = j;
"""
SYNC = "barrier(CLK_LOCAL_MEM_FENCE);"
# In a piece, `«right|wrong»` marks the mistake. OFF is at least 1, and LOW is its negative.
PIECES = {
    "global read": ["sum += a[«i|i + OFF»];"],
    "global read before": ["sum += b[«i|i + LOW»];"],
    "global write": ["out[«i|i + OFF»] = sum;"],
    "far away": ["out[«i|i + OFF * 10000000»] = sum;"],
    "constant argument": ["sum += table[i % «8|(8 + OFF)»];"],
    "arithmetic": ["{ global const int *p = a + i; p += «0|OFF»;", "sum += *p; /*here*/ }"],
    "walk": ["for (global const int *p = b; p «<|<=» b + n; p++)", "sum += *p; /*here*/"],
    "cast to bytes": ["sum += ((global const uchar *)a)[4 * i + «3|3 + OFF»];"],
    "cast to a vector": ["sum += ((global const int4 *)b)[«i / 4|i / 4 + OFF»].y;"],
    "through a number": ["sum += *(global const int *)((ulong)a + 4 * «i|(i + OFF)»);"],
    "vload": ["sum += vload4(0, a + min(i, n - «4|3»)).z;"],
    "vload3": ["sum += vload3(i % «(n / 3)|(n / 3 + OFF)», b).x;"],
    "vstore": ["vstore2((int2)(sum), «2|2 + OFF», own);"],
    "helper": ["sum += fetch(a, «i|i + OFF»); /*in fetch*/"],
    "two helpers": ["sum += nested(b, «i|i + LOW»); /*in fetch*/"],
    "chosen": ["sum += (i & one ? a : b + «0|OFF + 1»)[i];"],
    "swapped": [
        "{ global const int *p = a, *q = b + «0|OFF»;",
        "for (int j = 0; j < 3 * one; j++) { global const int *t = p; p = q; q = t; }",
        "sum += p[i]; /*here*/ }",
    ],
    "atomic": ["atomic_add(counts + i % «4|(4 + OFF)», 2);"],
    "struct": ["{ Entry e = entries[i % «5|(5 + OFF)»]; sum += e.key + e.values[one]; }"],
    "member": ["sum += entries[0].values[i % «3|(3 + OFF)»];"],
    "private read": ["sum += own[i % «6|(6 + OFF)»];"],
    "private write": ["own[i % «6|(6 + OFF)»] = sum;"],
    "private row": ["sum += square[one][i % «3|(3 + OFF)»];"],
    "local read": ["tile[l] = sum;", SYNC, "sum += tile[«(l + 1) % size|l + OFF»];", SYNC],
    "local write": ["put(given, «l|l + OFF», sum); /*in put*/", SYNC],
    "local row": ["grid[0][«l|l + size»] = sum;", SYNC],
    "image write": ["write_imagei(dst, (int2)(«i|i + OFF», 0), (int4)(sum));"],
    "image row": ["write_imagei(dst, (int2)(i, «1|1 + OFF»), (int4)(sum));"],
    "image read": ["sum += read_imagei(src, (int2)(«i|i + LOW», one)).x;"],
    "image type": ["sum += «read_imagei|(int)read_imagef»(src, (int2)(i, 0)).x;"],
    "barrier in a branch": ["if («one|l < size / 2»)", SYNC + "/*here*/"],
    "barrier in a loop": [
        "for (int j = l; j < «2 * size|size + 1»; j += size) { sum += j;",
        SYNC + "/*here*/ }",
    ],
    "barrier after a return": ["if (a[i] «< 0|< 0 || l == 1») return;", SYNC + "/*here*/"],
    "read after write": [
        "tile[l] = sum;",
        f"«{SYNC}|»",
        "sum += tile[size - 1 - l]; /*here*/",
        SYNC,
    ],
    "write after read": [
        *("given[l] = sum;", SYNC, "sum += given[(l + 1) % size];"),
        *(f"«{SYNC}|»", "given[l] = sum; /*here*/", SYNC),
    ],
    "two writes": ["grid[1][«l|l / 2»] = i;", SYNC],
    "one value": ["total = «n|i»;", SYNC, "sum += total;", SYNC],
    "wrong fence": [
        *("tile[l] = sum;", "barrier(«CLK_LOCAL_MEM_FENCE|CLK_GLOBAL_MEM_FENCE»);"),
        *("sum += tile[l ^ 1]; /*here*/", SYNC),
    ],
    "counter": ["if (l == 0) total = 0;", f"«{SYNC}|»", "atomic_add(&total, l); /*here*/", SYNC],
    "reduction": [
        *("given[l] = sum;", SYNC, "for (int s = size / 2; s > 0; s /= 2) {"),
        *("if (l < s) given[l] += given[l + s]; /*here*/", f"«{SYNC}|» }}", SYNC),
        *("sum += given[0];", SYNC),
    ],
    "unwritten": [
        "if («one|l > 0») fresh[l] = sum;",
        SYNC,
        "out[i] = fresh[l ^ 1]; /*here*/",
        SYNC,
    ],
}
KINDS = [*PIECES]
_AROUND = ["{", "if (one) {", "for (int r = 0; r < 2 * one; r++) {", "if (n < 0) sum = 0; else {"]


class Mistaken:
    def __init__(self, seed):
        pick = random.Random(seed)
        self.kind, self.group = KINDS[seed % len(KINDS)], pick.choice([4, 8, 16])
        self.count = self.group * pick.choice([3, 4, 6])
        offset = pick.choice([1, 1, 2, 7])
        defined = f"#define GROUP {self.group}\n#define OFF {offset}\n#define LOW (-OFF)\n"
        kinds = pick.sample([each for each in KINDS if each != self.kind], pick.randint(2, 6))
        kinds.insert(pick.randint(0, len(kinds)), self.kind)
        lines = [*(defined + HEAD).splitlines(), "local int fresh[GROUP];"]
        right, self.line = [*lines], None
        for kind in kinds:
            piece = [pick.choice(_AROUND), *PIECES[kind], "}"]
            if kind == self.kind:
                self.line = self._line_of(piece, lines)
            right += [_choose(each, 0) for each in piece]
            lines += [_choose(each, kind == self.kind) for each in piece]
        end = ["out[i] = sum + own[i % 6];", "}"]
        self.right, self.wrong = "\n".join(right + end), "\n".join(lines + end)

    @staticmethod
    def _line_of(piece, before):
        for helper in "fetch", "put":
            if any(f"/*in {helper}*/" in each for each in piece):
                return next(n for n, each in enumerate(before, 1) if f"/*{helper}*/" in each)
        mark = "/*here*/" if "/*here*/" in "".join(piece) else "«"
        return next(n for n, each in enumerate(piece, len(before) + 1) if mark in each)

    def run(self, kernel, queue, image):
        """Returns what it has written. `image` makes one of an array."""
        numbers, n = np.random.default_rng(0), self.count
        arrays = [numbers.integers(0, 99, size, np.int32) for size in (n, n, n, 8, 4, 20)]
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        buffers = [cl.Buffer(queue.context, flags, hostbuf=each) for each in arrays]
        images = [image(numbers.integers(0, 99, (2, n, 4), np.int32)) for _ in range(2)]
        given = cl.LocalMemory(4 * self.group)
        kernel(queue, (n,), (self.group,), *buffers, given, *images, np.int32(n), np.int32(1))
        for array, buffer in zip(arrays, buffers, strict=True):
            cl.enqueue_copy(queue, array, buffer)
        return np.concatenate(arrays)


def _choose(line, which):
    before, mark, rest = line.partition("«")
    both, _, after = rest.partition("»")
    return before + both.split("|", 1)[which] + after if mark else line


def on_the_driver(case, source, queue, options=""):
    def image(pixels):
        format = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.SIGNED_INT32)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.create_image(queue.context, flags, format, pixels.shape[1::-1], hostbuf=pixels)

    return case.run(cl.Program(queue.context, source).build(options).k, queue, image)


if __name__ == "__main__":
    chosen = Mistaken(int(sys.argv[1]))
    on_the_driver(
        chosen, chosen.wrong, cl.CommandQueue(cl.create_some_context(False)), "-cl-opt-disable"
    )
