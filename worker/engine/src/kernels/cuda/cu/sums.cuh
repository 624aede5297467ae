// Sums over images and pixels, in an order that the shape alone decides.
#pragma once

#include "arguments.cuh"

template <typename T>
DEVICE Pack column_sum(In<T> table, u32 width, u32 column) {
    // Loads that wait for no check of their own can all be in flight at once.
    constexpr u32 AT_ONCE = 4;
    Pack sum = 0;
    u64 at = column;
    for (; at + u64(AT_ONCE - 1) * width < table.size(); at += u64(AT_ONCE) * width) {
        T rows[AT_ONCE];
        for (u32 row = 0; row < AT_ONCE; ++row) rows[row] = table.data[at + u64(row) * width];
        for (const T& row : rows) sum = sum + Pack(row);
    }
    for (; at < table.size(); at += width) sum = sum + Pack(table[at]);
    return sum;
}

// Rows of packs that are only ever added up.
struct Table {
    In<u8> memory;
    Element element;

    // The sum of one column, if the rows are `width` packs long.
    DEVICE Pack sum(u32 width, u32 column) const {
        if (element == Element::Bf16) return column_sum(memory.as<const Rounded>(), width, column);
        return column_sum(memory.as<const Pack>(), width, column);
    }
};

// Folds a table into one with fewer rows and the same sums. An item is a pack of `to`.
struct Fold {
    Table from;
    Out<Pack> to;

    DEVICE void operator()(u32 item) const { to[item] = from.sum(u32(to.size()), item); }
};
KERNEL(Fold)
