#version 450
layout(local_size_x = 8) in;
layout(std140, binding = 0) uniform Bones { mat4 bones[2]; layout(row_major) mat3x2 uv; mat2 spin; };
layout(std430, binding = 1) buffer Vertices { vec4 vertices[]; };
layout(std430, row_major, binding = 2) writeonly buffer Normals { mat3 normals[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    mat4 m = 0.25 * bones[i & 1] * transpose(bones[1]) + mat4(2);
    vec4 v = m * vertices[i];
    vertices[i] = vec4(uv * v.xyz + v.zw * spin, determinant(m), uv[i % 3].y);
    normals[i] = inverse(mat3(m)) + outerProduct(v.xyz, v.wzy);
}
