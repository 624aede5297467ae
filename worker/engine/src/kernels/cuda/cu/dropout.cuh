// Dropout, with the masks of `Dropout::factor` in Rust.
#pragma once

#include "arguments.cuh"

DEVICE u32 mix(u32 x) {
    x = (x ^ (x >> 16)) * 0x85ebca6bu;
    x = (x ^ (x >> 13)) * 0xc2b2ae35u;
    return x ^ (x >> 16);
}

// An item is a pack of `to`.
struct Mask {
    MapsIn from;
    MapsOut to;
    In<Moment> now;
    u32 threshold;
    float scale;
    u32 salt;
    Store store;

    DEVICE void operator()(u32 item) const {
        const Place at = to.extent.place(item);
        const u32 first = at.image * to.extent.values_per_image(), key = now[0].cue.key;
        Pack mask;
        FOR_LANES(k) {
            const u32 hash = mix(mix(first + to.extent.planar(at, k) + salt) ^ key);
            mask.lane[k] = hash >> 8 >= threshold ? scale : 0;
        }
        to.put(item, from[item] * mask, store);
    }
};
KERNEL(Mask)
