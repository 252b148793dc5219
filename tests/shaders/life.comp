#version 450
layout(local_size_x = 4, local_size_y = 4) in;
layout(binding = 0) readonly buffer Before { int before[16][16]; };
layout(binding = 1) writeonly buffer After { int after[16][16]; };
bool alive(ivec2 p) { return (before[p.y & 15][p.x & 15] & 1) != 0; }
void main() {
    ivec2 p = ivec2(gl_WorkGroupID.xy * gl_WorkGroupSize.xy + gl_LocalInvocationID.xy);
    int around = 0;
    for (int n = 0; n < 9; n++) {
        if (n == 4) continue;
        around += int(alive(p + ivec2(n % 3, n / 3) - 1));
    }
    after[p.y][p.x] = int(any(bvec2(around == 3, around == 2 && alive(p))));
}
