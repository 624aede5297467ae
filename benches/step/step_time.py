"""PyTorch's side of the `step` benchmark: times a training step as a careful user would set it up.

Each line of standard input is a `Request` in JSON, and is answered by a line as `timer.rs` reads it.
The step is channels-last, with a fused solver, flushed denormals and a caching allocator. PyTorch's
defaults are slower, so they are not timed. `--lean` leaves the allocator alone, to measure memory.
"""

import ctypes
import json
import platform
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import networks
import torch
from torch import Tensor, nn


@dataclass
class Request:
    family: str
    blocks: str
    side: int
    channels: int
    batch: int
    precision: str
    threads: int
    compile: bool
    seconds: float
    steps: int


def build(request: Request) -> nn.Module:
    channels, side = request.channels, request.side
    if request.family == "lenet":
        return networks.lenet(channels, side, 0.5)
    if request.family == "cifar-quick":
        return networks.cifar_quick(torch.zeros(channels, side, side), 0.5)
    blocks = [
        [
            (int(kernel), int(maps))
            for kernel, maps in (conv.split("x") for conv in block.split(","))
        ]
        for block in request.blocks.split("/")
    ]
    if request.family == "classifier":
        return networks.classifier(channels, side, blocks, 0.5)
    return networks.auto_encoder(channels, side, blocks[0], transposed=False)


def make_step(request: Request, compiled: bool) -> Callable[[], None]:
    """The peer is spared fetching a batch, L2 terms and schedules, which the engine's step has."""
    layout = torch.channels_last
    network = build(request)
    for parameter in network.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.to(memory_format=layout)
    shape = (request.batch, request.channels, request.side, request.side)
    images = torch.rand(shape).to(memory_format=layout)
    labels = torch.randint(10, (request.batch,))
    solver = (
        torch.optim.SGD(network.parameters(), 1e-3, 0.9, weight_decay=5e-4, fused=True)
        if request.family in ("lenet", "cifar-quick")
        else torch.optim.Adam(network.parameters(), fused=True)
    )

    def loss() -> Tensor:
        return networks.loss(network(images), images, labels)

    def loss_in_bf16() -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return loss()

    forward = loss_in_bf16 if request.precision == "bf16" else loss
    if compiled:
        # PyTorch stops compiling a function once it has met it with a few networks.
        torch.compiler.reset()
        forward = torch.compile(forward)

    def step() -> None:
        solver.zero_grad()
        torch.autograd.backward(forward())
        solver.step()

    return step


def keep_freed_memory() -> None:
    """Stops glibc from handing large tensors back to the kernel after each step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def milliseconds(request: Request, compiled: bool) -> float:
    now = time.thread_time if request.threads == 1 else time.perf_counter
    step = make_step(request, compiled)
    step()
    times: list[float] = []
    beginning = now()
    while len(times) < request.steps or now() - beginning < request.seconds:
        start = now()
        step()
        times.append(now() - start)
    return 1e3 * statistics.median(times)


def process_bytes(key: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(key))


def answer(request: Request) -> dict[str, object]:
    torch.set_num_threads(request.threads)
    before = process_bytes("VmRSS:") if sys.platform == "linux" else None
    modes = [False, True] if request.compile else [False]
    fastest, compiled = min((milliseconds(request, mode), mode) for mode in modes)
    return {
        "version": torch.__version__,
        "compiled": compiled,
        "milliseconds": fastest,
        "memory": None if before is None else [before, process_bytes("VmHWM:")],
    }


def main() -> None:
    torch.set_flush_denormal(True)
    if "--lean" not in sys.argv:
        keep_freed_memory()
    # A solver imports much of PyTorch when it is first made, which is no part of a trial's growth.
    torch.optim.Adam([nn.Parameter(torch.zeros(1))]).step()
    print("ready", flush=True)
    for line in sys.stdin:
        print(json.dumps(answer(Request(**json.loads(line)))), flush=True)


if __name__ == "__main__":
    main()
