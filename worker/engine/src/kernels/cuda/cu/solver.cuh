// The solvers' rules, as `Rule` states them in Rust.
#pragma once

#include "feed.cuh"
#include "sums.cuh"

// One array of weights, and how it moves.
struct Update {
    // One or more rows as long as `value`, which add up to its gradient.
    Table gradient;
    Out<Pack> value;
    // Adam's two means, or SGD's history and nothing.
    Out<Pack> first, second;
    // The copy that products read in bfloat16, or nothing.
    Out<Rounded> rounded;
    float decay, momentum, boost;
};

// Moves several arrays. An item is a pack of one of their values, which are counted in turn.
struct Learn {
    Update updates[12];
    In<Moment> now;
    Out<Verdict> verdicts;
    u32 batch;
    // Adam's 1 − β₁, 1 − β₂ and ε.
    float mean_share, square_share, epsilon;

    DEVICE void operator()(u32 item) const {
        for (const Update& update : updates) {
            if (item < update.value.size()) return move(update, item);
            item -= u32(update.value.size());
        }
        out_of_bounds();
    }

    DEVICE void move(const Update& update, u32 at) const {
        const Cue cue = now[0].cue;
        Pack w = update.value[at], m = update.first[at];
        const Pack g = update.gradient.sum(u32(update.value.size()), at) + w * update.decay;
        if (update.second.size() > 0) {
            Pack v = update.second[at];
            m = m + (g - m) * mean_share;
            v = v + (g * g - v) * square_share;
            w = w - m * cue.rate / (root(v) * cue.correction + epsilon);
            update.second[at] = v;
        } else {
            m = m * update.momentum + g * (update.boost * cue.rate);
            w = w - m;
        }
        update.first[at] = m;
        update.value[at] = w;
        if (update.rounded.size() > 0) update.rounded[at] = w;
        // A library's ReLU may turn NaN into 0, which would keep a ruined weight from the loss.
        if (isnan(total(w * 0))) verdicts[now[0].step * batch].loss = NAN;
    }
};
KERNEL(Learn)
