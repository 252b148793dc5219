/* A host that knows nothing of spirkit. It runs the named checks, and prints what is wrong. */

#include "host.h"
#include "host_images.h"
#include "host_kernels.h"
#include "host_mipmaps.h"
#include "host_process.h"
#include "host_shapes.h"
#include "host_unlowered.h"
#include "host_binaries.h"
#include "host_command_buffers.h"
#include "host_objects.h"
#include "host_order.h"
#include "host_damage.h"
#include "host_mistakes.h"

/* OpenCL starts with the first CHECK, so an EARLY step before it prepares the process. */
#define CHECK(name) {#name, name, 1}
#define EARLY(name) {#name, name, 0}
static const struct { const char *name; void (*run)(void); int needs_opencl; } CHECKS[] = {
    CHECK(commands), CHECK(lifetime), CHECK(image_errors), CHECK(kernels), CHECK(shared_memory),
    CHECK(linking),  CHECK(events),   CHECK(threads),      CHECK(save),    CHECK(load), CHECK(il),
    CHECK(finer_errors), CHECK(mipmaps),

    CHECK(build), CHECK(run), CHECK(run_is_refused), CHECK(wrong_source), CHECK(await_line),
    CHECK(no_python), CHECK(own_python), CHECK(forks), CHECK(small_stack), CHECK(address_space),
    CHECK(reused_descriptors), CHECK(streams_stay_closed), CHECK(included), CHECK(go_elsewhere),
    EARLY(capture_stderr), CHECK(drain_stderr), CHECK(handle_signals), EARLY(ignore_children),
    EARLY(watch_children), EARLY(adopt_orphans), CHECK(no_children),

    CHECK(halves), CHECK(unlowered_shapes), CHECK(device_enqueue), CHECK(block_reads),
    CHECK(kernel_clock), CHECK(prefetch), CHECK(assembly), CHECK(repeating_sampler),
    CHECK(shared_variable), CHECK(drivers_images),

    CHECK(spir), CHECK(save_object), CHECK(link_object), CHECK(damaged), CHECK(command_buffer),

    CHECK(launch_in_callback), CHECK(launch_in_callback_of_a_wait),
    CHECK(sub_device), CHECK(sub_device_images),
    CHECK(options_by_device), CHECK(statuses),
    CHECK(view_destructor), CHECK(context_destructor), CHECK(buffer_flags), CHECK(new_buffers),

    CHECK(independent_readers), CHECK(empty_launch), CHECK(released_event), CHECK(mapped_halves),
    CHECK(groups_by_device), CHECK(save_after_changes), CHECK(drivers_macro),
    CHECK(try_source), CHECK(try_binaries), CHECK(short_answer), CHECK(misaligned_size),
    CHECK(shared_answer),
};

static void start_opencl(void) {
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = MADE(clCreateContext, NULL, 1, &device, NULL, NULL);
    queue = MADE(clCreateCommandQueue, context, device, 0);
}

int main(int count, char **names) {
    for (int given = 1; given < count; given++) {
        size_t i = 0, known = sizeof CHECKS / sizeof *CHECKS;
        while (i < known && strcmp(CHECKS[i].name, names[given])) i++;
        if (i == known) return 2;
        if (CHECKS[i].needs_opencl && !queue) start_opencl();
        CHECKS[i].run();
        if (queue) OK(clFinish(queue));
    }
    return failures != 0;
}
