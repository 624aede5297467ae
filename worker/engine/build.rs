//! Compiles the fused CUDA kernels to PTX. Without the `cuda` feature it does nothing.

use std::env;
use std::path::Path;
use std::process::Command;

const SOURCES: &str = "src/kernels/cuda/cu";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    println!("cargo::rerun-if-changed={SOURCES}");
    println!("cargo::rerun-if-env-changed=NVCC_APPEND_FLAGS");
    println!("cargo::rerun-if-env-changed=CUDA_ROOT");

    // This PTX serves the first GPUs with TF32 and bfloat16, and all newer ones.
    let ptx = Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("kernels.ptx");
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["--ptx", "-arch=compute_80", "-std=c++17", &format!("{SOURCES}/kernels.cu"), "-o"])
        .arg(ptx);
    match nvcc.status() {
        Ok(status) if status.success() => {}
        Ok(status) => println!("cargo::error=nvcc could not compile {SOURCES} ({status})"),
        Err(cause) => println!("cargo::error=cannot run nvcc ({cause}); see docs/gpu.md"),
    }
}
