//! Generates the gRPC code. `protox` stands in for `protoc`, so that users need not install it.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=swarmtune.proto");
    tonic_prost_build::configure()
        .build_transport(false)
        .bytes(".swarmtune.v1.Chunk.data")
        .skip_debug([".swarmtune.v1.ClusterTokens"])
        .compile_fds(protox::compile(["swarmtune.proto"], ["."])?)?;
    Ok(())
}
