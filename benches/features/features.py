"""Times each feature through the binary, on a usual input and on one ten times its size.

    cargo build --release && python3 benches/features/features.py [GROUP ...]

It prints the table in `docs/performance.md`. It needs Linux, GNU time, NumPy and Pillow.
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import inputs
from meter import Cost, Meter

# A feature, the size of its input, and what it cost.
Row = tuple[str, str, Cost]
Group = Callable[[Meter, int], Iterator[Row]]


def reading(meter: Meter, scale: int) -> Iterator[Row]:
    def check(path: str) -> Cost:
        meter.spec(f"data.path = '{path}'\n[fcae]")
        return meter.run("check s.toml --no-estimate")

    pixels = inputs.images(6000 * scale, 28, 28)
    for name, path, write in [
        ("`.npz` of bytes", "bytes.npz", inputs.write_npz),
        ("`.npy` of `float32`", "images.npy", inputs.write_npy),
        ("IDX with gzip", "images-idx3-ubyte.gz", inputs.write_idx),
        ("CSV of pixels", "pixels.csv", inputs.write_csv),
    ]:
        write(meter.folder / path, pixels)
        yield f"`check`: {name}", f"{len(pixels):,} of 28×28", check(path)

    count = 2000 * scale
    inputs.write_files(meter.folder / "grey", "png", pixels[:count])
    yield "`check`: CSV of PNG files", f"{count:,} of 28×28", check("list.csv")
    count = 10 * scale
    inputs.write_files(meter.folder / "large", "jpg", inputs.images(count, 1500, 2000, 3))
    yield "`check`: JPEG photographs", f"{count} of 1500×2000", check("large")
    count = 1000 * scale
    inputs.write_stl(meter.folder / ".cache/swarmtune/data/stl-10", inputs.images(count, 96, 96, 3))
    meter.spec("data = { name = 'stl-10', train = 100, validation = 100 }\n[dropout]")
    yield "`check`: STL-10's files", f"{count:,} of 96×96", meter.run("check s.toml --no-estimate")


def pictures(meter: Meter, scale: int) -> Iterator[Row]:
    count = 2000 * scale
    size = f"{count:,} of 96×96"
    inputs.write_files(meter.folder / "jpeg", "jpg", inputs.images(count, 96, 96, 3))
    meter.spec(
        "data = { path = 'jpeg', train = 32, validation = 32, test = 32 }\n"
        "fcae = { conv_layers = 1, kernel = 3, maps = 8, pool_size = 4, epochs = 1 }\n"
        "search = { population = 1, generations = 1 }\nfinal = { epochs = 1, repeats = 1 }"
    )
    yield "`check`: JPEG files", size, meter.run("check s.toml --no-estimate")
    yield "The same again", size, meter.run("check s.toml --no-estimate")
    yield "With the estimate of time", size, meter.run("check s.toml")
    yield "`submit`", size, meter.run("submit s.toml")
    yield "`run`: sending them to its worker", size, meter.run("run s.toml")
    meter.run("export s --out model")
    yield "`predict`", size, meter.run("predict model jpeg")


def training(meter: Meter, scale: int) -> Iterator[Row]:
    def train(objective: str, params: object, data: str, *shape: int) -> tuple[str, Cost]:
        inputs.write_npz(meter.folder / "s.npz", inputs.images(shape[0] + 10, *shape[1:]))
        meter.spec(f"{objective}\n[data]\npath = 's.npz'\nsize = {shape[1]}\ntest = 10\n{data}")
        cost = meter.run("train s.toml --threads 1 --params", json.dumps(params))
        return "{:,} of {}×{}".format(*shape), cost

    def block(**layer: object) -> object:
        conv = {"kernel": 3, "maps": 32, "l2": 0.001, **layer}
        return {"conv": [conv, conv], "pool": [{"size": 2}]}

    count, fcae = 1000 * scale, "[fcae]\nepochs = 1\nbatch = 64"
    for name, keys, params in [
        ("`train`: an epoch of 3×32, 3×32", "", block()),
        ("With filters 5 wide and 2 high", "", block(kernel={"width": 5, "height": 2})),
        ("With a stride of 2", "", block(stride=2)),
        ("As two stacked blocks", "blocks = 2", [block(), block()]),
    ]:
        yield name, *train(f"{fcae}\n{keys}", params, "", count, 28, 28)
    yield "On colour images", *train(fcae, block(), "", count // 10, 96, 96, 3)
    count, lenet = 6000 * scale, "dropout.steps = 1"
    data = f"validation = {count - 100}"
    yield "A validation pass of `lenet`", *train(lenet, {"rate": 0.5}, data, count, 28, 28)

    inputs.write_npz(meter.folder / "s.npz", inputs.images(100, 28, 28))
    meter.spec(
        f"data.path = 's.npz'\nfcae = {{ conv_layers = 1, maps = {20 * scale}, epochs = 1 }}\n"
        "search = { population = 1, generations = 1 }\nfinal = { epochs = 1, repeats = 1 }"
    )
    meter.run("run s.toml")
    cost = meter.run("export s --out model")
    weights = (meter.folder / "model/classifier.safetensors").stat().st_size
    yield "`export`", f"{weights / 1e6:.0f} MB of weights", cost


def programs(meter: Meter, scale: int) -> Iterator[Row]:
    count = 200 * scale
    meter.spec(
        "program = { command = ['echo', '1'], params.x = [0.0, 1.0] }\n"
        f"search = {{ algorithm = 'random', population = 50, generations = {count // 50} }}"
    )
    yield "`run`: a `[program]` of `echo`", f"{count:,} trials", meter.run("run s.toml --slots 2")


def searches(meter: Meter, scale: int) -> Iterator[Row]:
    size = f"{10_000 * scale:,} evaluations"
    meter.spec(
        "runs = 10\nfunction.name = 'rastrigin'\n"
        f"search = {{ population = 50, generations = {20 * scale} }}"
    )
    yield "`run`: a `[function]`", size, meter.run("run s.toml --slots 2")
    yield "Start-up: `run` once that has finished", size, meter.run("run s.toml")
    meter.run("run s.toml --set name=t --set search.generations=1")
    yield "`status`", size, meter.run("status s")
    yield "`trials`", size, meter.run("trials s")
    yield "`compare`", size, meter.run("compare s t")
    yield "`report`", size, meter.run("report s t --out report.html")
    with meter.dashboard() as dashboard:
        for view, query in [
            ("the plots", "views?"),
            ("a page of trials", "trials?order=fitness&"),
            ("trials filtered by text", "trials?order=seconds&text=0.99&"),
            ("the timeline", "timeline?"),
        ]:
            yield f"The dashboard: {view}", size, dashboard.get(f"api/{query}search=s")


GROUPS: list[Group] = [reading, pictures, training, programs, searches]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=", ".join(group.__name__ for group in GROUPS))
    parser.add_argument("--binary", type=Path, default="target/release/swarmtune")
    arguments = parser.parse_args()

    def measure(group: Group, scale: int) -> list[Row]:
        with tempfile.TemporaryDirectory() as folder:
            return list(group(Meter(arguments.binary.resolve(), Path(folder)), scale))

    print("| Feature | Input | CPU, s | Wall, s | MB | ×10: CPU, s | Wall, s | MB |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for group in GROUPS:
        if not arguments.groups or group.__name__ in arguments.groups:
            for usual, large in zip(measure(group, 1), measure(group, 10), strict=True):
                print("| {} | {} | {} |".format(*usual), large[2], "|", flush=True)


if __name__ == "__main__":
    main()
