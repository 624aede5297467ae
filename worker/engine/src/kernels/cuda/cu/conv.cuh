// What comes before and after a convolution or a matrix product.
#pragma once

#include "window.cuh"

// Adds the bias, unless that is empty, and stores the sum.
struct Outlet {
    In<Pack> bias;
    MapsOut to;
    Store store;

    DEVICE void put(u32 item, Pack product) const {
        if (bias.size() > 0) product = product + bias[item % to.extent.by_depth];
        to.put(item, product, store);
    }
};

// An item is a pack of `product`.
struct Finish {
    MapsIn product;
    Outlet outlet;

    DEVICE void operator()(u32 item) const { outlet.put(item, product[item]); }
};
KERNEL(Finish)

// Copies what a window covers at each of its places into one pixel of `patches`, as
// [channel][row][column]. An item is a pack of `patches`.
struct Unfold {
    MapsIn covered;
    MapsOut patches;
    Window window;
    Divisor taps, taps_in_a_row;

    DEVICE void operator()(u32 item) const {
        const Extent& extent = covered.extent;
        const Place place = patches.extent.place(item);
        // Above or to the left of the image, these wrap around and fail the test below.
        const u32 top = place.row * window.rows.stride.value - window.rows.before;
        const u32 left = place.column * window.columns.stride.value - window.columns.before;
        Pack values = 0;
        FOR_LANES(k) {
            const u32 entry = LANES * place.pack + k, channel = entry / taps, tap = entry % taps;
            const Place at{place.image, top + tap / taps_in_a_row, left + tap % taps_in_a_row, 0};
            if (channel < extent.channels && at.row < extent.height && at.column < extent.width) {
                values.lane[k] = covered.lane(LANES * extent.index(at) + channel);
            }
        }
        patches.put(item, values);
    }
};
KERNEL(Unfold)

// The transpose of `Unfold`: adds up all that the patches hold for each pixel. They are laid out as
// [entry][image][row][column], with `pitch` numbers to an entry, so that neighbours read
// neighbours. An item is a pixel of the outlet, whose maps fit in one pack.
struct Refold {
    MapsIn patches;
    Outlet outlet;
    Window window;
    u32 pitch;

    DEVICE void operator()(u32 item) const {
        const Extent &extent = outlet.to.extent, &places = patches.extent;
        const Place pixel = extent.place(item);
        const u32 taps = window.rows.size * window.columns.size;
        Pack sum = 0;
        sweep(pixel, window.rows.places(pixel.row, places.height),
              window.columns.places(pixel.column, places.width), [&](Place place) {
            const u32 at = (place.image * places.height + place.row) * places.width + place.column;
            FOR_LANES(k) {
                if (k >= extent.channels) break;
                sum.lane[k] += patches.lane((k * taps + window.tap(place, pixel)) * pitch + at);
            }
        });
        outlet.put(item, sum);
    }
};
KERNEL(Refold)
