#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Keys { int keys[]; };
shared int slots[64];
void swap(inout int a, inout int b) { int t = a; a = b; b = t; }
void main() {
    uint i = gl_LocalInvocationIndex;
    slots[i] = keys[gl_GlobalInvocationID.x];
    for (uint size = 2; size <= 64; size *= 2)
        for (uint reach = size / 2; reach > 0; reach /= 2) {
            barrier();
            uint other = i ^ reach;
            if (other > i && (slots[i] > slots[other]) == ((i & size) == 0)) swap(slots[i], slots[other]);
        }
    barrier();
    keys[gl_GlobalInvocationID.x] = slots[i];
}
