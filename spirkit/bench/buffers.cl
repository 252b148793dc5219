// Kernels without images, as people write them for GPUs.

#define X get_global_id(0)
#define Y get_global_id(1)
#define TILE 16

kernel void scale_and_add(global const float *a, global const float *b, global float *out, float by) {
    out[X] = by * a[X] + b[X];
}

kernel void product(global const float *a, global const float *b, global float *out, int n) {
    int x = X, y = Y;
    out[y * n + x] = 0;
    for (int k = 0; k < n; k++) out[y * n + x] += a[y * n + k] * b[k * n + x];
}

kernel void tiled_product(global const float *a, global const float *b, global float *out, int n) {
    local float left[TILE][TILE], right[TILE][TILE];
    int x = X, y = Y, i = get_local_id(0), j = get_local_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[j][i] = a[y * n + start + i];
        right[j][i] = b[(start + j) * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += left[j][k] * right[k][i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[y * n + x] = sum;
}

kernel void matrix_vector(global const float *a, global const float *v, global float *out, int n) {
    int row = X;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * v[k];
    out[row] = sum;
}

kernel void stencil(global const float *a, global float *out, int n) {
    int x = X, y = Y;
    float sum = 0;
    for (int j = -1; j <= 1; j++)
        for (int i = -1; i <= 1; i++) sum += a[clamp(y + j, 0, n - 1) * n + clamp(x + i, 0, n - 1)];
    out[y * n + x] = sum / 9;
}

kernel void grey(global const uchar *rgb, global uchar *out, int n) {
    int x = X, y = Y;
    if (x >= n || y >= n) return;
    int3 colour = convert_int3(vload3(0, rgb + mad24(y, 3 * n, 3 * x)));
    out[mad24(y, n, x)] = (colour.x * 77 + colour.y * 150 + colour.z * 29 + 128) >> 8;
}

kernel void enlarge(global const float *a, global float *out, int n, float by) {
    float2 at = (float2)(X, Y) * by, part = at - floor(at);
    int x = at.x, y = at.y;
    global const float *row = a + y * n;
    out[Y * n + X] = mix(mix(row[x], row[x + 1], part.x), mix(row[n + x], row[n + x + 1], part.x), part.y);
}

kernel void transpose(global const float *a, global float *out, int n) {
    local float tile[TILE][TILE + 1];
    int i = get_local_id(0), j = get_local_id(1);
    tile[j][i] = a[Y * n + X];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(get_group_id(0) * TILE + j) * n + get_group_id(1) * TILE + i] = tile[i][j];
}

kernel void means(global const float *a, global float *out) {
    local float sums[TILE * TILE];
    int i = get_local_id(0);
    sums[i] = a[X];
    for (int step = TILE * TILE / 2; step; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step) sums[i] += sums[i + step];
    }
    if (i == 0) out[get_group_id(0)] = sums[0] / (TILE * TILE);
}

// In fixed point, so that every build takes the same number of rounds.
kernel void escape(global float *out, int n) {
    int re = (int)X * 12288 / n - 8192, im = (int)Y * 12288 / n - 6144, a = 0, b = 0, round = 0;
    for (; round < 64 && abs(a) < 8192 && abs(b) < 8192; round++) {
        int next = ((a * a - b * b) >> 12) + re;
        b = (a * b >> 11) + im;
        a = next;
    }
    out[Y * n + X] = round / 64.0f;
}

kernel void potential(global const float4 *bodies, global float *out, int n) {
    float4 own = bodies[X];
    float sum = 0;
    for (int k = 0; k < n; k++) {
        float3 apart = bodies[k].xyz - own.xyz;
        sum += bodies[k].w * rsqrt(dot(apart, apart) + 1);
    }
    out[X] = sum / n;
}

kernel void sparse(global const int *starts, global const int *columns, global const float *values,
                   global const float *v, global float *out) {
    float sum = 0;
    for (int k = starts[X]; k < starts[X + 1]; k++) sum += values[k] * v[columns[k]];
    out[X] = sum;
}
