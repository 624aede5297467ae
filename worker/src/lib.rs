//! Trains what a coordinator hands out.
