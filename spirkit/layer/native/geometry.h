// Checks the sizes of a launch, and turns them into those that the device is given.
// runtime/launching/geometry.py follows the same rule of the plan.
#pragma once

#include <numeric>

#include "kernels.h"

namespace spirkit::geometry {

inline Triple triple(const size_t* given, size_t count, size_t rest) {
    Triple all{rest, rest, rest};
    std::memcpy(all.data(), given, std::min(count, all.size()) * sizeof(size_t));
    return all;
}

inline Triple triple(const std::vector<size_t>& given) {
    return given.empty() ? Triple{1, 1, 1} : triple(given.data(), given.size(), 1);
}

inline bool is_empty(const Sizes& given) {
    return !given.global || !product(triple(given.global, given.axes, 1));
}

inline Geometry as_given(const Sizes& given) {
    Geometry asked{given.axes, triple(given.global, given.axes, 1)};
    if (given.offset) asked.offset = triple(given.offset, given.axes, 0);
    if (given.local) asked.local = triple(given.local, given.axes, 1);
    return asked;
}

inline Geometry checked(const Sizes& given, const message::Signature& signature,
                        const message::DeviceSetup& device) {
    Geometry asked = as_given(given);
    Triple local = asked.local.value_or(Triple{1, 1, 1});
    require(product(local) && product(local) <= device.largest_group, CL_INVALID_WORK_GROUP_SIZE);
    for (size_t axis = 0; axis < given.axes; axis++) {
        require(local[axis] <= triple(device.longest_group)[axis], CL_INVALID_WORK_ITEM_SIZE);
        require(asked.global[axis] <= SIZE_MAX / 2, CL_INVALID_GLOBAL_WORK_SIZE);
        require(asked.offset.value_or(START)[axis] <= SIZE_MAX / 2, CL_INVALID_GLOBAL_OFFSET);
    }
    if (signature.required_group.empty()) return asked;
    Triple required = triple(signature.required_group);
    require(asked.local.value_or(triple(required.data(), given.axes, 1)) == required,
            CL_INVALID_WORK_GROUP_SIZE);
    asked.local = required;
    return asked;
}

inline size_t scale_of(const Geometry& asked, const message::DeviceSetup& device) {
    auto within = [](size_t measure, const message::Span& span) {
        measure = std::min(measure, SIZE_MAX / 2 - 1);
        return span.start <= measure && measure < span.stop;
    };
    size_t height = asked.global[1];
    size_t rows = std::max<size_t>(device.rows, 1);
    size_t missing = parts_in(100 * ((rows - height % rows) % rows), height);
    size_t scale = 0;
    for (const auto& rule : device.scale_rules)
        if (within(asked.global[0], rule.width) && within(height, rule.height) &&
            within(product(asked.global), rule.pixels) && within(missing, rule.missing))
            scale |= rule.scale;
    return scale;
}

inline bool has_small_ids(const Geometry& asked, const Setup& setup) {
    auto largest = [](const Triple& all) { return *std::max_element(all.begin(), all.end()); };
    return largest(asked.global) + largest(asked.offset.value_or(START)) <= setup.most_ids;
}

// The work-group with which a kernel that uses its groups can be widened, or nothing.
inline std::vector<size_t> whole_group(const Geometry& asked, const Target& target) {
    Triple group = asked.local.value_or(
        Triple{std::gcd(asked.global[0], target.facts().widest_whole_group), 1, 1});
    if (!has_small_ids(asked, target.setup) || !asked.is_divided_by(group)) return {};
    return {group.begin(), group.end()};
}

// As `size_class` in plan/tuning.py.
inline Bytes size_class(const Geometry& asked) {
    Bytes digits(asked.global.size(), '\0');
    for (size_t axis = 0; axis < digits.size(); axis++)
        for (size_t rest = asked.global[axis]; rest; rest /= 4) digits[axis]++;
    return digits;
}

inline Geometry widened(const Geometry& asked, const Instance& instance,
                        const message::DeviceSetup& device) {
    const Variant& variant = *instance.variant;
    auto at_least_one = [](size_t number) { return std::max<size_t>(number, 1); };
    Triple blocks{1, 1, 1};
    for (size_t axis = 0; axis < asked.axes; axis++)
        blocks[axis] = parts_in(asked.global[axis], at_least_one(triple(variant.block)[axis]));
    auto shape =
        std::find_if(variant.shapes.begin(), variant.shapes.end() - 1, [&](const auto& each) {
            return product(blocks) >= each.least_blocks && blocks[0] >= each.least_width &&
                   blocks[1] >= each.least_height;
        });
    Triple group{1, 1, 1};
    for (size_t axis = 0; axis < asked.axes; axis++) {
        group[axis] = at_least_one(
            std::min({triple(shape->local_size)[axis], triple(device.longest_group)[axis],
                      instance.largest_group / product(group)}));
        blocks[axis] = parts_in(blocks[axis], group[axis]) * group[axis];
    }
    return {asked.axes, blocks, group, std::nullopt};
}

// Some drivers keep the private arrays of a whole work-group on one stack.
inline void fit_the_stack(Geometry& launch, const Variant& variant, const Bytes& kernel) {
    if (!launch.local || (variant.is_widened() && !variant.is_whole_group)) {
        size_t width =
            std::max<size_t>(std::min(variant.stack_limit, variant.widest_on_a_small_stack), 1);
        while (launch.global[0] % width) width--;
        launch.local = {width, 1, 1};
    }
    if (product(*launch.local) > variant.stack_limit)
        refuse(CL_INVALID_WORK_GROUP_SIZE, "the private arrays of kernel '" + kernel +
                                               "' fit the driver's stack " +
                                               std::to_string(variant.stack_limit) +
                                               " times, too few for its work-group: use a smaller "
                                               "one or smaller arrays, or raise `ulimit -s`");
}

inline Geometry for_device(const Geometry& asked, const Instance& instance,
                           const message::DeviceSetup& device, const Bytes& kernel) {
    const Variant& variant = *instance.variant;
    Geometry launch = variant.is_widened() ? widened(asked, instance, device) : asked;
    if (launch.local && !variant.uses_groups && !launch.is_divided_by(*launch.local))
        launch.local.reset();
    if (variant.has_stack_limit) fit_the_stack(launch, variant, kernel);
    return launch;
}

}  // namespace spirkit::geometry
