// Batch normalisation. Each pass needs two sums for each map, which travel as a table whose rows
// hold `depth` packs of the first and then `depth` packs of the second.
#pragma once

#include "arguments.cuh"

// The table that a pass starts its sums in. Each item takes every `items`th pack of the maps.
struct Pairs {
    Out<Pack> table;

    DEVICE u32 items() const { return u32(table.size() / 2); }
    DEVICE void set(u32 item, u32 depth, Pack first, Pack second) const {
        const u32 at = item / depth * 2 * depth + item % depth;
        table[at] = first;
        table[at + depth] = second;
    }
};

// What each map is normalised by: `depth` packs of its mean, then those of 1 / √(variance + ε).
struct Scaling {
    In<Pack> table;

    DEVICE Pack precision(u32 depth, u32 pack) const { return table[depth + pack]; }
    DEVICE Pack normalise(Pack x, u32 depth, u32 pack) const {
        return (x - table[pack]) * precision(depth, pack);
    }
};

// Sums each value's distance from its map's first value, and the square of that. With distances
// from zero, the variance of a map with a large mean would cancel away.
struct NormMoments {
    MapsIn x;
    Pairs sums;

    DEVICE void operator()(u32 item) const {
        const Pack origin = x[item % x.extent.by_depth];
        Pack sum = 0, squares = 0;
        for (u32 at = item; at < x.extent.packs(); at += sums.items()) {
            const Pack distance = x[at] - origin;
            sum = sum + distance;
            squares = squares + distance * distance;
        }
        sums.set(item, x.extent.depth, sum, squares);
    }
};
KERNEL(NormMoments)

// Sets the scaling from the totals of `NormMoments`, and updates the running statistics. If
// `totals` is empty, it sets the scaling from those instead. An item is a pack of one pixel.
struct NormStatistics {
    MapsIn x;
    In<Pack> totals;
    Out<Pack> running_mean, running_variance, scaling;
    float momentum, epsilon;

    DEVICE void operator()(u32 pack) const {
        const u32 depth = x.extent.depth;
        const Pack old_mean = running_mean[pack], old_variance = running_variance[pack];
        Pack mean = old_mean, variance = old_variance;
        if (totals.size() > 0) {
            const float count = x.extent.pixels();
            const Pack offset = totals[pack] / count;
            mean = x[pack] + offset;
            variance = rectify(totals[depth + pack] / count - offset * offset);
            const Pack unbiased = variance * (count / fmaxf(count - 1, 1));
            running_mean[pack] = old_mean + (mean - old_mean) * momentum;
            running_variance[pack] = old_variance + (unbiased - old_variance) * momentum;
        }
        scaling[pack] = mean;
        scaling[depth + pack] = 1 / root(variance + epsilon);
    }
};
KERNEL(NormStatistics)

// An item is a pack of `y`.
struct NormForward {
    MapsIn x;
    Scaling scaling;
    In<Pack> scale, shift;
    MapsOut y;
    Store store;

    DEVICE void operator()(u32 item) const {
        const u32 depth = x.extent.depth, pack = item % x.extent.by_depth;
        y.put(item, scaling.normalise(x[item], depth, pack) * scale[pack] + shift[pack], store);
    }
};
KERNEL(NormForward)

// Sums the gradients of shift and scale.
struct NormGradients {
    MapsIn x, dy;
    Scaling scaling;
    Pairs sums;

    DEVICE void operator()(u32 item) const {
        const u32 depth = x.extent.depth, pack = item % x.extent.by_depth;
        Pack d_shift = 0, d_scale = 0;
        for (u32 at = item; at < x.extent.packs(); at += sums.items()) {
            const Pack gradient = dy[at];
            d_shift = d_shift + gradient;
            d_scale = d_scale + gradient * scaling.normalise(x[at], depth, pack);
        }
        sums.set(item, depth, d_shift, d_scale);
    }
};
KERNEL(NormGradients)

// Replaces `x` by its gradient. An item is a pack of `x`.
struct NormBackward {
    MapsIn dy;
    Scaling scaling;
    In<Pack> scale, d_shift, d_scale;
    MapsOut x;
    Store store;

    DEVICE void operator()(u32 item) const {
        const u32 depth = x.extent.depth, pack = item % x.extent.by_depth;
        const Pack normalised = scaling.normalise(x[item], depth, pack);
        const Pack through_statistics = normalised * d_scale[pack] + d_shift[pack];
        const Pack centred = dy[item] - through_statistics * (1 / x.extent.pixels());
        x.put(item, centred * scale[pack] * scaling.precision(depth, pack), store);
    }
};
KERNEL(NormBackward)
