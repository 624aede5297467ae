// Pooling and upsampling. The backward passes gather, where scattering would need atomics.
#pragma once

#include "window.cuh"

struct alignas(8) Winners {
    u8 tap[LANES];
};

// An item is a pack of `y`.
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
        Pack best = 0;
        Winners won = {};
        bool first = true;
        sweep(place, rows, columns, [&](Place pixel) {
            const Pack value = x[pixel];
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
        y.put(item, best, store);
    }
};
KERNEL(PoolForward)

// An item is a pack of `x`.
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
        Pack sum = 0;
        sweep(pixel, rows, columns, [&](Place place) {
            const Pack gradient = dy[place];
            const Winners won = winners[dy.extent.index(place)];
            const u8 tap = window.tap(place, pixel);
            FOR_LANES(k) if (won.tap[k] == tap) sum.lane[k] += gradient.lane[k];
        });
        x.put(item, sum, store);
    }
};
KERNEL(PoolBackward)

// An item is a pack of `y`.
struct AverageForward {
    MapsIn x;
    MapsOut y;
    Window window;
    Store store;

    DEVICE void operator()(u32 item) const {
        const Place place = y.extent.place(item);
        Pack sum = 0;
        sweep(place, window.rows.pixels(place.row, x.extent.height),
              window.columns.pixels(place.column, x.extent.width),
              [&](Place pixel) { sum = sum + x[pixel]; });
        y.put(item, sum * window.share(place, x.extent), store);
    }
};
KERNEL(AverageForward)

// An item is a pack of `x`.
struct AverageBackward {
    MapsIn dy;
    MapsOut x;
    Window window;
    Store store;

    DEVICE void operator()(u32 item) const {
        const Place pixel = x.extent.place(item);
        Pack sum = 0;
        sweep(pixel, window.rows.places(pixel.row, dy.extent.height),
              window.columns.places(pixel.column, dy.extent.width),
              [&](Place place) { sum = sum + dy[place] * window.share(place, x.extent); });
        x.put(item, sum, store);
    }
};
KERNEL(AverageBackward)

// An item is a pack of `y`.
struct UpsampleForward {
    MapsIn x;
    MapsOut y;
    Divisor rows, columns;
    Store store;

    DEVICE void operator()(u32 item) const {
        Place at = y.extent.place(item);
        at.row = at.row / rows;
        at.column = at.column / columns;
        y.put(item, x[at], store);
    }
};
KERNEL(UpsampleForward)

// An item is a pack of `x`.
struct UpsampleBackward {
    MapsIn dy;
    MapsOut x;
    Divisor rows, columns;
    Store store;

    DEVICE void operator()(u32 item) const {
        const Place at = x.extent.place(item);
        const Range copied_rows = Axis{rows.value, 0, rows}.pixels(at.row, dy.extent.height);
        const Range copied_columns =
            Axis{columns.value, 0, columns}.pixels(at.column, dy.extent.width);
        Pack sum = 0;
        sweep(at, copied_rows, copied_columns, [&](Place copy) { sum = sum + dy[copy]; });
        x.put(item, sum, store);
    }
};
KERNEL(UpsampleBackward)
