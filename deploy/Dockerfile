# Build from the root of the repository, with BuildKit:
#
#   docker build -f deploy/Dockerfile --target cpu  -t swarmtune:0.1.0 .
#   docker build -f deploy/Dockerfile --target cuda -t swarmtune:0.1.0-cuda .
#
# The CUDA image starts only where there is an NVIDIA driver, so coordinators use the CPU image.

ARG RUST_VERSION=1.95
ARG CUDA_VERSION=13.0.1

FROM rust:${RUST_VERSION}-bookworm AS rust

FROM rust AS build-cpu
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,id=swarmtune-cpu,target=/source/target \
    cargo build --release --locked --package swarmtune \
    && install target/release/swarmtune /usr/local/bin/

FROM nvidia/cuda:${CUDA_VERSION}-cudnn-devel-ubuntu24.04 AS build-cuda
COPY --from=rust /usr/local/rustup /usr/local/rustup
COPY --from=rust /usr/local/cargo /usr/local/cargo
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates g++
# The oldest GPU that the image runs on: see docs/gpu.md.
ARG CUDA_COMPUTE_CAP=80
ENV RUSTUP_HOME=/usr/local/rustup CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH \
    CUDA_ROOT=/usr/local/cuda LIBRARY_PATH=/usr/local/cuda/lib64:/usr/local/cuda/lib64/stubs
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,id=swarmtune-cuda,target=/source/target \
    cargo build --release --locked --package swarmtune --features cuda \
    && install target/release/swarmtune /usr/local/bin/

FROM nvidia/cuda:${CUDA_VERSION}-cudnn-runtime-ubuntu24.04 AS cuda
RUN useradd --uid 10001 --user-group --home-dir /var/lib/swarmtune --shell /usr/sbin/nologin swarmtune \
    && install -d -o swarmtune -g swarmtune -m 700 /var/lib/swarmtune /run/swarmtune
COPY --from=build-cuda /usr/local/bin/swarmtune /usr/local/bin/
COPY examples /usr/share/swarmtune/examples
USER 10001:10001
WORKDIR /var/lib/swarmtune
ENTRYPOINT ["swarmtune"]
CMD ["--help"]

# The last stage is the default target.
FROM debian:bookworm-slim AS cpu
# curl makes Compose's health check, and publishes the join file under Kubernetes.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/swarmtune --shell /usr/sbin/nologin swarmtune \
    && install -d -o swarmtune -g swarmtune -m 700 /var/lib/swarmtune /run/swarmtune
COPY --from=build-cpu /usr/local/bin/swarmtune /usr/local/bin/
COPY examples /usr/share/swarmtune/examples
USER 10001:10001
WORKDIR /var/lib/swarmtune
ENTRYPOINT ["swarmtune"]
CMD ["--help"]
