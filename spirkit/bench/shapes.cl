// Image kernels that are more than a straight line from reads to one write.

constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

float at(read_only image2d_t image, int x, int y)
{
    return read_imagef(image, edge, (int2)(x, y)).x;
}

kernel void threshold(read_only image2d_t src, write_only image2d_t dst)
{
    int x = get_global_id(0), y = get_global_id(1);
    float value = at(src, x, y);
    if (value > 0.5f)
        write_imagef(dst, (int2)(x, y), value);
}

kernel void by_groups(read_only image2d_t src, write_only image2d_t dst)
{
    int x = get_group_id(0) * get_local_size(0) + get_local_id(0);
    int y = get_group_id(1) * get_local_size(1) + get_local_id(1);
    write_imagef(dst, (int2)(x, y), (at(src, x - 1, y) + at(src, x + 1, y)) / 2);
}

kernel void march(read_only image2d_t src, write_only image2d_t dst)
{
    int x = get_global_id(0), y = get_global_id(1), steps = 0;
    while (steps < 16 && at(src, x, y + steps) > 0.5f)
        steps++;
    write_imagef(dst, (int2)(x, y), steps / 16.0f);
}

kernel void median(read_only image2d_t src, write_only image2d_t dst, int radius)
{
    int x = get_global_id(0), y = get_global_id(1), count = 0;
    float sorted[25];
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            float value = at(src, x + dx, y + dy);
            int i = count++;
            for (; i > 0 && sorted[i - 1] > value; i--)
                sorted[i] = sorted[i - 1];
            sorted[i] = value;
        }
    write_imagef(dst, (int2)(x, y), sorted[count / 2]);
}

__attribute__((reqd_work_group_size(16, 16, 1)))
kernel void tile(read_only image2d_t src, write_only image2d_t dst)
{
    local float near[20][20];
    int i = get_local_id(0), j = get_local_id(1), x = get_global_id(0), y = get_global_id(1);
    for (int v = j; v < 20; v += 16)
        for (int u = i; u < 20; u += 16)
            near[v][u] = at(src, x - i + u - 2, y - j + v - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int v = 0; v < 5; v++)
        for (int u = 0; u < 5; u++)
            sum += near[j + v][i + u];
    write_imagef(dst, (int2)(x, y), sum / 25);
}

kernel void gradient(read_only image2d_t src, global float *dst)
{
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    int width = get_global_size(0), height = get_global_size(1);
    float dx = at(src, x + 1, y) - at(src, x - 1, y), dy = at(src, x, y + 1) - at(src, x, y - 1);
    dst[(z * height + y) * width + x] = sqrt(dx * dx + dy * dy);
}

kernel void accumulate(read_only image2d_t src, global float *mean)
{
    int x = get_global_id(0), y = get_global_id(1), i = y * get_image_width(src) + x;
    mean[i] = mix(mean[i], at(src, x, y), 0.25f);
}

kernel void histogram(read_only image2d_t src, global uint *bins)
{
    local uint counts[256];
    int own = get_local_id(1) * 16 + get_local_id(0);
    counts[own] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(counts + (int)(at(src, get_global_id(0), get_global_id(1)) * 256));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (counts[own])
        atomic_add(bins + own, counts[own]);
}

kernel void peaks(read_only image2d_t src, global uint *per_block)
{
    int x = get_global_id(0), y = get_global_id(1);
    float value = at(src, x, y);
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            if (at(src, x + dx, y + dy) > value)
                return;
    atomic_inc(per_block + y / 16 * (get_image_width(src) / 16) + x / 16);
}

kernel void bilateral(read_only image2d_t src, write_only image2d_t dst, int radius)
{
    int x = get_global_id(0), y = get_global_id(1);
    float centre = at(src, x, y), sum = 0, total = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            float value = at(src, x + dx, y + dy);
            if (fabs(value - centre) > 0.0625f)
                continue;
            float weight = exp(-200 * (value - centre) * (value - centre));
            sum += weight * value;
            total += weight;
        }
    write_imagef(dst, (int2)(x, y), sum / total);
}

kernel void collatz(read_only image2d_t src, write_only image2d_t dst)
{
    int x = get_global_id(0), y = get_global_id(1), steps = 0;
    for (int n = 1 + (int)(at(src, x, y) * 16); n != 1; steps++)
        n = n & 1 ? 3 * n + 1 : n / 2;
    write_imagef(dst, (int2)(x, y), steps / 32.0f);
}

kernel void hue(read_only image2d_t src, write_only image2d_t dst)
{
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    float4 c = read_imagef(src, edge, p);
    float high = max(c.x, max(c.y, c.z)), range = high - min(c.x, min(c.y, c.z)), sixths;
    if (range == 0)
        sixths = 0;
    else if (high == c.x)
        sixths = 1 + (c.y - c.z) / range;
    else if (high == c.y)
        sixths = 3 + (c.z - c.x) / range;
    else
        sixths = 5 + (c.x - c.y) / range;
    write_imagef(dst, p, (float4)(sixths / 6, range, high, c.w));
}
