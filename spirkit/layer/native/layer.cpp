// The library that the loader opens. It keeps handles and follows the compiler's answers.

#include "as_gpu.h"
#include "binaries.h"
#include "extensions.h"
#include "image_creation.h"
#include "reporting.h"

namespace spirkit {
namespace {

constexpr cl_uint SLOTS = sizeof(Dispatch) / sizeof(void*);

Dispatch hooks{};
std::once_flag joining;
std::atomic<bool> has_joined{false};

// A child gets the tables whole, whatever another thread was doing with them.
void prepare_for_forks() {
    auto in_child = [] {
        tables.unlock();
        compiler.disown();
        second_compiler.disown();
    };
    os::around_forks([] { tables.lock(); }, [] { tables.unlock(); }, in_child);
}

void join(cl_uint count, const Dispatch* next) {
    std::memcpy(&below, next, std::min(count, SLOTS) * sizeof(void*));
    for (void* each : read_value<std::array<void*, SLOTS>>(&below))
        if (each) os::pin_library_of(each);
    os::pin_library_of(&hooks);  // Drivers keep its callbacks after a loader closes it.
    environment.capture();
    if (environment["OPENCL_LAYERS"].empty()) return;  // Windows' registry names it to all.
    prepare_for_forks();
    for (auto install :
         {devices::install,    contexts::install,  callbacks::install,      events::install,
          buffers::install,    images::install,    image_creation::install, image_commands::install,
          samplers::install,   programs::install,  building::install,       binaries::install,
          kernels::install,    arguments::install, kernel_info::install,    launches::install,
          extensions::install, checking::install,  as_gpu::install,         reporting::install})
        install(hooks);
    has_joined = true;
}

}  // namespace
}  // namespace spirkit

using namespace spirkit;

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

extern "C" {

EXPORTED cl_int CL_CALLBACK clGetLayerInfo(cl_uint name, size_t room, void* value, size_t* size) {
    constexpr cl_uint API_VERSION = 100;
    return status_of([&] {
        Out out{room, value, size};
        require(name == CL_LAYER_API_VERSION || name == CL_LAYER_NAME, CL_INVALID_VALUE);
        name == CL_LAYER_NAME ? out.text("spirkit") : out.as<cl_uint>(API_VERSION);
    });
}

// A second loader in the process leads to the same drivers as the first.
EXPORTED cl_int CL_CALLBACK clInitLayer(cl_uint count, const Dispatch* next, cl_uint* own_count,
                                        const Dispatch** own) {
    return status_of([&] {
        require(next && own_count && own, CL_INVALID_VALUE);
        Environment::mend_list_of_layers();
        std::call_once(joining, join, count, next);
        *own_count = std::min(count, SLOTS);
        *own = &hooks;
    });
}

// PyOpenCL's loader passes over a layer that lacks either of these two.
EXPORTED cl_int CL_CALLBACK clInitLayerWithProperties(cl_uint count, const Dispatch* next,
                                                      cl_uint* own_count, const Dispatch** own,
                                                      const void* /*properties*/) {
    return clInitLayer(count, next, own_count, own);
}

EXPORTED cl_int CL_CALLBACK clDeinitLayer() { return CL_SUCCESS; }

// For `enable_layer`: a variable as the layer found it, or null if no loader has opened the layer.
EXPORTED const char* spirkit_setting(const char* name) {
    if (!has_joined) return nullptr;
    const char* value = environment.find(name);
    return value ? value : "";
}
}
