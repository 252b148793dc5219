/* A host that knows nothing of spirkit. It runs the named checks, and prints what is wrong. */

#include "host.h"
#include "host_images.h"
#include "host_kernels.h"
#include "host_mipmaps.h"

#define CHECK(name) {#name, name}
static const struct { const char *name; void (*run)(void); } CHECKS[] = {
    CHECK(commands), CHECK(lifetime), CHECK(image_errors), CHECK(kernels), CHECK(shared_memory),
    CHECK(linking),  CHECK(events),   CHECK(threads),      CHECK(save),    CHECK(load), CHECK(il),
    CHECK(finer_errors), CHECK(mipmaps),
};

int main(int count, char **names) {
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = MADE(clCreateContext, NULL, 1, &device, NULL, NULL);
    queue = MADE(clCreateCommandQueue, context, device, 0);
    for (int given = 1; given < count; given++) {
        size_t i = 0, known = sizeof CHECKS / sizeof *CHECKS;
        while (i < known && strcmp(CHECKS[i].name, names[given])) i++;
        if (i == known) return 2;
        CHECKS[i].run();
        OK(clFinish(queue));
    }
    return failures != 0;
}
