// Copies and fills regions of surfaces.
#pragma once

#include "surfaces.h"

namespace spirkit {

// A place on a surface. The description is that of the image whose texels it holds.
struct Corner {
    const Surface& surface;
    Triple origin;
    const Description& description;
};

// Calls `command` with the arguments of each rectangle. There is one, unless a slice is no whole
// number of rows: OpenCL takes no such pitch, so each slice is then a rectangle.
template <class Command>
void for_each_rectangle(const Rows& one, Triple here, const Rows& other, Triple there,
                        const Triple& region, Command command) {
    Triple extent{region[0] * one.texel, region[1], region[2]};
    if (one.slice_pitch % one.row_pitch == 0 && other.slice_pitch % other.row_pitch == 0)
        return command(one.corner(here).data(), other.corner(there).data(), extent.data(),
                       one.row_pitch, one.slice_pitch, other.row_pitch, other.slice_pitch);
    extent[2] = 1;
    for (size_t z = 0; z < region[2]; z++, here[2]++, there[2]++)
        command(Triple{one.at(here)}.data(), Triple{other.at(there)}.data(), extent.data(),
                one.row_pitch, size_t{0}, other.row_pitch, size_t{0});
}

class Copier {
  public:
    Copier(Context& context, Steps& steps) : context_(context), steps_(steps) {}

    void copy(const Corner& from, const Corner& to, const Triple& region) {
        for (const Corner* side : {&from, &to}) keep_for_replays(side->surface);
        if (from.surface.storage == Storage::ROWS && to.surface.storage == Storage::ROWS)
            return copy_rows(from, to, region);
        if (suits(to, from, region)) return take_out(from, to, region);
        if (suits(from, to, region)) return put_in(from, to, region);
        Surface block = new_block(context_.handle, from.surface.texel, region);
        copy(from, {block, START, from.description}, region);
        copy({block, START, to.description}, to, region);
    }

    void fill(const Corner& to, const Triple& region, const Bytes& texel) {
        size_t start = to.surface.at(to.origin);
        if (to.surface.is_contiguous(region) && start % texel.size() == 0)
            return steps_.add(below.clEnqueueFillBuffer, &Extensions::clCommandFillBufferKHR,
                              cl_mem{to.surface.memory}, texel.data(), texel.size(), start,
                              texel.size() * product(region));
        Surface block = new_block(context_.handle, texel.size(), region);
        fill({block, START, to.description}, region, texel);
        copy({block, START, to.description}, to, region);
    }

    // The host's rows are as large as the region. Their type says which way the texels go.
    template <class Memory> void transfer(const Corner& device, const Rows& host, Memory* memory) {
        constexpr bool writes = std::is_const_v<Memory>;
        const Triple& region = host.sizes;
        if (device.surface.storage != Storage::ROWS) {
            Surface block = new_block(context_.handle, host.texel, region);
            Corner between{block, START, device.description};
            if (!writes) copy(device, between, region);
            transfer(between, host, memory);
            if (writes) copy(between, device, region);
            return;
        }
        auto whole =
            std::get<writes>(std::pair(below.clEnqueueReadBuffer, below.clEnqueueWriteBuffer));
        auto rectangle = std::get<writes>(
            std::pair(below.clEnqueueReadBufferRect, below.clEnqueueWriteBufferRect));
        cl_mem buffer = device.surface.memory;
        if (device.surface.is_contiguous(region) && host.has_no_gaps(region))
            return steps_.enqueue(whole, buffer, CL_FALSE, device.surface.at(device.origin),
                                  host.span(region), memory);
        for_each_rectangle(device.surface, device.origin, host, START, region, [&](auto... shape) {
            steps_.enqueue(rectangle, buffer, CL_FALSE, shape..., memory);
        });
    }

  private:
    void keep_for_replays(const Surface& surface) {
        if (!steps_.is_recording()) return;
        steps_.keep(surface.memory);
        for (const auto& each : surface.more) steps_.keep(each.buffer);
    }

