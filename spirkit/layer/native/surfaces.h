// Where the texels of one level of an image lie.
#pragma once

#include "buffers.h"

namespace spirkit {

// A position or a size along x, y and z. The layers of a 1D array count as rows.
using Triple = std::array<size_t, 3>;
constexpr Triple START{};

// A product that overflows is larger than every limit.
inline size_t times(size_t one, size_t other) {
    size_t result = 0;
    return __builtin_mul_overflow(one, other, &result) ? SIZE_MAX : result;
}

inline size_t product(const Triple& sizes) { return times(times(sizes[0], sizes[1]), sizes[2]); }
inline size_t parts_in(size_t whole, size_t part) { return whole / part + (whole % part != 0); }

// Texels in rows. The pitches and the offset are in bytes.
struct Rows {
    size_t texel = 0;
    Triple sizes{};
    size_t row_pitch = 0, slice_pitch = 0, offset = 0;

    static Rows tight(size_t texel, const Triple& sizes, size_t offset = 0) {
        return {texel, sizes, sizes[0] * texel, sizes[0] * sizes[1] * texel, offset};
    }
    size_t at(const Triple& place) const {
        return offset + place[0] * texel + place[1] * row_pitch + place[2] * slice_pitch;
    }
    // The bytes from a region's first to its last.
    size_t span(const Triple& region) const {
        return at({region[0], region[1] - 1, region[2] - 1}) - offset;
    }
    bool has_no_gaps(const Triple& region) const { return span(region) == texel * product(region); }
    // A position as the commands on rectangles take it.
    Triple corner(const Triple& place) const {
        return {offset + place[0] * texel, place[1], place[2]};
    }
};

struct Description {
    const message::ImageKind* kind = nullptr;
    const message::Format* format = nullptr;
    Triple sizes{1, 1, 1};

    size_t axes() const { return kind->axes.size(); }
    bool has_rows_for_layers() const { return kind->code == CL_MEM_OBJECT_IMAGE1D_ARRAY; }
    bool has_slices() const { return axes() == 3 || has_rows_for_layers(); }

    size_t extent(message::Extent wanted, size_t otherwise) const {
        for (size_t axis = 0; axis < axes(); axis++)
            if (kind->axes[axis].extent == wanted) return sizes.at(axis);
        return otherwise;
    }

    Description at_level(size_t level) const {
        Description smaller = *this;
        for (size_t axis = 0; axis < axes(); axis++)
            if (kind->axes[axis].extent != message::Extent::LAYERS)
                smaller.sizes.at(axis) = std::max<size_t>(sizes.at(axis) >> level, 1);
        return smaller;
    }

    // A region with the host's pitches, of which zero stands for the least.
    Rows pitched(const Triple& region, size_t row, size_t slice, cl_int invalid) const {
        size_t rows = has_rows_for_layers() ? 1 : region[1];
        row = row ? row : region[0] * format->texel;
        slice = slice && has_slices() ? slice : times(row, rows);
        bool is_sound = row >= region[0] * format->texel && slice >= times(row, rows);
        require(is_sound && times(slice, region[1] / rows * region[2]) < SIZE_MAX / 2, invalid);
        if (has_rows_for_layers()) return {format->texel, region, slice, slice * region[1]};
        return {format->texel, region, row, slice};
    }
};

enum class Storage : uint8_t { ROWS, LAYOUT, DRIVERS_IMAGE };

// The pitches apply only to `Storage::ROWS`, and only a layout has more than one buffer.
struct Surface : Rows {
    struct Place {
        Owned<cl_mem> buffer;
        size_t offset;
    };

    Surface(const Rows& rows, Owned<cl_mem> first, Storage how = Storage::ROWS)
        : Rows(rows), memory(std::move(first)), storage(how) {}

    bool is_contiguous(const Triple& region) const {
        return storage == Storage::ROWS && has_no_gaps(region);
    }

    Owned<cl_mem> memory;
    Storage storage;
    std::vector<Place> more;
};

inline Surface new_block(cl_context context, size_t texel, const Triple& region,
                         cl_mem_flags flags = 0) {
    return {Rows::tight(texel, region), new_buffer(context, texel * product(region), flags)};
}

// A new image's levels, one after the other in the same buffers.
struct Levels {
    std::vector<Surface> surfaces;
    char* address = nullptr;  // Of the first level's rows, if they have one.
    size_t largest_room = 0;
};

inline std::vector<size_t> rooms_for(const Setup& setup, const Description& level) {
    if (level.kind->lies_in_rows) return {level.format->texel * product(level.sizes)};
    message::RoomQuestion question{static_cast<size_t>(level.format - setup.formats.data()),
                                   {level.sizes.begin(), level.sizes.begin() + level.axes()}};
    return demand(setup.subject(), question).buffers;
}

inline Levels new_levels(Context& context, const Description& description, size_t count) {
    std::vector<std::vector<size_t>> starts{{}};
    for (size_t level = 0; level < count; level++) {
        auto ends = rooms_for(context.setup(), description.at_level(level));
        starts.back().resize(ends.size());
        for (size_t i = 0; i < ends.size(); i++) ends[i] += starts.back()[i];
        starts.push_back(std::move(ends));
    }
    Levels levels;
    std::vector<Allocation> buffers;
    for (size_t size : starts.back()) {
        buffers.push_back(allocate(context, size));
        levels.largest_room = std::max(levels.largest_room, size);
    }
    Storage storage = description.kind->lies_in_rows ? Storage::ROWS : Storage::LAYOUT;
    for (size_t level = 0; level < count; level++) {
        auto rows = Rows::tight(description.format->texel, description.at_level(level).sizes,
                                starts[level].at(0));
        Surface& surface = levels.surfaces.emplace_back(rows, buffers.at(0).buffer, storage);
        for (size_t i = 1; i < buffers.size(); i++)
            surface.more.push_back({buffers[i].buffer, starts[level].at(i)});
    }
    if (storage == Storage::ROWS) levels.address = buffers.at(0).address;
    return levels;
}

}  // namespace spirkit
