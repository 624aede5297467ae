// Pooling and upsampling. The backward passes gather, where scattering would need atomics.
#pragma once

#include "arguments.cuh"

struct Range {
    u32 begin, end;
};

DEVICE u32 lesser(u32 a, u32 b) { return a < b ? a : b; }

// A window along one side of an image.
struct Axis {
    u32 size, stride, before;

    // The pixels, of `side`, that the window covers at `place`.
    DEVICE Range pixels(u32 place, u32 side) const {
        const u32 start = place * stride;
        return {start < before ? 0 : start - before, lesser(start + size - before, side)};
    }
    // The places, of `count`, at which the window covers `pixel`.
    DEVICE Range places(u32 pixel, u32 count) const {
        const u32 padded = pixel + before;
        const u32 begin = padded < size ? 0 : (padded - size) / stride + 1;
        return {begin, lesser(padded / stride + 1, count)};
    }
    DEVICE u32 tap(u32 place, u32 pixel) const { return pixel + before - place * stride; }
};

struct Window {
    Axis rows, columns;

    // Which of the window's pixels, in reading order, `pixel` is when the window is at `place`.
    DEVICE u8 tap(Place place, Place pixel) const {
        const u32 row = rows.tap(place.row, pixel.row);
        return u8(row * columns.size + columns.tap(place.column, pixel.column));
    }
    // How many pixels of `covered` the window has at `place`.
    DEVICE float area(Place place, Extent covered) const {
        const Range down = rows.pixels(place.row, covered.height);
        const Range across = columns.pixels(place.column, covered.width);
        return float((down.end - down.begin) * (across.end - across.begin));
    }
};

struct alignas(4) Winners {
    u8 tap[4];
};

// Calls `visit` for each place in a rectangle of the image and quad of `at`, in reading order.
template <typename Visit>
DEVICE void sweep(Place at, Range rows, Range columns, Visit visit) {
    for (at.row = rows.begin; at.row < rows.end; ++at.row) {
        for (at.column = columns.begin; at.column < columns.end; ++at.column) visit(at);
    }
}

// An item is a quad of `y`.
struct PoolForward {
    MapsIn x;
    MapsOut y;
    Out<Winners> winners;
    Window window;
    Store store;

    DEVICE void operator()(u32 item) const {
        const Place place = y.extent.place(item);
        const Range rows = window.rows.pixels(place.row, x.extent.height);
        const Range columns = window.columns.pixels(place.column, x.extent.width);
        Quad best = 0;
        Winners won = {};
        bool first = true;
        sweep(place, rows, columns, [&](Place pixel) {
            const Quad value = x[pixel];
            FOR_LANES(k) {
                // NaN wins, so that divergence reaches the loss.
                if (first || value.lane[k] > best.lane[k] || isnan(value.lane[k])) {
                    best.lane[k] = value.lane[k];
                    won.tap[k] = window.tap(place, pixel);
                }
            }
            first = false;
        });
        winners[item] = won;
        put(y[item], best, store);
    }
};
KERNEL(PoolForward)

// An item is a quad of `x`.
struct PoolBackward {
    MapsIn dy;
    In<Winners> winners;
    MapsOut x;
    Window window;
    Store store;

    DEVICE void operator()(u32 item) const {
        const Place pixel = x.extent.place(item);
        const Range rows = window.rows.places(pixel.row, dy.extent.height);
        const Range columns = window.columns.places(pixel.column, dy.extent.width);
        Quad sum = 0;
        sweep(pixel, rows, columns, [&](Place place) {
            const Quad gradient = dy[place];
            const Winners won = winners[dy.extent.index(place)];
            const u8 tap = window.tap(place, pixel);
            FOR_LANES(k) if (won.tap[k] == tap) sum.lane[k] += gradient.lane[k];
        });
        put(x[item], sum, store);
    }
};
KERNEL(PoolBackward)

// An item is a quad of `y`.
struct AverageForward {
    MapsIn x;
    MapsOut y;
    Window window;
    Store store;

    DEVICE void operator()(u32 item) const {
        const Place place = y.extent.place(item);
        Quad sum = 0;
        sweep(place, window.rows.pixels(place.row, x.extent.height),
              window.columns.pixels(place.column, x.extent.width),
              [&](Place pixel) { sum = sum + x[pixel]; });
        put(y[item], sum / window.area(place, x.extent), store);
    }
};
KERNEL(AverageForward)

// An item is a quad of `x`.
struct AverageBackward {
    MapsIn dy;
    MapsOut x;
    Window window;
    Store store;

    DEVICE void operator()(u32 item) const {
        const Place pixel = x.extent.place(item);
        Quad sum = 0;
        sweep(pixel, window.rows.places(pixel.row, dy.extent.height),
              window.columns.places(pixel.column, dy.extent.width),
              [&](Place place) { sum = sum + dy[place] / window.area(place, x.extent); });
        put(x[item], sum, store);
    }
};
KERNEL(AverageBackward)

// An item is a quad of `y`.
struct UpsampleForward {
    MapsIn x;
    MapsOut y;
    u32 rows, columns;
    Store store;

    DEVICE void operator()(u32 item) const {
        Place at = y.extent.place(item);
        at.row /= rows;
        at.column /= columns;
        put(y[item], x[at], store);
    }
};
KERNEL(UpsampleForward)

// An item is a quad of `x`.
struct UpsampleBackward {
    MapsIn dy;
    MapsOut x;
    u32 rows, columns;
    Store store;

    DEVICE void operator()(u32 item) const {
        const Place at = x.extent.place(item);
        const Range copied_rows = Axis{rows, rows, 0}.pixels(at.row, dy.extent.height);
        const Range copied_columns = Axis{columns, columns, 0}.pixels(at.column, dy.extent.width);
        Quad sum = 0;
        sweep(at, copied_rows, copied_columns, [&](Place copy) { sum = sum + dy[copy]; });
        put(x[item], sum, store);
    }
};
KERNEL(UpsampleBackward)
