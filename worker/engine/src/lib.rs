//! Layers, solvers, the training loop and their kernels.
