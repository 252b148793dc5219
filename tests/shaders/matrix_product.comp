#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Constants { uint n; };
shared float tile_a[8][8], tile_b[8][8];
void main() {
    uvec2 g = gl_GlobalInvocationID.xy, l = gl_LocalInvocationID.xy;
    float sum = 0;
    for (uint start = 0; start < n; start += 8) {
        tile_a[l.y][l.x] = a[g.y * n + start + l.x];
        tile_b[l.y][l.x] = b[(start + l.y) * n + g.x];
        barrier();
        for (int k = 0; k < 8; k++) sum += tile_a[l.y][k] * tile_b[k][l.x];
        barrier();
    }
    c[g.y * n + g.x] = sum;
}
