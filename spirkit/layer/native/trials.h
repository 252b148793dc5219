// Copies a launch's arguments, and has the compiler process try other builds of the kernel on them.
#pragma once

#include <thread>

#include "binding.h"

namespace spirkit::trials {

inline bool are_asked_for() {
    static const bool is_set = !environment["SPIRKIT_TUNE"].empty();
    return is_set;
}

// Why this launch gets no trial, as a clause. Empty if it may.
inline std::string_view obstacle(const Kernel& kernel, const Target& target,
                                 const Binding& binding) {
    const Bytes& always = kernel.signature_at(target.position).why_untried;
    if (!always.empty()) return always;
    bool is_shared = !kernel.settings.empty();
    for (size_t i = 0; i < kernel.arguments.size(); i++) {
        is_shared |= bool{kernel.arguments[i].set_pointer};
        if (binding.image(i) && binding.image(i)->level_count > 1) return "it takes a mipmap";
    }
    if (is_shared) return "it takes shared virtual memory";
    return binding.stand_ins.empty() ? "" : "it works on a copy of an image";
}

inline Contest* contest_for(const Kernel& kernel, const Target& target, const Bytes& launches) {
    const Build& build = kernel.build_at(target.position);
    const auto& rules = target.setup.trials;
    Bytes entrants{static_cast<char>(kernel.is_a_challenger()),
                   static_cast<char>(build.translation.may_fall_back)};
    Bytes key = digest(target.setup.drivers_key + rules.key +
                       build.variants.subject().binary_digest + entrants + launches);
    size_t wait = kernel.is_a_challenger() ? rules.first_wait_with_the_driver : rules.first_wait;
    return contests.get(key, [&] { return std::make_unique<Contest>(key, rules, wait); }).get();
}

inline LaunchClass& class_of(Kernel& kernel, const Target& target,
                             const message::VariantQuestion& facts, const Geometry& asked) {
    Kernel::Latest& latest = kernel.latest;
    if (latest.found && latest.global == asked.global && latest.facts == facts)
        return *latest.found;
    Bytes launches = wire::encode(facts) + geometry::size_class(asked);
    LaunchClass& found = kernel.classes[launches];
    if (!found.contest) found.contest = contest_for(kernel, target, launches);
    latest = {facts, asked.global, &found};
    return found;
}

// Waits for the commands that the launch waits for, unless those may be waiting for the host.
inline bool catch_up(const Queueing& to, const message::TrialRules& rules) {
    constexpr std::chrono::microseconds PAUSE{1000};
    Steps marker(Queueing{to.queue, to.wait_count, to.waits});
    marker.enqueue(below.clEnqueueMarkerWithWaitList);
    waiting.keep_until(marker.last(), nullptr);
    check(below.clFlush(to.queue));
    size_t looked = now();
    size_t worked = processor_time();
    size_t end = looked + (are_asked_for() ? rules.patience_if_asked : rules.patience);
    for (; !has_ended(marker.last()); std::this_thread::sleep_for(PAUSE)) {
        if (now() - looked < rules.look) continue;
        looked = now();
        size_t before = std::exchange(worked, processor_time());
        if (worked - before < rules.least_work || looked > end) return false;
    }
    return true;
}

// All that a trial needs. It holds no object of the driver's, so it may outlast the host's.
class Sample {
  public:
    Sample(Kernel& kernel, const Target& target, const Geometry& asked,
           message::VariantQuestion facts)
        : setup_(target.setup), binary_(kernel.build_at(target.position).translation.binary) {
        auto listed = [&](const std::optional<Triple>& all) {
            return all ? std::vector(all->begin(), all->begin() + asked.axes)
                       : std::vector<size_t>();
        };
        question_ = {std::move(facts),    "",
                     are_asked_for(),     listed(asked.global),
                     listed(asked.local), listed(asked.offset)};
        question_.is_the_drivers = kernel.is_a_challenger();
        // A handle leads to the driver's table of functions.
        question_.driver_library = os::library_of(
            reinterpret_cast<void*>(read_value<Dispatch*>(target.device)->clGetDeviceInfo));
        add_drivers_code(kernel, target);
    }

