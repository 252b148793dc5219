// Kernels for 8-bit images as people write them: in floats, one pixel at a time.

constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

#define HERE (int2)(get_global_id(0), get_global_id(1))

kernel void dilate(read_only image2d_t src, write_only image2d_t dst)
{
    float4 most = 0.0f;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            most = fmax(most, read_imagef(src, edge, HERE + (int2)(dx, dy)));
    write_imagef(dst, HERE, most);
}

kernel void erode(read_only image2d_t src, write_only image2d_t dst, int radius)
{
    float4 least = 1.0f;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            least = min(least, read_imagef(src, edge, HERE + (int2)(dx, dy)));
    write_imagef(dst, HERE, least);
}

float4 middle(float4 a, float4 b, float4 c)
{
    return fmax(fmin(a, b), fmin(fmax(a, b), c));
}

kernel void median(read_only image2d_t src, write_only image2d_t dst)
{
    float4 low[3], mid[3], high[3];
    for (int row = 0; row < 3; row++) {
        float4 a = read_imagef(src, edge, HERE + (int2)(-1, row - 1));
        float4 b = read_imagef(src, edge, HERE + (int2)(0, row - 1));
        float4 c = read_imagef(src, edge, HERE + (int2)(1, row - 1));
        low[row] = fmin(fmin(a, b), c);
        mid[row] = middle(a, b, c);
        high[row] = fmax(fmax(a, b), c);
    }
    write_imagef(dst, HERE, middle(fmax(fmax(low[0], low[1]), low[2]), middle(mid[0], mid[1], mid[2]),
                                   fmin(fmin(high[0], high[1]), high[2])));
}

kernel void box(read_only image2d_t src, write_only image2d_t dst, int radius)
{
    float4 sum = 0.0f;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            sum += read_imagef(src, edge, HERE + (int2)(dx, dy));
    write_imagef(dst, HERE, sum / ((2 * radius + 1) * (2 * radius + 1)));
}

kernel void difference(read_only image2d_t src, write_only image2d_t dst, read_only image2d_t other)
{
    write_imagef(dst, HERE, fabs(read_imagef(src, edge, HERE) - read_imagef(other, edge, HERE)));
}

kernel void threshold(read_only image2d_t src, write_only image2d_t dst, float level)
{
    float4 colour = read_imagef(src, edge, HERE);
    write_imagef(dst, HERE, colour > level ? (float4)1.0f : (float4)0.0f);
}

kernel void blend(read_only image2d_t src, write_only image2d_t dst, read_only image2d_t other, float part)
{
    write_imagef(dst, HERE, mix(read_imagef(src, edge, HERE), read_imagef(other, edge, HERE), part));
}

kernel void grey(read_only image2d_t src, write_only image2d_t dst)
{
    write_imagef(dst, HERE, dot(read_imagef(src, edge, HERE).xyz, (float3)(0.299f, 0.587f, 0.114f)));
}

kernel void swap_red_and_blue(read_only image2d_t src, write_only image2d_t dst)
{
    write_imagef(dst, HERE, read_imagef(src, edge, HERE).zyxw);
}

kernel void transpose(read_only image2d_t src, write_only image2d_t dst)
{
    write_imagef(dst, HERE, read_imagef(src, edge, (HERE).yx));
}
