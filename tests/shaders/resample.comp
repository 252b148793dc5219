#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba32f) writeonly uniform image2D result;
vec4 look(sampler2D picture, vec2 at) { return textureLod(picture, at, 0); }
void main() {
    ivec2 p = ivec2(gl_GlobalInvocationID.xy);
    vec2 at = (vec2(p) + 0.5) / vec2(imageSize(result));
    vec4 corner = texelFetch(source, textureSize(source, 0) - 1, 0);
    imageStore(result, p, mix(look(source, at * 1.5), textureLodOffset(source, at, 0, ivec2(1, -2)), corner.x));
}
