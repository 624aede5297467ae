"""Times whole trials in swarmtune and then in PyTorch, on random pixels."""

import json
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy
from product import Json, Product

PEER = Path(__file__).with_name("peer.py")


@dataclass
class Case:
    network: str
    side: int
    channels: int
    batch: int
    steps: int
    train: int
    scored: int
    precision: str
    trials: int
    modes: dict[str, list[int]]
    """Each of the peer's modes, with the numbers of streams to try it on."""

    def __str__(self) -> str:
        return f"{self.network}, {self.side}×{self.side}×{self.channels}, {self.precision}"

    def spec(self, folder: Path) -> str:
        validation = 0 if self.network == "auto-encoder" else self.scored
        count = self.train + validation + 10
        images = folder / f"{self}-{count}.npz"
        if not images.exists():
            shape = (count, self.side, self.side, self.channels)
            pixels = numpy.random.default_rng(0).integers(256, size=shape, dtype=numpy.uint8)
            numpy.savez(images, images=pixels, labels=numpy.arange(count) % 10)
        if self.network == "auto-encoder":
            objective = f"[fcae]\nepochs = {round(self.steps * self.batch / self.train)}"
        else:
            objective = f"""[dropout]
                network = "{self.network}"
                steps = {self.steps}
                learning_rate = 0.001
                rate = {{ min = 0, max = 0.9, step = 1e-6 }}"""
        return f"""
            name = "speed"
            seed = 1
            data = {{ path = {json.dumps(str(images))}, test = 10, validation = {validation} }}
            search = {{ algorithm = "random", population = {self.trials}, generations = 1 }}
            final.repeats = 0
            {objective}
            batch = {self.batch}
            precision = "{self.precision}"
        """

    def flops(self, candidate: Json) -> float:
        """Of one trial, with no padding counted. A backward pass is taken as two forward ones."""
        side, maps = self.side, self.channels
        products = 0
        if self.network == "auto-encoder":
            for conv in candidate["conv"]:
                products += 2 * side**2 * conv["kernel"] ** 2 * maps * conv["maps"]
                maps = conv["maps"]
        else:
            is_lenet = self.network == "lenet"
            kernel = 3 if side < 28 else 5
            for count in (20, 50) if is_lenet else (32, 32, 64):
                side -= (kernel - 1) * is_lenet
                products += side**2 * kernel**2 * maps * count
                side, maps = (side + 1) // 2, count
            products += (side**2 * maps + 10) * (500 if is_lenet else 64)
        return 2.0 * products * (3 * self.steps * self.batch + self.scored)


SMALL = {"eager": [1], "tuned": [16], "compiled": [16]}
LARGE = {"graphs": [4], "padded": [4]}
# Those of `examples/fcae/cifar-10.toml`.
EVALUATIONS = 50 * 50
# The sizes are those of the papers' experiments on USPS, MNIST and CIFAR-10.
CASES = [
    Case("lenet", 16, 1, 32, 10_000, 2_406, 4_885, "f32", 16, SMALL),
    Case("lenet", 28, 1, 64, 10_000, 20_000, 40_000, "f32", 16, SMALL),
    Case("cifar-quick", 32, 3, 100, 4_000, 20_000, 30_000, "f32", 8, SMALL),
    Case("auto-encoder", 32, 3, 128, 1_954, 50_000, 50_000, "bf16", 20, LARGE),
    # One epoch in place of five keeps the whole run short.
    Case("auto-encoder", 32, 3, 128, 391, 50_000, 50_000, "f32", 20, LARGE),
]


class Race:
    """One case. Making it starts the peer's processes, which get ready and then wait."""

    def __init__(self, product: Product, case: Case) -> None:
        self.product, self.case = product, case
        self.spec = product.spec(case.spec(product.folder))
        # Random search draws the same candidates however briefly it trains them.
        brief = replace(case, steps=1, train=case.batch, scored=10)
        drawn = product.search(product.spec(brief.spec(product.folder)))
        self.candidates = [trial["params"] for trial in drawn.trials]
        shared = {key: value for key, value in vars(case).items() if key not in ("trials", "modes")}
        workload = self.spec.with_name("workload.json")
        workload.write_text(json.dumps(shared | {"candidates": self.candidates}))
        self.peers = {mode: Peer(workload, mode) for mode in case.modes}

    def run(self, peak: Json) -> Json:
        case, ours = self.case, self.product.search(self.spec)
        assert [trial["params"] for trial in ours.trials] == self.candidates
        assert ours.status["evaluations"]["trained"] == case.trials, ours.status
        theirs: dict[str, float] = {}
        for mode, peer in self.peers.items():
            theirs |= {f"{mode}:{count}": 3600 / peer.time(count) for count in case.modes[mode]}
            peer.process.communicate()
        per_hour = 3600 * case.trials / ours.seconds
        tflops = sum(map(case.flops, self.candidates)) / ours.seconds / 1e12
        found = {
            "trials_per_hour": per_hour,
            "pytorch_trials_per_hour": theirs,
            "ratio": per_hour / max(theirs.values()),
            "tflops": tflops,
            "share_of_peak": tflops / peak[case.precision],
        }
        if "eager:1" in theirs:
            found["ratio_to_eager"] = per_hour / theirs["eager:1"]
        if case.precision == "bf16":
            found["projected_hours_of_search"] = EVALUATIONS / per_hour
        return found


class Peer:
    def __init__(self, workload: Path, mode: str) -> None:
        command = [sys.executable, str(PEER), str(workload), mode]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)

    def read(self) -> str:
        """Gives nothing if it has ended."""
        assert self.process.stdout
        return str(self.process.stdout.readline().strip())

    def time(self, streams: int) -> float:
        print(streams, file=self.process.stdin, flush=True)
        return float(self.read())


def races(product: Product, note: Callable[[str, Callable[[], Json]], None]) -> None:
    """Nothing is timed until all the peer's processes are ready, so each side has the GPU alone."""
    with ThreadPoolExecutor(len(CASES)) as pool:
        all_races = list(pool.map(lambda case: Race(product, case), CASES))
    versions = {peer.read() for race in all_races for peer in race.peers.values()}
    peak = json.loads(subprocess.check_output([sys.executable, PEER.with_name("peak.py")]))
    note("peer", lambda: {"pytorch": max(versions), "peak_tflops": peak})
    for race in all_races:
        note(str(race.case), partial(race.run, peak))
