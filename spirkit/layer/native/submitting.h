// Hands a launch to the driver, with copies of the images that its kernel cannot use in place.
#pragma once

#include "findings.h"
#include "images.h"
#include "report.h"

namespace spirkit {

// The sizes of a launch, as OpenCL takes them.
struct Sizes {
    cl_uint axes;
    const size_t* offset;
    const size_t* global;
    const size_t* local;
};

// What a kernel works on in the place of an image.
struct StandIn {
    std::shared_ptr<Image> image;
    Surface surface;
    bool is_written;
};

// A kernel of the driver's, whose arguments are set.
struct Submission {
    cl_kernel kernel;
    Sizes sizes;
    cl_command_type command;
    std::vector<StandIn> stand_ins;
    std::vector<std::shared_ptr<Image>> views;
    Label label;           // Only its contest is set, unless there is a report.
    size_t timed_for = 0;  // If it is timed for that contest, the launches that it stands for.
    Owned<cl_mem> noted;   // The report of a checked kernel.
    Findings::Checks checks;

    bool needs_the_layer() const {
        return !stand_ins.empty() || timed_for || noted || report.is_wanted();
    }
    bool is_one_command() const {
        return !needs_the_layer() && views.empty() && command == CL_COMMAND_NDRANGE_KERNEL;
    }
};

// A stand-in is copied back whole, which would undo a launch on another part of its image. So the
// launches that write one image through stand-ins take turns.
class Turns {
  public:
    template <class Enqueue>
    void take(Steps& steps, const std::vector<StandIn>& stand_ins, Enqueue enqueue) {
        std::vector<cl_mem> written;
        for (const auto& each : stand_ins)
            if (each.is_written) written.push_back(each.image->handle);
        if (written.empty() || steps.is_recording()) return enqueue();
        std::lock_guard lock(mutex_);
        for (auto each = latest_.begin(); each != latest_.end();)
            each = each->second.expired() ? latest_.erase(each) : std::next(each);
        for (cl_mem each : written)
            if (auto earlier = latest_[each].lock(); earlier && !has_ended(*earlier))
                steps.also_wait_for(*earlier);
        enqueue();
        auto end = std::make_shared<Owned<cl_event>>(retained(steps.last()));
        for (cl_mem each : written) latest_[each] = end;
        waiting.keep_until(steps.last(), end);
        check(below.clFlush(steps.queue()));  // Another queue may come to wait for this one.
    }

  private:
    std::recursive_mutex mutex_;
    std::map<cl_mem, std::weak_ptr<Owned<cl_event>>> latest_;
};

inline auto& turns = lasting<Turns>();

inline cl_int submit_in_steps(Steps& steps, const Submission& launch) {
    auto copy = [&](const StandIn& each, const Surface& from, const Surface& to) {
        const Description& description = each.image->description;
        Copier(*each.image->context, steps)
            .copy({from, START, description}, {to, START, description}, description.sizes);
    };
    const Sizes& sizes = launch.sizes;
    for (const auto& each : launch.views) each->note_use_by(steps);
    turns.take(steps, launch.stand_ins, [&] {
        for (const auto& each : launch.stand_ins) copy(each, each.image->home(), each.surface);
        steps.add(below.clEnqueueNDRangeKernel, &Extensions::clCommandNDRangeKernelKHR,
                  launch.kernel, sizes.axes, sizes.offset, sizes.global, sizes.local);
        if (report.is_wanted() && !steps.is_recording())
            report.note_launch(launch.label, steps.last());
        if (launch.timed_for && !steps.is_recording())
            time_launch(steps.last(), *launch.label.contest, launch.timed_for);
        for (const auto& each : launch.stand_ins)
            if (each.is_written) copy(each, each.surface, each.image->home());
    });
    if (launch.noted) findings.read_after(steps, launch.noted, launch.checks);
    return steps.finish(launch.command);
}

inline cl_int submit(const Queueing& to, const Submission& launch) {
    const Sizes& sizes = launch.sizes;
    if (launch.is_one_command())
        return below.clEnqueueNDRangeKernel(to.queue, launch.kernel, sizes.axes, sizes.offset,
                                            sizes.global, sizes.local, to.wait_count, to.waits,
                                            to.event);
    Steps steps(to);
    return submit_in_steps(steps, launch);
}

inline cl_int submit(const Recording& to, const Submission& launch) {
    Steps steps(to);
    return submit_in_steps(steps, launch);
}

}  // namespace spirkit
