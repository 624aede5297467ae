"""Checks and times a CUDA build of swarmtune on the first GPU. It needs no Rust and no network.

    python benches/gpu/run.py target/release/swarmtune figures.json [STAGE...]

The Python needs PyTorch, whose own CUDA libraries also serve the binary. The figures are saved
after each stage, and a stage that fails does not stop the others.
"""

import argparse
import importlib.util
import json
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

import soundness
import speed
from product import Json, Product

CHECKS = {
    "kernels": soundness.kernels,
    "repeats": soundness.repeats,
    "memory": soundness.memory,
    "accuracy": soundness.accuracy,
    "ranking": soundness.ranking,
}
STAGES = [*CHECKS, "speed"]


def use_pytorchs_libraries() -> None:
    """Both sides then call the same cuDNN and cuBLAS, through as many of the GPU's queues."""
    nvidia = importlib.util.find_spec("nvidia")
    roots = nvidia.submodule_search_locations or [] if nvidia else []
    folders = [str(folder) for root in roots for folder in Path(root).glob("*/lib")]
    others = os.environ.get("LD_LIBRARY_PATH")
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(folders + [others] if others else folders)
    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "32"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path)
    parser.add_argument("figures", type=Path)
    parser.add_argument("stages", nargs="*", help=f"any of {', '.join(STAGES)}; by default all")
    args = parser.parse_args()
    if unknown := set(args.stages) - set(STAGES):
        parser.error(f"there is no stage called {unknown.pop()}")

    use_pytorchs_libraries()
    figures: Json = {}

    def note(name: str, measure: Callable[[], Json]) -> None:
        start = time.monotonic()
        try:
            figures[name] = measure()
        except Exception:  # noqa: BLE001 - it is reported, and the other figures still count
            figures[name] = {"failed": traceback.format_exc()}
        print(f"{name}, {time.monotonic() - start:.0f} s: {figures[name]}", flush=True)
        args.figures.write_text(json.dumps(figures, indent=2, ensure_ascii=False))

    with tempfile.TemporaryDirectory() as folder:
        product = Product(args.binary, Path(folder))
        for name in args.stages or STAGES:
            if name in CHECKS:
                note(name, partial(CHECKS[name], product))
            else:
                speed.races(product, note)
    return any("failed" in stage for stage in figures.values())


if __name__ == "__main__":
    sys.exit(main())
