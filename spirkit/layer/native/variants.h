// The lowered kernels of a program, each built for the facts of some launches.
#pragma once

#include "buffers.h"

namespace spirkit {

struct Variant : message::Variant {
    cl_program program = nullptr;                          // Null with a refusal.
    std::vector<cl_mem> buffers;                           // One for each of `variables`.
    std::shared_ptr<const message::Checks> shared_checks;  // A report may outlive its program.

    bool is_widened() const { return !shapes.empty(); }
    Owned<cl_kernel> new_kernel() const {
        return made(below.clCreateKernel, program, code.kernel.c_str());
    }
};

class Variants {
  public:
    // The binary has to outlive this object.
    Variants(Context& context, const Bytes& binary)
        : context_(context), subject_(context.setup().subject(binary)) {}

    const Subject& subject() const { return subject_; }

    // Without `gives_up`, a fault that may pass is thrown, and the next launch tries again.
    const Variant& find(const message::VariantQuestion& question, bool gives_up) {
        return variants_.get(wire::encode(question), [&] {
            Variant variant;
            cl_int status = status_of([&] { variant = load(question); });
            require(!status || gives_up, status);
            if (status) variant.refusal = "it could not be built";
            return variant;
        });
    }

    // The variant that takes any arguments.
    const Variant& general(const Bytes& kernel, size_t position) {
        const Variant& variant = find({kernel, position, true}, false);
        if (!variant.program) refuse(CL_INVALID_OPERATION, variant.refusal);
        return variant;
    }

    const message::KernelFacts& facts(const Bytes& kernel, size_t position) {
        message::KernelQuestion question{kernel, position};
        return facts_.get(wire::encode(question), [&] { return demand(subject_, question); });
    }

  private:
    Variant load(const message::VariantQuestion& question) {
        Stopwatch building(accounts.builds);
        auto answer = ask(subject_, question);
        if (!answer) throw Refused{CL_OUT_OF_RESOURCES};
        Variant variant{std::move(*answer)};
        if (!variant.refusal.empty()) return variant;
        for (const auto& each : variant.checks.remarks) say(each);
        variant.shared_checks = std::make_shared<message::Checks>(variant.checks);
        Target target = context_.target(question.device);
        variant.program = code_.program(target, variant.code);
        variant.code.content = Bytes();
        if (!variant.variables.empty())
            where_the_driver_can_build([&] { variant.buffers = buffers_for(target, variant); });
        return variant;
    }

    // A variant lists every variable that its own ones point into.
    std::vector<cl_mem> buffers_for(const Target& target, const Variant& variant) {
        Lock lock(mutex_);
        auto& kept = variables_[target.position];
        auto all = kept;
        std::vector<cl_mem> buffers;
        for (const auto& each : variant.variables) {
            if (!all.count(each.origin)) {
                Bytes contents = each.initial;
                contents.resize(std::max<size_t>(each.size, 1));
                all[each.origin] = new_buffer(target.context, contents.size(), CL_MEM_COPY_HOST_PTR,
                                              contents.data());
            }
            buffers.push_back(all[each.origin]);
        }
        for (const auto& each : variant.variables)
            if (!kept.count(each.origin))
                for (const auto& address : each.addresses)
                    store_address(target, all.at(each.origin), address, all.at(address.origin));
        kept = std::move(all);
        return buffers;
    }

    void store_address(const Target& target, cl_mem holder, const message::Address& address,
                       cl_mem pointee) {
        auto kernel = context_.own_code.new_kernel(target, target.setup.store_address);
        set_argument(kernel, 0, holder);
        set_argument(kernel, 1, static_cast<cl_int>(address.place));
        set_argument(kernel, 2, pointee);
        set_argument(kernel, 3, static_cast<cl_int>(address.offset));
        auto queue = context_.new_queue(target.position);
        check(below.clEnqueueTask(queue, kernel, 0, nullptr, nullptr));
        check(below.clFinish(queue));
    }

    Context& context_;
    Subject subject_;
    BuiltCode code_;
    Memo<Bytes, Variant> variants_;
    Memo<Bytes, message::KernelFacts> facts_;
    std::mutex mutex_;
    std::map<size_t, std::map<size_t, Owned<cl_mem>>> variables_;  // By device, and by origin.
};

}  // namespace spirkit
