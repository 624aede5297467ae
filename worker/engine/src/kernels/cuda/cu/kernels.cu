// The fused kernels, as one translation unit. `launches.rs` declares the same structs in Rust.
//
// A kernel is a struct of arguments whose call operator does one item of work. No item reads or
// writes what another item of the same launch writes, but for one NaN in `Learn`. So there are no
// barriers and no atomics, the order of the items cannot change a bit, and this file also compiles
// as host C++ for the tests.

#include "conv.cuh"
#include "dropout.cuh"
#include "feed.cuh"
#include "norm.cuh"
#include "resample.cuh"
#include "solver.cuh"
#include "sums.cuh"
