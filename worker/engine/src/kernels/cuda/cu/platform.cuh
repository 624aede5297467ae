// All that differs between compiling for a GPU and for the host.
#pragma once

#include <math.h>
#include <stdint.h>

using u8 = uint8_t;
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

#define KERNEL(Name)                                                                          \
    extern "C" __global__ void run_##Name(const Name kernel, const u32 items) {               \
        stride(kernel, items, blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x); \
    }

#else

struct OutOfBounds {};

DEVICE void out_of_bounds() { throw OutOfBounds{}; }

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
