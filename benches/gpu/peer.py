"""Trains whole trials in PyTorch on one GPU, in each way that a careful user would set it up.

    echo 8 | python benches/gpu/peer.py WORKLOAD.json MODE

Prints PyTorch's version once it is ready. For each number that it then reads, it trains all
candidates on so many streams, and prints the seconds for one trial. A process serves one mode,
because PyTorch keeps its choice of cuDNN's algorithms.

    eager      PyTorch's defaults, and one trial only
    graphs     channels-last, a fused solver, and the steps captured as a CUDA graph
    tuned      the same, and cuDNN times its algorithms for each shape
    padded     `graphs`, with an auto-encoder's maps rounded up to eights for the tensor cores
    compiled   `tuned`, under torch.compile. One compilation serves all dropout rates.

The clock starts after a short first trial, so it leaves out the start of CUDA, the upload of the
images and compiling. The peer is also spared learning-rate schedules and checks for divergence.
"""

# Where PyTorch is not installed, its classes have no types.
# mypy: allow-subclassing-any

import json
import sys
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

sys.path.insert(0, str(Path(__file__).parents[1] / "step"))
import networks

# How many replays are queued at a time. Two such bursts are in flight on each stream.
BURST = 10
SCORING_BATCH = 1000


@dataclass
class Workload:
    network: str
    side: int
    channels: int
    batch: int
    steps: int
    train: int
    scored: int
    precision: str
    candidates: list[dict[str, Any]]


class RateAsTensor(nn.Module):
    """Dropout that need not be compiled again for another rate."""

    rate: Tensor

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.register_buffer("rate", torch.tensor(rate))

    def forward(self, x: Tensor) -> Tensor:
        return x * (torch.rand_like(x) >= self.rate) / (1 - self.rate) if self.training else x


