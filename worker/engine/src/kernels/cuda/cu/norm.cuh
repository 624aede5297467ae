// Batch normalisation. Each pass needs two sums for each map, which travel as a table whose rows
// hold `depth` quads of the first and then `depth` quads of the second.
#pragma once

#include "arguments.cuh"

// The table that a pass starts its sums in. Each item takes every `items`th quad of the maps.
struct Pairs {
    Out<Quad> table;

    DEVICE u32 items() const { return u32(table.size() / 2); }
    DEVICE void set(u32 item, u32 depth, Quad first, Quad second) const {
        const u32 at = item / depth * 2 * depth + item % depth;
        table[at] = first;
        table[at + depth] = second;
    }
};

// What each map is normalised by: `depth` quads of its mean, then as many of 1 / √(variance + ε).
struct Scaling {
    In<Quad> table;

    DEVICE Quad precision(u32 depth, u32 quad) const { return table[depth + quad]; }
    DEVICE Quad normalise(Quad x, u32 depth, u32 quad) const {
        return (x - table[quad]) * precision(depth, quad);
    }
};

// Sums each value's distance from its map's first value, and the square of that. With distances
// from zero, the variance of a map with a large mean would cancel away.
struct NormMoments {
    MapsIn x;
    Pairs sums;

    DEVICE void operator()(u32 item) const {
        const Quad origin = x[item % x.extent.depth];
        Quad sum = 0, squares = 0;
        for (u64 at = item; at < x.quads.size(); at += sums.items()) {
            const Quad distance = x.quads[at] - origin;
            sum = sum + distance;
            squares = squares + distance * distance;
        }
        sums.set(item, x.extent.depth, sum, squares);
    }
};
KERNEL(NormMoments)

// Sets the scaling from the totals of `NormMoments`, and updates the running statistics. If
// `totals` is empty, it sets the scaling from those instead. An item is a quad of one pixel.
struct NormStatistics {
    MapsIn x;
    In<Quad> totals;
    Out<Quad> running_mean, running_variance, scaling;
    float momentum, epsilon;

    DEVICE void operator()(u32 quad) const {
        const u32 depth = x.extent.depth;
        const Quad old_mean = running_mean[quad], old_variance = running_variance[quad];
        Quad mean = old_mean, variance = old_variance;
        if (totals.size() > 0) {
            const float count = x.extent.pixels();
            const Quad offset = totals[quad] / count;
            mean = x[quad] + offset;
            variance = rectify(totals[depth + quad] / count - offset * offset);
            const Quad unbiased = variance * (count / fmaxf(count - 1, 1));
            running_mean[quad] = old_mean + (mean - old_mean) * momentum;
            running_variance[quad] = old_variance + (unbiased - old_variance) * momentum;
        }
        scaling[quad] = mean;
        scaling[depth + quad] = 1 / root(variance + epsilon);
    }
};
KERNEL(NormStatistics)

// An item is a quad of `y`.
struct NormForward {
    MapsIn x;
    Scaling scaling;
    In<Quad> scale, shift;
    MapsOut y;
    Store store;

    DEVICE void operator()(u32 item) const {
        const u32 depth = x.extent.depth, quad = item % depth;
        put(y[item], scaling.normalise(x[item], depth, quad) * scale[quad] + shift[quad], store);
    }
};
KERNEL(NormForward)

// Sums the gradients of shift and scale.
struct NormGradients {
    MapsIn x, dy;
    Scaling scaling;
    Pairs sums;

    DEVICE void operator()(u32 item) const {
        const u32 depth = x.extent.depth, quad = item % depth;
        Quad d_shift = 0, d_scale = 0;
        for (u64 at = item; at < x.quads.size(); at += sums.items()) {
            const Quad gradient = dy.quads[at];
            d_shift = d_shift + gradient;
            d_scale = d_scale + gradient * scaling.normalise(x.quads[at], depth, quad);
        }
        sums.set(item, depth, d_shift, d_scale);
    }
};
KERNEL(NormGradients)

// Replaces `x` by its gradient. An item is a quad of `x`.
struct NormBackward {
    MapsIn dy;
    Scaling scaling;
    In<Quad> scale, d_shift, d_scale;
    MapsOut x;
    Store store;

    DEVICE void operator()(u32 item) const {
        const u32 depth = x.extent.depth, quad = item % depth;
        const Quad normalised = scaling.normalise(x[item], depth, quad);
        const Quad through_statistics = normalised * d_scale[quad] + d_shift[quad];
        const Quad centred = dy[item] - through_statistics / x.extent.pixels();
        put(x[item], centred * scale[quad] * scaling.precision(depth, quad), store);
    }
};
KERNEL(NormBackward)
