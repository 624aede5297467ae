// What kernels' arguments are made of.
#pragma once

#include "numbers.cuh"

// Part of a buffer. Every access is checked, on a GPU too: slots share an address space, and a
// stray write would silently change another trial's result.
template <typename T>
struct Span {
    T* data;
    u64 bytes;

    DEVICE u64 size() const { return bytes / sizeof(T); }
    DEVICE T& operator[](u64 index) const {
        if (index >= size()) out_of_bounds();
        return data[index];
    }
    template <typename U>
    DEVICE Span<U> as() const {
        return {reinterpret_cast<U*>(data), bytes};
    }
};

template <typename T>
using In = Span<const T>;
template <typename T>
using Out = Span<T>;

enum class Store : u32 { Plain, Relu, Gated };
enum class Element : u32 { F32, Bf16 };

struct Place {
    u32 image, row, column, pack;
};

// Maps laid out as [image][row][column][pack], with `depth` packs to a pixel.
struct Extent {
    u32 images, height, width, channels, depth;
    Element element;
    Divisor by_height, by_width, by_depth;

    DEVICE u32 packs_per_image() const { return height * width * depth; }
    DEVICE u32 packs() const { return images * packs_per_image(); }
    DEVICE float pixels() const { return float(images * height * width); }
    DEVICE Place place(u32 index) const {
        const u32 pixel = index / by_depth, line = pixel / by_width;
        return {line / by_height, line % by_height, pixel % by_width, index % by_depth};
    }
    DEVICE u32 index(Place at) const {
        return ((at.image * height + at.row) * width + at.column) * depth + at.pack;
    }
    // Where lane `k` of a place is within one image that is laid out as [channel][row][column].
    DEVICE u32 planar(Place at, u32 k) const {
        return ((LANES * at.pack + k) * height + at.row) * width + at.column;
    }
    DEVICE u32 values_per_image() const { return channels * height * width; }
};

// Maps of either element. All threads take the same branch, so it costs next to nothing.
template <typename Byte>
struct View {
    Span<Byte> memory;
    Extent extent;

    DEVICE bool is_rounded() const { return extent.element == Element::Bf16; }
    DEVICE Pack operator[](u32 index) const {
        if (is_rounded()) return memory.template as<const Rounded>()[index];
        return memory.template as<const Pack>()[index];
    }
    DEVICE Pack operator[](Place at) const { return (*this)[extent.index(at)]; }
    // One number, counted in lanes.
    DEVICE float lane(u32 index) const {
        if (is_rounded()) return from_bits(u32(memory.template as<const u16>()[index]) << 16);
        return memory.template as<const float>()[index];
    }
    DEVICE void put(u32 index, Pack result, Store store = Store::Plain) const {
        if (store == Store::Relu) result = rectify(result);
        if (store == Store::Gated) {
            const Pack old = (*this)[index];
            FOR_LANES(k) if (!(old.lane[k] > 0)) result.lane[k] = 0;
        }
        if (is_rounded()) {
            memory.template as<Rounded>()[index] = result;
        } else {
            memory.template as<Pack>()[index] = result;
        }
    }
};

using MapsIn = View<const u8>;
using MapsOut = View<u8>;

struct Cue {
    float rate, correction;
    u32 key;
};

// The step in progress. It is read from memory, so that every step's launches are the same.
struct Moment {
    Cue cue;
    // Its place in the stretch.
    u32 step;
};
