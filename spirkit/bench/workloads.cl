// Image kernels as people write them. Nothing here knows of spirkit.

constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant sampler_t smooth = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
constant sampler_t unit = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;

kernel void tone(read_only image2d_t src, write_only image2d_t dst, float gain, float lift)
{
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(dst, p, read_imagef(src, edge, p) * gain + lift);
}

kernel void blur3(read_only image2d_t src, write_only image2d_t dst)
{
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0.0f;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += read_imagef(src, edge, p + (int2)(dx, dy));
    write_imagef(dst, p, sum * (1.0f / 9.0f));
}

constant float binomial[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};

kernel void gauss5(read_only image2d_t src, write_only image2d_t dst)
{
    int x = get_global_id(0), y = get_global_id(1);
    float4 sum = 0.0f;
    for (int j = 0; j < 5; j++)
        for (int i = 0; i < 5; i++)
            sum += binomial[j] * binomial[i] * read_imagef(src, edge, (int2)(x + i - 2, y + j - 2));
    write_imagef(dst, (int2)(x, y), sum);
}

kernel void convolve(read_only image2d_t src, write_only image2d_t dst,
                     global const float *weights, int radius)
{
    int x = get_global_id(0), y = get_global_id(1);
    float4 sum = 0.0f;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            sum += weights[(dy + radius) * (2 * radius + 1) + dx + radius]
                 * read_imagef(src, edge, (int2)(x + dx, y + dy));
    write_imagef(dst, (int2)(x, y), sum);
}

kernel void resize(read_only image2d_t src, write_only image2d_t dst)
{
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    float2 at = (convert_float2(p) + 0.5f) / convert_float2(get_image_dim(dst));
    write_imagef(dst, p, read_imagef(src, unit, at));
}

kernel void rotation(read_only image2d_t src, write_only image2d_t dst, float cosine, float sine)
{
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    float2 centre = 0.5f * convert_float2(get_image_dim(src));
    float2 d = convert_float2(p) + 0.5f - centre;
    float2 at = centre + (float2)(cosine * d.x - sine * d.y, sine * d.x + cosine * d.y);
    write_imagef(dst, p, read_imagef(src, smooth, at));
}

kernel void warp(read_only image2d_t src, write_only image2d_t dst,
                 read_only image2d_t map_x, read_only image2d_t map_y)
{
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    float2 at = (float2)(read_imagef(map_x, edge, p).x, read_imagef(map_y, edge, p).x);
    write_imagef(dst, p, read_imagef(src, smooth, at + 0.5f));
}

kernel void lut3d(read_only image2d_t src, write_only image2d_t dst, read_only image3d_t table)
{
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    float4 colour = read_imagef(src, edge, p);
    write_imagef(dst, p, read_imagef(table, smooth, colour * (get_image_width(table) - 1) + 0.5f));
}

__attribute__((reqd_work_group_size(256, 1, 1)))
kernel void reduction(global const float *values, global float *sums)
{
    local float partial[256];
    int i = get_local_id(0);
    partial[i] = values[get_global_id(0)];
    for (int stride = 128; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < stride)
            partial[i] += partial[i + stride];
    }
    if (i == 0)
        sums[get_group_id(0)] = partial[0];
}
