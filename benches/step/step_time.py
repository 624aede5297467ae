"""Times one PyTorch training step on the CPU in each way that a careful user would set it up.

    python benches/step/step_time.py auto-encoder --blocks 2x24,3x57 --side 32 --channels 3

Prints the PyTorch version, the fastest mode and its median milliseconds. `tuned` is channels-last
with a fused solver, flushed denormals and a caching allocator, and `compile` adds `torch.compile`.
PyTorch's defaults are slower than `tuned`, so they are not timed.
"""

import argparse
import ctypes
import platform
import statistics
import time
from collections.abc import Callable

import networks
import torch
from torch import Tensor, nn


def build(args: argparse.Namespace) -> nn.Module:
    if args.family == "lenet":
        return networks.lenet(args.channels, args.side, 0.5)
    if args.family == "cifar-quick":
        return networks.cifar_quick(torch.zeros(args.channels, args.side, args.side), 0.5)
    blocks = [
        [
            (int(kernel), int(maps))
            for kernel, maps in (conv.split("x") for conv in block.split(","))
        ]
        for block in args.blocks.split("/")
    ]
    if args.family == "classifier":
        return networks.classifier(args.channels, args.side, blocks, 0.5)
    return networks.auto_encoder(args.channels, args.side, blocks[0], transposed=False)


def make_step(args: argparse.Namespace, mode: str) -> Callable[[], None]:
    """The peer is spared fetching a batch, L2 terms and schedules, which the engine's step has."""
    layout = torch.channels_last
    network = build(args)
    for parameter in network.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.to(memory_format=layout)
    images = torch.rand(args.batch, args.channels, args.side, args.side).to(memory_format=layout)
    labels = torch.randint(10, (args.batch,))
    solver = (
        torch.optim.SGD(network.parameters(), 1e-3, 0.9, weight_decay=5e-4, fused=True)
        if args.family in ("lenet", "cifar-quick")
        else torch.optim.Adam(network.parameters(), fused=True)
    )

    def loss() -> Tensor:
        return networks.loss(network(images), images, labels)

    forward = torch.compile(loss) if mode == "compile" else loss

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


def milliseconds(step: Callable[[], None], seconds: float) -> float:
    step()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("family", choices=["lenet", "cifar-quick", "auto-encoder", "classifier"])
    parser.add_argument("--blocks", default="3x32", help="KERNELxMAPS,... with / between blocks")
    parser.add_argument("--side", type=int, default=28)
    parser.add_argument("--channels", type=int, default=1)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1, help="how long to time each mode")
    parser.add_argument("--compile", action="store_true", help="try torch.compile too")
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    keep_freed_memory()
    modes = ["tuned", *(["compile"] if args.compile else [])]
    times = {mode: milliseconds(make_step(args, mode), args.seconds) for mode in modes}
    fastest = min(times, key=times.__getitem__)
    print(torch.__version__, fastest, times[fastest])


if __name__ == "__main__":
    main()