class Unconverted(nn.Module):
    """Keeps autocast from running a `layer` in f32."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Any:
        with torch.autocast("cuda", enabled=False):
            return self.layer(x)


def batch_loss(network: nn.Module, images: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
    # The images are kept as NHWC, so a batch of them is channels-last with no copy.
    batch = images.index_select(0, rows).permute(0, 3, 1, 2)
    output = network(batch)
    return networks.loss(output, batch, labels if output.dim() == 4 else labels[rows])


class Bench:
    def __init__(self, workload: Workload, mode: str) -> None:
        self.workload, self.mode = workload, mode
        count = max(workload.train, workload.scored)
        self.images = torch.rand(count, workload.side, workload.side, workload.channels).cuda()
        self.labels = torch.randint(10, (count,)).cuda()
        self.loss = torch.compile(batch_loss, dynamic=False) if mode == "compiled" else batch_loss
        self.fitness: list[Tensor] = []
        # They keep their lanes' pools of memory alive for the next trials.
        self.graphs: list[Any] = []

    def build(self, candidate: dict[str, Any]) -> tuple[nn.Module, torch.optim.Optimizer]:
        work, fused = self.workload, self.mode != "eager"
        if work.network == "auto-encoder":
            unit = 8 if self.mode == "padded" else 1
            block = [
                (conv["kernel"], conv["maps"] + -conv["maps"] % unit) for conv in candidate["conv"]
            ]
            network = networks.auto_encoder(work.channels, work.side, block, transposed=False)
            upsample = 2 * len(block) + 1
            network[upsample] = Unconverted(network[upsample])
        elif work.network == "lenet":
            network = networks.lenet(work.channels, work.side, candidate["rate"])
        else:
            mean = torch.full((work.side, work.side, work.channels), 127.5).permute(2, 0, 1)
            network = networks.cifar_quick(mean, candidate["rate"])
            nn.init.normal_(network[1].weight, std=1e-4)
        if self.mode == "compiled":
            network[-2] = RateAsTensor(candidate["rate"])
        network = network.cuda()
        if fused:
            network = network.to(memory_format=torch.channels_last)
        weights = network.parameters()
        if work.network == "auto-encoder":
            adam = torch.optim.Adam(
                weights, weight_decay=1e-3, fused=fused or None, capturable=fused
            )
            return network, adam
        return network, torch.optim.SGD(weights, 1e-3, 0.9, weight_decay=5e-4, fused=fused or None)

    def autocast(self) -> Any:
        wanted = self.workload.precision == "bf16"
        return torch.autocast("cuda", torch.bfloat16, enabled=wanted, cache_enabled=False)

    def trial(self, candidate: dict[str, Any], work: Workload, pool: Any) -> Iterator[None]:
        """Queues one trial on the current stream, and yields wherever another may take a turn."""
        network, solver = self.build(candidate)
        epochs = work.steps * work.batch // work.train + 1
        shuffles = torch.rand(epochs, work.train, device="cuda").argsort()
        order = shuffles.flatten()[: work.steps * work.batch].view(work.steps, work.batch)

        def train(batches: Tensor) -> None:
            for rows in batches:
                solver.zero_grad()
                with self.autocast():
                    loss = self.loss(network, self.images, self.labels, rows)
                loss.backward()
                solver.step()

        if self.mode == "eager":
            train(order)
        else:
            # A graph of several short steps spreads the cost of its launch.
            length = 1 if work.network == "auto-encoder" else 5
            first = 1 + (work.steps - 1) % length
            torch.backends.cudnn.benchmark = self.mode in ("tuned", "compiled")
            train(order[:first])
            current = order[:length].clone()
            self.graphs.append(graph := torch.cuda.CUDAGraph())
            # `torch.cuda.graph` would wait for every other stream first.
            graph.capture_begin(pool, capture_error_mode="thread_local")
            train(current)
            graph.capture_end()
            torch.backends.cudnn.benchmark = False
            for replay, batches in enumerate(order[first:].split(length)):
                current.copy_(batches)
                graph.replay()
                if replay % BURST == 0:
                    yield

        total = torch.zeros((), device="cuda")
        for rows in torch.arange(work.scored, device="cuda").split(SCORING_BATCH):
            with torch.no_grad(), self.autocast():
                total += batch_loss(network.eval(), self.images, self.labels, rows) * len(rows)
        self.fitness.append(total / work.scored)

    def run(self, work: Workload, streams: int) -> float:
        """Trains all candidates, and gives the seconds that it took."""
        waiting = deque(work.candidates)

        def lane() -> Iterator[None]:
            pool = torch.cuda.graph_pool_handle()
            while waiting:
                yield from self.trial(waiting.popleft(), work, pool)

        torch.cuda.synchronize()
        start = time.perf_counter()
        lanes: deque[tuple[Iterator[None], Any, deque[Any]]]
        lanes = deque((lane(), torch.cuda.Stream(), deque()) for _ in range(streams))
        while lanes:
            turns, stream, bursts = current = lanes.popleft()
            if len(bursts) < 2 or bursts[-2].query():
                with torch.cuda.stream(stream):
                    if next(turns, "ended"):
                        continue
                bursts.append(stream.record_event())
            lanes.append(current)
        torch.cuda.synchronize()
        return time.perf_counter() - start


def main() -> None:
    workload = Workload(**json.loads(Path(sys.argv[1]).read_text()))
    mode, first = sys.argv[2], workload.candidates[:1]
    torch.backends.cuda.matmul.allow_tf32 = True
    bench = Bench(workload, mode)
    bench.run(replace(workload, steps=11, candidates=first), 1)
    print(torch.__version__, flush=True)
    work = replace(workload, candidates=first) if mode == "eager" else workload
    for streams in sys.stdin:
        seconds = bench.run(work, int(streams)) / len(work.candidates)
        assert all(fitness.isfinite() for fitness in bench.fitness), "a trial diverged"
        bench.graphs.clear()
        torch.cuda.empty_cache()
        print(seconds, flush=True)


if __name__ == "__main__":
    main()
