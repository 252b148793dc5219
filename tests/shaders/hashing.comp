#version 450
layout(local_size_x = 16) in;
layout(binding = 0) buffer Words { uvec4 words[]; };
uint state = 747796405u;
const uint salts[3] = uint[](17u, 0x9e3779b9u, 101u);
uint next(uint x) {
    uint high, carry;
    umulExtended(state, x | 1u, high, state);
    state = uaddCarry(state, salts[x % 3], carry) ^ high;
    return bitfieldReverse(state) + carry;
}
void main() {
    uvec4 w = words[gl_GlobalInvocationID.x];
    switch (w.x & 3) {
    case 0: w.y = next(w.y);
    case 1: w.z = bitfieldInsert(next(w.z), w.y, 5, 9); break;
    default: w.w = bitCount(next(w.w)) + bitfieldExtract(int(w.z), 2, 4) + findMSB(int(w.y));
    }
    words[gl_GlobalInvocationID.x] = uvec4(packUnorm4x8(unpackUnorm4x8(next(w.x)).wzyx), w.yzw);
}
