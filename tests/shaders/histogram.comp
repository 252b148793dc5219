#version 450
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer Values { int values[]; };
layout(binding = 1) buffer Result { int lowest; uint seen; uint bins[16]; };
shared uint counts[16];
void main() {
    uint i = gl_LocalInvocationIndex;
    int value = values[gl_GlobalInvocationID.x];
    counts[i] = 0;
    barrier();
    atomicAdd(counts[value & 15], 1);
    atomicMin(lowest, value);
    atomicCompSwap(seen, 0, 7);
    barrier();
    atomicAdd(bins[i], counts[i]);
}
