#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba32f) readonly uniform image2D source;
layout(binding = 1, r32f) writeonly uniform image2D edges;
const mat3 weights = mat3(1, 2, 1, 0, 0, 0, -1, -2, -1);
void main() {
    ivec2 p = ivec2(gl_GlobalInvocationID.xy);
    vec2 slope = vec2(0);
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            slope += imageLoad(source, p + ivec2(i, j) - 1).g * vec2(weights[i][j], weights[j][i]);
    imageStore(edges, p, vec4(length(slope)));
}