    // Returns false if the arguments are too large.
    bool copy_arguments(Kernel& kernel, const Target& target, const Binding& binding) {
        auto queue = kernel.context.new_queue(target.position);
        std::vector<cl_mem> copied;
        size_t room = setup_.trials.largest_sample;
        for (size_t i = 0; i < kernel.arguments.size(); i++) {
            const Argument& argument = kernel.arguments[i];
            const auto& image = binding.image(i);
            auto& sampled = question_.arguments.emplace_back(
                message::SampledArgument{argument.value.value_or(""), argument.size});
            bool is_a_buffer = kernel.signature.parameters[i].takes == message::Takes::BUFFER;
            cl_mem memory = image || is_a_buffer ? argument.memory() : nullptr;
            if (!memory) continue;
            if (image)
                sampled.extents.assign(image->description.sizes.begin(),
                                       image->description.sizes.end());
            sampled.attachment =
                static_cast<size_t>(std::find(copied.begin(), copied.end(), memory) -
                                    copied.begin()) +
                1;
            if (sampled.attachment <= copied.size()) continue;
            size_t bytes = bytes_in(memory, image.get());
            if (bytes > room) return false;
            room -= bytes;
            copied.push_back(memory);
            Steps steps(Queueing{queue});
            Bytes& contents = contents_.emplace_back(bytes, '\0');
            if (image)
                read_image(kernel.context, steps, *image, contents);
            else
                read_buffer(kernel.context, steps, memory, contents);
        }
        return true;
    }

    // The next process then finds all that the winner needs in the cache.
    void try_for(Contest& contest, CompilerProcess& process) {
        Subject subject = setup_.subject(binary_);
        subject.process = &process;
        subject.misses = nullptr;
        question_.record = contest.latest()->record;
        auto tried = ask(subject, question_, contents_);
        if (!tried) return contest.excuse("its trial failed");
        if (!tried->binary.empty() && setup_.keeps_binaries) {
            cache::write(key_of(setup_, question_.facts.device, tried->code), tried->binary);
            question_.facts.widening = tried->standing.widening;
            ask(subject, question_.facts);
        }
        contest.note_result(std::move(tried->standing), tried->wait);
    }

  private:
    void add_drivers_code(Kernel& kernel, const Target& target) {
        Build& build = kernel.build_at(target.position);
        if (!kernel.is_a_challenger() && !build.translation.may_fall_back) return;
        const auto& files = build.translation.included;
        question_.drivers_options = build.options;
        if (kernel.program->has_source && std::all_of(files.begin(), files.end(), is_same))
            question_.drivers_source = programs::source_of(kernel.program_handle);
        else if (cl_program drivers =
                     build.is_below() ? cl_program{kernel.program_handle} : build.drivers_program())
            question_.drivers_binary = binary_of(drivers, target.device);
    }

    static size_t bytes_in(cl_mem memory, const Image* image) {
        if (image) return image->home().texel * product(image->description.sizes);
        return asked<size_t>(below.clGetMemObjectInfo, memory, CL_MEM_SIZE);
    }

    // A buffer may be one that the host cannot read, and its copy is not.
    static void read_buffer(Context& context, Steps& steps, cl_mem memory, Bytes& contents) {
        Owned<cl_mem> readable;
        if (buffers::flags_of(memory) & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)) {
            readable = new_buffer(context.handle, contents.size());
            steps.enqueue(below.clEnqueueCopyBuffer, memory, cl_mem{readable}, 0U, 0U,
                          contents.size());
        }
        steps.enqueue(below.clEnqueueReadBuffer, readable ? cl_mem{readable} : memory, CL_TRUE, 0U,
                      contents.size(), contents.data());
    }

    static void read_image(Context& context, Steps& steps, const Image& image, Bytes& contents) {
        const Description& description = image.description;
        cl_int status = status_of([&] {
            Copier(context, steps)
                .transfer({image.home(), START, description},
                          Rows::tight(description.format->texel, description.sizes),
                          contents.data());
        });
        check(below.clFinish(steps.queue()));  // Even after a failure, a step may be writing.
        check(status);
    }

    const Setup& setup_;
    Bytes binary_;
    message::TrialQuestion question_;
    std::vector<Bytes> contents_;
};

// Whatever goes wrong here, the launch goes on.
inline void hold_if_due(const Queueing& to, Contest& contest, Kernel& kernel, const Target& target,
                        const Geometry& asked, const Binding& binding,
                        const message::VariantQuestion& facts) {
    if (running_callbacks) return contest.excuse("it gets no trial at a launch from a callback");
    auto claim = contest.claim_trial(are_asked_for());
    if (!claim) return;
    cl_int failure = status_of([&] {
        if (!catch_up(to, target.setup.trials))
            return contest.excuse(
                "it got no trial, because the commands before it did not end in time");
        Stopwatch trying(accounts.trials);
        auto sample = std::make_shared<Sample>(kernel, target, asked, facts);
        if (!sample->copy_arguments(kernel, target, binding))
            return contest.excuse("it got no trial, because its arguments are too large to copy");
        if (are_asked_for()) return sample->try_for(contest, compiler);
        os::run_in_the_background([sample, claim, &contest] {
            status_of([&] { sample->try_for(contest, second_compiler); });
            second_compiler.hang_up();
        });
    });
    if (failure) contest.excuse("it got no trial, because its arguments could not be copied");
}

// A command that is only recorded has no arguments to copy yet.
template <class... Rest> void hold_if_due(const Recording& /*to*/, const Rest&... /*rest*/) {}

}  // namespace spirkit::trials
