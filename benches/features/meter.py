"""Runs the binary in a folder, and measures what it costs."""

import json
import os
import re
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_kibibytes: int

    def __str__(self) -> str:
        megabytes = self.peak_kibibytes * 1024 / 1e6
        return f"{self.cpu_seconds:.2f} | {self.wall_seconds:.2f} | {megabytes:.0f}"


@dataclass
class Dashboard:
    """That of a running coordinator."""

    process: Path
    address: str
    token: str

    def get(self, path: str) -> Cost:
        def cpu_seconds() -> float:
            ticks = (self.process / "stat").read_text().split()[13:15]
            return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(f"http://{self.address}/{path}", headers=headers)
        before, start = cpu_seconds(), time.perf_counter()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            answer.read()
        wall = time.perf_counter() - start
        peak = (self.process / "status").read_text().split("VmHWM:")[1].split()[0]
        return Cost(cpu_seconds() - before, wall, int(peak))


class Meter:
    """The folder holds the spec `s.toml`, the database and every cache."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "SWARMTUNE_MIRROR": "off"}

    def spec(self, text: str) -> None:
        (self.folder / "s.toml").write_text(f"name = 's'\n{text}")

    def run(self, command: str, *more: str) -> Cost:
        # A child of this process would inherit its peak memory, so GNU time stands between them.
        words = ["time", "-o", "peak", "-f", "%M", str(self.binary), *command.split(), *more]
        with open(self.folder / "out", "w") as out, open(self.folder / "log", "w") as log:
            start = time.perf_counter()
            child = subprocess.Popen(words, cwd=self.folder, env=self.env, stdout=out, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        if status != 0:
            raise RuntimeError(f"`{command}` failed: {(self.folder / 'log').read_text()}")
        return Cost(usage.ru_utime + usage.ru_stime, wall, int((self.folder / "peak").read_text()))

    @contextmanager
    def dashboard(self) -> Iterator[Dashboard]:
        words = [str(self.binary), "coordinator", "--listen=127.0.0.1:0", "--dashboard=127.0.0.1:0"]
        with subprocess.Popen(
            words, cwd=self.folder, env=self.env, stderr=subprocess.PIPE, text=True
        ) as coordinator:
            try:
                found = (re.search("http://(.*?)/", line) for line in coordinator.stderr or [])
                address = next(filter(None, found))[1]
                self.run(f"token --json --dashboard {address}")
                token = json.loads((self.folder / "out").read_text())["token"]
                yield Dashboard(Path(f"/proc/{coordinator.pid}"), address, token)
            finally:
                coordinator.terminate()
