// What kernels' arguments are made of.
#pragma once

#include "platform.cuh"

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
};

template <typename T>
using In = Span<const T>;
template <typename T>
using Out = Span<T>;

// One pixel of four neighbouring maps, which is one 16-byte access.
struct alignas(16) Quad {
    float lane[4];

    Quad() = default;
    DEVICE Quad(float all) : lane{all, all, all, all} {}
};

#define FOR_LANES(k) for (u32 k = 0; k < 4; ++k)

#define LANEWISE(op)                              \
    DEVICE Quad operator op(Quad a, Quad b) {     \
        FOR_LANES(k) a.lane[k] op##= b.lane[k];   \
        return a;                                 \
    }
LANEWISE(+)
LANEWISE(-)
LANEWISE(*)
LANEWISE(/)

DEVICE Quad root(Quad a) {
    FOR_LANES(k) a.lane[k] = sqrtf(a.lane[k]);
    return a;
}

// Unlike `fmaxf`, this keeps NaN, so that divergence reaches the loss.
DEVICE Quad rectify(Quad a) {
    FOR_LANES(k) if (a.lane[k] < 0) a.lane[k] = 0;
    return a;
}

enum class Store : u32 { Plain, Relu, Gated };

DEVICE void put(Quad& to, Quad result, Store store) {
    if (store == Store::Relu) result = rectify(result);
    if (store == Store::Gated) {
        const Quad old = to;
        FOR_LANES(k) if (!(old.lane[k] > 0)) result.lane[k] = 0;
    }
    to = result;
}

struct Place {
    u32 image, row, column, quad;
};

// Maps laid out as [image][row][column][quad], with `depth` quads to a pixel.
struct Extent {
    u32 images, height, width, channels, depth;

    DEVICE u32 quads_per_image() const { return height * width * depth; }
    DEVICE float pixels() const { return float(images * height * width); }
    DEVICE Place place(u32 index) const {
        const u32 pixel = index / depth, line = pixel / width;
        return {line / height, line % height, pixel % width, index % depth};
    }
    DEVICE u32 index(Place at) const {
        return ((at.image * height + at.row) * width + at.column) * depth + at.quad;
    }
    // Where lane `k` of a place is within one image that is laid out as [channel][row][column].
    DEVICE u32 planar(Place at, u32 k) const {
        return ((4 * at.quad + k) * height + at.row) * width + at.column;
    }
    DEVICE u32 values_per_image() const { return channels * height * width; }
};

template <typename T>
struct View {
    Span<T> quads;
    Extent extent;

    DEVICE T& operator[](u32 index) const { return quads[index]; }
    DEVICE T& operator[](Place at) const { return quads[extent.index(at)]; }
};

using MapsIn = View<const Quad>;
using MapsOut = View<Quad>;

struct Cue {
    float rate, correction;
    u32 key;
};

// The step in progress. It is read from memory, so that every step's launches are the same.
struct Step {
    In<Cue> cues;
    In<u32> cursor;

    DEVICE Cue cue() const { return cues[cursor[0]]; }
    // Where an image of this step is among all those of the stretch.
    DEVICE u32 pick(u32 image, u32 batch) const { return cursor[0] * batch + image; }
};
