"""Checks that searches on the GPU repeat, survive a kill, leak nothing and learn as on the CPU."""

import json
import os
import signal
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy
from product import Json, Product, Search, logged

QUICKSTART = (Path(__file__).parents[2] / "examples/quickstart.toml").read_text()
LONG_TRIALS = """
    name = "long"
    data.name = "mnist-sample"
    dropout = { steps = 20000, precision = "bf16" }
    search = { population = 2, generations = 1 }
    final.repeats = 0
"""
SEEDS = 8


def kernels(product: Product) -> Json:
    findings = json.loads(
        product.call(product.folder, "doctor", "--device=cuda:0", "--json").stdout
    )
    return {finding["check"]: finding["detail"] for finding in findings[:2]}


def repeats(product: Product) -> Json:
    """The quickstart with many slots, with one, and killed on its way."""
    many = product.search(product.spec(QUICKSTART))
    one = product.search(product.spec(QUICKSTART), "--slots=1")
    resumed = kill_and_resume(product, QUICKSTART, "trained", 8, 0)
    for other in (one, resumed):
        assert other.evaluations() == many.evaluations()
        assert other.status["runs"] == many.status["runs"]

    unbroken = product.search(product.spec(LONG_TRIALS))
    resumed = kill_and_resume(product, LONG_TRIALS, "training", 2, 1)
    assert any(line["message"] == "training from a checkpoint" for line in resumed.log)
    assert resumed.evaluations() == unbroken.evaluations()
    accuracy = many.status["runs"][0]["test"]["accuracy"]
    return {"seconds": many.seconds, "with_one_slot": one.seconds, "accuracy": accuracy}


def kill_and_resume(product: Product, text: str, message: str, times: int, delay: float) -> Search:
    """Kills a search `delay` seconds after it has logged `message` so many `times`."""
    spec, often = product.spec(text), "--checkpoint-every=100ms"
    with product.start(spec, often) as process:
        assert len(list(islice(logged(process, message), times))) == times
        time.sleep(delay)
        os.killpg(process.pid, signal.SIGKILL)
    return product.search(spec, often)


def memory(product: Product) -> Json:
    """The most that is in use in each quarter of 1,000 short trials of different shapes."""
    spec = product.spec("""
        name = "shapes"
        data = { name = "mnist-sample", train = 640 }
        fcae = { epochs = 1, batch = 64, precision = "bf16" }
        search = { algorithm = "random", population = 50, generations = 30 }
        final.repeats = 0
    """)
    with product.start(spec) as process:
        ended = islice(logged(process, "trained"), 24, 1000, 25)
        samples = numpy.array([used_mebibytes(process.pid) for _ in ended])
        os.killpg(process.pid, signal.SIGKILL)
    quarters = samples.reshape(4, 10, 2).max(axis=1).T
    # The libraries load their kernels in the first quarter.
    assert (quarters[:, 3] <= 1.1 * quarters[:, :2].max(axis=1)).all(), quarters
    return {"gpu_mib": quarters[0].tolist(), "host_mib": quarters[1].tolist()}


def used_mebibytes(worker: int) -> tuple[int, int]:
    """On the GPU, and by the worker's executor on the host."""
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    resident = subprocess.check_output(["ps", "-o", "rss=", "--ppid", str(worker)])
    return int(subprocess.check_output(query)), int(resident) >> 10


def accuracy(product: Product) -> Json:
    """The mean and deviation of test accuracy over seeds, for each family of networks."""
    families = {
        "lenet": "dropout = { rate = 0.5, steps = 2000 }\nfinal.baselines = []",
        "classifier": """
            fcae.architecture = [{ conv = [{ kernel = 3, maps = 32, l2 = 0.001 },
                { kernel = 4, maps = 27, l2 = 0.001 }], pool = [{ size = 2 }] }]
            final = { epochs = 5, repeats = 1 }""",
    }

    def measure(family: str, device: str, precision: str) -> list[float]:
        text = f'name = "accuracy"\nruns = {SEEDS}\ndata.name = "mnist-sample"\n{families[family]}'
        table = "dropout" if family == "lenet" else "fcae"
        options = [f"--set={table}.precision={precision}"]
        options += ["--set=search.population=1", "--set=search.generations=1"] * (family == "lenet")
        runs = product.search(product.spec(text), *options, device=device).status["runs"]
        found = [100 * run["test"]["accuracy"] for run in runs]
        return [statistics.mean(found), statistics.stdev(found)]

    ways = [("cpu", "f32"), ("cuda:0", "f32"), ("cuda:0", "bf16")]
    with ThreadPoolExecutor(2 * len(ways)) as pool:
        jobs = {(name, *way): pool.submit(measure, name, *way) for name in families for way in ways}
    found = {key: job.result() for key, job in jobs.items()}
    for (family, _, _), (mean, deviation) in found.items():
        on_cpu, its_deviation = found[family, "cpu", "f32"]
        assert abs(mean - on_cpu) <= 2 * max(deviation, its_deviation), found
    return {" ".join(key): value for key, value in found.items()}


def ranking(product: Product) -> Json:
    """Spearman's correlation of 40 candidates' fitness with that in f32."""
    text = """
        name = "ranking"
        data.name = "mnist-sample"
        search = { algorithm = "random", population = 40, generations = 1 }
        final.repeats = 0
        [fcae]
    """

    def search(line: str, *options: str) -> list[float]:
        trials = product.search(product.spec(text + line), *options).trials
        return [trial["fitness"] for trial in trials]

    # A rate that differs in its fifth digit shows how far any small change moves the ranks.
    lines = {"f32": "", "bf16": 'precision = "bf16"', "nudged": "learning_rate = 0.0010001"}
    fitness = {name: numpy.array(search(line)) for name, line in lines.items()}
    assert search(lines["bf16"], "--slots=1") == fitness["bf16"].tolist()
    ranks = {name: values.argsort().argsort() for name, values in fitness.items()}
    return {
        name: {
            "spearman": numpy.corrcoef(ranks["f32"], ranks[name])[0, 1],
            "median_fitness_ratio": numpy.median(fitness[name] / fitness["f32"]),
        }
        for name in ("bf16", "nudged")
    }
