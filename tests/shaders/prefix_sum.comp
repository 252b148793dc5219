#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Values { int values[]; };
shared int rows[2][64];
void main() {
    uint i = gl_LocalInvocationID.x, row = 0;
    rows[0][i] = values[gl_GlobalInvocationID.x];
    for (uint reach = 1; reach < 64; reach *= 2, row ^= 1) {
        memoryBarrierShared();
        barrier();
        rows[row ^ 1][i] = rows[row][i] + (i >= reach ? rows[row][i - reach] : 0);
    }
    values[gl_GlobalInvocationID.x] = rows[row][i];
}
