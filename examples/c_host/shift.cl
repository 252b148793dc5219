kernel void shift(read_only image2d_t src, sampler_t sampler, write_only image2d_t dst, float distance)
{
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(dst, p, read_imagef(src, sampler, (float2)(p.x + 0.5f + distance, p.y + 0.5f)));
}
