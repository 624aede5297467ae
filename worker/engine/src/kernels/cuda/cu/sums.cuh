// Sums over images and pixels, in an order that the shape alone decides.
#pragma once

#include "arguments.cuh"

// The sum of one column of a table whose rows are `width` quads long.
DEVICE Quad column_sum(In<Quad> table, u64 width, u32 column) {
    Quad sum = 0;
    for (u64 at = column; at < table.size(); at += width) sum = sum + table[at];
    return sum;
}

// Folds a table into one with fewer rows and the same sums. An item is a quad of `to`.
struct Fold {
    In<Quad> from;
    Out<Quad> to;

    DEVICE void operator()(u32 item) const { to[item] = column_sum(from, to.size(), item); }
};
KERNEL(Fold)
