#version 450
layout(local_size_x = 32) in;
layout(set = 0, binding = 1) buffer Y { float y[]; };
layout(set = 0, binding = 0) readonly buffer X { float x[]; };
layout(push_constant) uniform Constants { float a; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < x.length()) y[i] += a * x[i];
}
