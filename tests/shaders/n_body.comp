#version 450
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer Bodies { vec4 bodies[]; };
layout(binding = 1) writeonly buffer Forces { vec4 forces[]; };
void main() {
    vec3 here = bodies[gl_GlobalInvocationID.x].xyz, force = vec3(0);
    for (int i = 0; i < bodies.length(); i++) {
        vec3 d = bodies[i].xyz - here;
        float inverse = inversesqrt(dot(d, d) + 0.5);
        force += bodies[i].w * inverse * inverse * inverse * d;
    }
    forces[gl_GlobalInvocationID.x] = vec4(cross(here, force), distance(here, force));
}
