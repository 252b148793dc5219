#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba32f) uniform image2D picture;
layout(push_constant) uniform Constants { mat2 tint; float curve[3]; };
void main() {
    ivec2 p = ivec2(gl_GlobalInvocationID.xy);
    vec4 c = abs(imageLoad(picture, p));
    c.rg = tint * smoothstep(curve[0], curve[1], c.rg);
    imageStore(picture, p, vec4(clamp(c.rg, 0, 0.9), sqrt(c.b * curve[2]), mod(c.a - 3, 0.7)));
}
