#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Values { float values[]; };
layout(binding = 1) writeonly buffer Sums { float sums[]; };
shared float partial[gl_WorkGroupSize.x];
void main() {
    uint i = gl_LocalInvocationIndex;
    partial[i] = values[gl_GlobalInvocationID.x];
    for (uint reach = gl_WorkGroupSize.x / 2; reach > 0; reach /= 2) {
        barrier();
        if (i < reach) partial[i] += partial[i + reach];
    }
    if (i == 0) sums[gl_NumWorkGroups.x - 1 - gl_WorkGroupID.x] = partial[0];
}
