#version 450
layout(local_size_x = 16) in;
struct Particle { vec3 position; float mass; vec3 velocity; vec2 life; };
layout(std430, binding = 0) buffer Particles { Particle particles[]; };
layout(std140, binding = 1) uniform World { vec3 gravity; float drag[2]; vec2 wind; };
layout(push_constant) uniform Constants { float dt; vec3 wall; };
void bounce(inout Particle p) {
    if (dot(p.position, wall) > 0.2) p.velocity = reflect(p.velocity, normalize(wall));
}
void main() {
    Particle p = particles[gl_GlobalInvocationID.x];
    p.velocity += dt * (gravity + vec3(wind, 0) - drag[1] * p.velocity / (p.mass + 2));
    bounce(p);
    p.position += dt * p.velocity;
    p.life.y = particles.length();
    particles[gl_GlobalInvocationID.x] = p;
}
