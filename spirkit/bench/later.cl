// Kernels for 8-bit images that were written once spirkit had been tuned. Tune nothing on them.

constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

#define KERNEL(name, ...) kernel void name(read_only image2d_t src, write_only image2d_t dst, ##__VA_ARGS__)
#define HERE (int2)(get_global_id(0), get_global_id(1))
#define AT(dx, dy) read_imagef(src, edge, HERE + (int2)(dx, dy))

KERNEL(edges)
{
    float across = AT(1, -1).x + 2 * AT(1, 0).x + AT(1, 1).x - AT(-1, -1).x - 2 * AT(-1, 0).x - AT(-1, 1).x;
    float down = AT(-1, 1).x + 2 * AT(0, 1).x + AT(1, 1).x - AT(-1, -1).x - 2 * AT(0, -1).x - AT(1, -1).x;
    write_imagef(dst, HERE, fabs(across) + fabs(down));
}

KERNEL(spread)
{
    float least = INFINITY, most = -INFINITY;
    for (int i = 0; i < 9; i++) {
        float value = AT(i % 3 - 1, i / 3 - 1).x;
        if (value < least)
            least = value;
        if (value > most)
            most = value;
    }
    write_imagef(dst, HERE, most - least);
}

KERNEL(sharpen)
{
    write_imagef(dst, HERE, 5 * AT(0, 0) - AT(-1, 0) - AT(1, 0) - AT(0, -1) - AT(0, 1));
}

KERNEL(soften)
{
    const float weights[7] = {0.036633f, 0.111281f, 0.216745f, 0.270682f, 0.216745f, 0.111281f, 0.036633f};
    float sum = 0;
    for (int j = 0; j < 7; j++)
        for (int i = 0; i < 7; i++)
            sum += weights[i] * weights[j] * AT(i - 3, j - 3).x;
    write_imagef(dst, HERE, sum);
}

KERNEL(halve)
{
    float4 sum = 0;
    for (int i = 0; i < 4; i++)
        sum += read_imagef(src, edge, 2 * HERE + (int2)(i & 1, i >> 1));
    write_imagef(dst, HERE, sum / 4);
}

KERNEL(mirror)
{
    int2 p = HERE;
    write_imagef(dst, p, read_imagef(src, edge, (int2)(get_image_width(src) - 1 - p.x, p.y)));
}

KERNEL(turn)
{
    int2 p = HERE;
    write_imagef(dst, (int2)(get_image_height(src) - 1 - p.y, p.x), AT(0, 0));
}

KERNEL(key, float low, float high)
{
    float3 colour = AT(0, 0).xyz;
    write_imagef(dst, HERE, all(colour >= low) && all(colour <= high) ? 1.0f : 0.0f);
}

KERNEL(premultiply)
{
    float4 colour = AT(0, 0);
    colour.xyz *= colour.w;
    write_imagef(dst, HERE, colour);
}

KERNEL(adaptive)
{
    float sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            sum += AT(dx, dy).x;
    write_imagef(dst, HERE, AT(0, 0).x > sum / 25 - 2.5f / 255 ? 1.0f : 0.0f);
}

KERNEL(brighten)
{
    write_imagef(dst, HERE, powr(AT(0, 0).x, 1 / 2.2f));
}

KERNEL(screen, read_only image2d_t other)
{
    write_imagef(dst, HERE, 1 - (1 - AT(0, 0)) * (1 - read_imagef(other, edge, HERE)));
}