    // Whether one step can copy between these rows and the other side.
    static bool suits(const Corner& rows, const Corner& other, const Triple& region) {
        if (other.surface.storage == Storage::LAYOUT) return rows.surface.storage == Storage::ROWS;
        return rows.surface.is_contiguous(region) && rows.surface.at(rows.origin) == 0;
    }

    void copy_rows(const Corner& from, const Corner& to, const Triple& region) {
        cl_mem source = from.surface.memory;
        cl_mem target = to.surface.memory;
        if (from.surface.is_contiguous(region) && to.surface.is_contiguous(region))
            return steps_.add(below.clEnqueueCopyBuffer, &Extensions::clCommandCopyBufferKHR,
                              source, target, from.surface.at(from.origin),
                              to.surface.at(to.origin), from.surface.span(region));
        if (source == target && from.surface.row_pitch != to.surface.row_pitch) {
            // OpenCL refuses two pitches in one buffer, as the levels of a mipmap have.
            Surface block = new_block(context_.handle, from.surface.texel, region);
            copy_rows(from, {block, START, from.description}, region);
            return copy_rows({block, START, to.description}, to, region);
        }
        for_each_rectangle(
            from.surface, from.origin, to.surface, to.origin, region, [&](auto... shape) {
                steps_.add(below.clEnqueueCopyBufferRect, &Extensions::clCommandCopyBufferRectKHR,
                           source, target, shape...);
            });
    }

    void take_out(const Corner& from, const Corner& rows, const Triple& region) {
        if (from.surface.storage == Storage::LAYOUT) return move(from, rows, region, false);
        steps_.add(below.clEnqueueCopyImageToBuffer, &Extensions::clCommandCopyImageToBufferKHR,
                   cl_mem{from.surface.memory}, cl_mem{rows.surface.memory}, from.origin.data(),
                   region.data(), size_t{0});
    }

    void put_in(const Corner& rows, const Corner& to, const Triple& region) {
        if (to.surface.storage == Storage::LAYOUT) return move(rows, to, region, true);
        steps_.add(below.clEnqueueCopyBufferToImage, &Extensions::clCommandCopyBufferToImageKHR,
                   cl_mem{rows.surface.memory}, cl_mem{to.surface.memory}, size_t{0},
                   to.origin.data(), region.data());
    }

    // engine/movers.py describes the kernel's arguments.
    void move(const Corner& from, const Corner& to, const Triple& region, bool to_layout) {
        Target target = context_.target(steps_.queue());
        const Setup& setup = target.setup;
        const Description& laid = (to_layout ? to : from).description;
        message::MoverQuestion question{
            target.position, static_cast<size_t>(laid.kind - setup.kinds.data()),
            static_cast<size_t>(laid.format - setup.formats.data()), to_layout};
        const auto& mover = context_.movers.get(wire::encode(question),
                                                [&] { return demand(setup.subject(), question); });
        auto kernel = context_.own_code.new_kernel(target, mover.code);
        size_t index = 0;
        for (const Corner* side : {&from, &to}) {
            const Surface& surface = side->surface;
            auto [x, y, z] = side->origin;
            auto [a, b, c] = surface.storage == Storage::LAYOUT
                                 ? surface.sizes
                                 : Triple{surface.row_pitch, surface.slice_pitch, 0};
            std::array<cl_ulong, 16> facts{x, y, z, a, b, c, region[0], surface.offset};
            for (size_t i = 0; i < surface.more.size(); i++)
                facts.at(8 + i) = surface.more[i].offset;
            set_argument(kernel, index++, facts);
            set_argument<cl_mem>(kernel, index++, surface.memory);
            for (const auto& each : surface.more)
                set_argument<cl_mem>(kernel, index++, each.buffer);
        }
        Triple group{std::max<size_t>(mover.group, 1), 1, 1};
        Triple size{parts_in(region[0], group[0]) * group[0], region[1], region[2]};
        steps_.add(below.clEnqueueNDRangeKernel, &Extensions::clCommandNDRangeKernelKHR,
                   cl_kernel{kernel}, 3U, nullptr, size.data(), group.data());
    }

    Context& context_;
    Steps& steps_;
};

}  // namespace spirkit
