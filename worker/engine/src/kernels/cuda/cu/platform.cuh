// All that differs between compiling for a GPU and for the host.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;

#ifdef __CUDACC__
#define DEVICE __device__ __forceinline__
#else
#define DEVICE inline
#endif

// One thread's share of a launch.
template <typename Kernel>
DEVICE void stride(const Kernel& kernel, u32 items, u32 thread, u32 threads) {
    for (u32 item = thread; item < items; item += threads) kernel(item);
}

#ifdef __CUDACC__

DEVICE void out_of_bounds() { __trap(); }

DEVICE float from_bits(u32 bits) { return __uint_as_float(bits); }

// Two numbers as bfloat16, each rounded to the nearest, with ties to even.
DEVICE u32 round_pair(float low, float high) {
    u32 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

#define KERNEL(Name)                                                                          \
    extern "C" __global__ void run_##Name(const __grid_constant__ Name kernel, u32 items) {   \
        stride(kernel, items, blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x); \
    }

#else

struct OutOfBounds {};

DEVICE void out_of_bounds() { throw OutOfBounds{}; }

DEVICE float from_bits(u32 bits) {
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

DEVICE u32 round_pair(float low, float high) {
    const auto round = [](float number) {
        u32 bits;
        memcpy(&bits, &number, sizeof bits);
        return isnan(number) ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
    };
    return round(low) | round(high) << 16;
}

// Returns whether the thread stayed within its spans.
#define KERNEL(Name)                                                                      \
    extern "C" u64 size_of_##Name() { return sizeof(Name); }                              \
    extern "C" bool run_##Name(const Name* kernel, u32 items, u32 thread, u32 threads) {  \
        try {                                                                             \
            stride(*kernel, items, thread, threads);                                      \
            return true;                                                                  \
        } catch (OutOfBounds) {                                                           \
            return false;                                                                 \
        }                                                                                 \
    }

#endif
