//! The gRPC protocol.
