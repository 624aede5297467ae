// How a filter or a pooling window slides over maps.
#pragma once

#include "arguments.cuh"

struct Range {
    u32 begin, end;
};

DEVICE u32 lesser(u32 a, u32 b) { return a < b ? a : b; }

// A window along one side of an image.
struct Axis {
    u32 size, before;
    Divisor stride;

    // The pixels, of `side`, that the window covers at `place`.
    DEVICE Range pixels(u32 place, u32 side) const {
        const u32 start = place * stride.value;
        return {start < before ? 0 : start - before, lesser(start + size - before, side)};
    }
    // The places, of `count`, at which the window covers `pixel`.
    DEVICE Range places(u32 pixel, u32 count) const {
        const u32 padded = pixel + before;
        const u32 begin = padded < size ? 0 : (padded - size) / stride + 1;
        return {begin, lesser(padded / stride + 1, count)};
    }
    DEVICE u32 tap(u32 place, u32 pixel) const { return pixel + before - place * stride.value; }
};

struct Window {
    Axis rows, columns;

    // Which of the window's pixels, in reading order, `pixel` is when the window is at `place`.
    DEVICE u8 tap(Place place, Place pixel) const {
        const u32 row = rows.tap(place.row, pixel.row);
        return u8(row * columns.size + columns.tap(place.column, pixel.column));
    }
    // One over the pixels of `covered` that the window has at `place`.
    DEVICE float share(Place place, const Extent& covered) const {
        const Range down = rows.pixels(place.row, covered.height);
        const Range across = columns.pixels(place.column, covered.width);
        return 1 / float((down.end - down.begin) * (across.end - across.begin));
    }
};

// Calls `visit` for each place in a rectangle of the image and pack of `at`, in reading order.
template <typename Visit>
DEVICE void sweep(Place at, Range rows, Range columns, Visit visit) {
    for (at.row = rows.begin; at.row < rows.end; ++at.row) {
        for (at.column = columns.begin; at.column < columns.end; ++at.column) visit(at);
    }
}
