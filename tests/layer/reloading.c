/* A host that closes the loader between two uses, as one does that probes for OpenCL. */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <sys/mman.h>

#define CALL(name, ...) ((__typeof__(name) *)dlsym(loader, #name))(__VA_ARGS__)

int main(void) {
    for (int round = 0; round < 2; round++) {
        void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
        cl_platform_id platform;
        cl_device_id device;
        char version[256];
        if (CALL(clGetPlatformIDs, 1, &platform, NULL) || CALL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) ||
            CALL(clGetDeviceInfo, device, CL_DRIVER_VERSION, sizeof version, version, NULL))
            return 1;
        dlclose(loader);
        /* The loader must not come back at the same address. */
        for (int i = 0; i < 1000; i++) mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    return 0;
}
