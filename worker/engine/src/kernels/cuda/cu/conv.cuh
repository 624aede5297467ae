// What comes before and after a convolution or a matrix product.
#pragma once

#include "arguments.cuh"

// Copies maps into a frame of zeros. An item is a quad of `to`.
struct Frame {
    MapsIn from;
    MapsOut to;
    u32 top, left;

    DEVICE void operator()(u32 item) const {
        Place at = to.extent.place(item);
        // Above or to the left of the image, these wrap around and fail the test below.
        at.row -= top;
        at.column -= left;
        const bool inside = at.row < from.extent.height && at.column < from.extent.width;
        Quad value = 0;
        if (inside) value = from[at];
        to[item] = value;
    }
};
KERNEL(Frame)

// Crops a product, adds the bias unless that is empty, and stores it. An item is a quad of `to`.
struct Finish {
    MapsIn from;
    In<Quad> bias;
    MapsOut to;
    u32 top, left;
    Store store;

    DEVICE void operator()(u32 item) const {
        Place at = to.extent.place(item);
        at.row += top;
        at.column += left;
        Quad result = from[at];
        if (bias.size() > 0) result = result + bias[at.quad];
        put(to[item], result, store);
    }
};
KERNEL(Finish)
