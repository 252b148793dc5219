#version 450
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 4) in;
layout(set = 1, binding = 0) uniform texture3D volume;
layout(set = 0, binding = 5) uniform sampler filtering;
layout(set = 1, binding = 1, scalar) buffer Points { vec3 points[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    points[i] = textureLod(sampler3D(volume, filtering), points[i], 0).xyz + points.length();
}
