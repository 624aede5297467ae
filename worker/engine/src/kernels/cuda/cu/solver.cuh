// The solvers' rules, as `Rule` states them in Rust. An item is a quad of `value`.
#pragma once

#include "sums.cuh"

struct Weights {
    // One or more rows as long as `value`, which add up to its gradient.
    In<Quad> gradient;
    Out<Quad> value;
    Step step;
    float decay;

    DEVICE Quad pull(u32 item) const {
        return column_sum(gradient, value.size(), item) + value[item] * decay;
    }
};

struct Adam {
    Weights weights;
    Out<Quad> mean, square;
    // 1 − β₁ and 1 − β₂.
    float mean_share, square_share, epsilon;

    DEVICE void operator()(u32 item) const {
        const Cue cue = weights.step.cue();
        const Quad g = weights.pull(item), old_m = mean[item], old_v = square[item];
        const Quad m = old_m + (g - old_m) * mean_share;
        const Quad v = old_v + (g * g - old_v) * square_share;
        const Quad w = weights.value[item] - m * cue.rate / (root(v) * cue.correction + epsilon);
        mean[item] = m;
        square[item] = v;
        weights.value[item] = w;
    }
};
KERNEL(Adam)

struct Sgd {
    Weights weights;
    Out<Quad> history;
    float momentum, boost;

    DEVICE void operator()(u32 item) const {
        const float rate = boost * weights.step.cue().rate;
        const Quad h = history[item] * momentum + weights.pull(item) * rate;
        const Quad w = weights.value[item] - h;
        history[item] = h;
        weights.value[item] = w;
    }
};
KERNEL(Sgd)
