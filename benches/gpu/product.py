"""Runs searches through the swarmtune binary, in a scratch folder."""

import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# The seconds after which a command is taken to hang.
PATIENCE = 240


@dataclass
class Search:
    """A finished search."""

    status: Json
    trials: list[Json]
    log: list[Json]
    seconds: float
    """From the start of its first trial to the end of its last, by the worker's log."""

    def evaluations(self) -> list[tuple[Json, float]]:
        return [(trial["params"], trial["fitness"]) for trial in self.trials]


class Product:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder, self.numbers = binary.resolve(), folder, count()
        os.environ["SWARMTUNE_LOG"] = "info"

    def spec(self, text: str) -> Path:
        """Saves a spec in a folder of its own, so that it reuses no other search's trials."""
        spec = self.folder / str(next(self.numbers)) / "spec.toml"
        spec.parent.mkdir()
        spec.write_text(text)
        return spec

    def call(self, folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [self.binary, *arguments],
            cwd=folder,
            capture_output=True,
            text=True,
            check=False,
            timeout=PATIENCE,
        )
        if done.returncode:
            raise RuntimeError(
                f"`{' '.join(arguments)}` failed:\n{done.stdout}{done.stderr[-4000:]}"
            )
        return done

    def arguments(self, spec: Path, device: str, options: tuple[str, ...]) -> list[str]:
        cache = ["--cache-dir", str(self.folder / "cache")]
        return ["run", spec.name, "--json", "--no-dashboard", "--device", device, *cache, *options]

    def start(self, spec: Path, *options: str) -> subprocess.Popen[str]:
        """Starts a search on the GPU, in a process group of its own. Its log is on `stderr`."""
        return subprocess.Popen(
            [self.binary, *self.arguments(spec, "cuda:0", options)],
            cwd=spec.parent,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def search(self, spec: Path, *options: str, device: str = "cuda:0") -> Search:
        done = self.call(spec.parent, *self.arguments(spec, device, options))
        log = [json.loads(line) for line in done.stderr.splitlines() if line.startswith("{")]
        # A crash or the portable kernels would make every figure meaningless.
        warnings = [line for line in log if line["level"] != "INFO"]
        if warnings:
            raise RuntimeError(f"the search warned: {warnings}")
        times = [datetime.fromisoformat(line["timestamp"]) for line in log if is_of_trial(line)]
        status = json.loads(done.stdout.splitlines()[-1])
        trials = self.call(spec.parent, "trials", status["name"]).stdout.splitlines()
        return Search(
            status, list(map(json.loads, trials)), log, (times[-1] - times[0]).total_seconds()
        )


def logged(process: subprocess.Popen[str], message: str) -> Iterator[None]:
    """Yields whenever a search that was started logs `message`."""
    assert process.stderr
    for line in process.stderr:
        entry = json.loads(line) if line.startswith("{") else {}
        if entry.get("level") != "INFO":
            raise RuntimeError(f"the search warned: {line}")
        if entry["message"] == message:
            yield


def is_of_trial(line: Json) -> bool:
    return "trial" in line
