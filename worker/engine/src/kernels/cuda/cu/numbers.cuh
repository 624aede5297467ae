// Eight numbers at a time, in `f32` or bfloat16.
#pragma once

#include "platform.cuh"

constexpr u32 LANES = 8;

#define FOR_LANES(k) _Pragma("unroll") for (u32 k = 0; k < LANES; ++k)

// One pixel of eight neighbouring maps. All arithmetic is on these.
struct alignas(16) Pack {
    float lane[LANES];

    Pack() = default;
    DEVICE Pack(float all) { FOR_LANES(k) lane[k] = all; }
};

// A pack as bfloat16, which is one 16-byte access.
struct alignas(16) Rounded {
    u32 pair[LANES / 2];

    Rounded() = default;
    DEVICE Rounded(Pack pack) {
        FOR_LANES(k) if (k % 2) pair[k / 2] = round_pair(pack.lane[k - 1], pack.lane[k]);
    }
    DEVICE operator Pack() const {
        // Copied whole, so that it is read in one access.
        const Rounded whole = *this;
        Pack pack;
        FOR_LANES(k) {
            const u32 two = whole.pair[k / 2];
            pack.lane[k] = from_bits(k % 2 ? two & 0xffff0000u : two << 16);
        }
        return pack;
    }
};

#define LANEWISE(op)                              \
    DEVICE Pack operator op(Pack a, Pack b) {     \
        FOR_LANES(k) a.lane[k] op##= b.lane[k];   \
        return a;                                 \
    }
LANEWISE(+)
LANEWISE(-)
LANEWISE(*)
LANEWISE(/)

DEVICE Pack root(Pack a) {
    FOR_LANES(k) a.lane[k] = sqrtf(a.lane[k]);
    return a;
}

// Unlike `fmaxf`, this keeps NaN, so that divergence reaches the loss.
DEVICE Pack rectify(Pack a) {
    FOR_LANES(k) if (a.lane[k] < 0) a.lane[k] = 0;
    return a;
}

DEVICE float total(Pack a) {
    float sum = 0;
    FOR_LANES(k) sum += a.lane[k];
    return sum;
}

// A GPU has no instruction for dividing integers. This is exact below 2³¹.
struct Divisor {
    u32 value, magic, shift;
};

DEVICE u32 operator/(u32 number, Divisor by) {
    return u32(u64(2 * number) * by.magic >> 32) >> by.shift;
}
DEVICE u32 operator%(u32 number, Divisor by) { return number - number / by * by.value; }
