#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(constant_id = 0) const int ROUNDS = 6;
layout(binding = 0, r32ui) writeonly uniform uimage2D counts;
void main() {
    ivec2 p = ivec2(gl_GlobalInvocationID.xy);
    vec2 c = (vec2(p) - vec2(16, 8)) / 8, z = vec2(0);
    int n = 0;
    while (n < ROUNDS * 2 && dot(z, z) < 4.1) {
        z = vec2(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
        n++;
    }
    imageStore(counts, p, uvec4(n));
}
