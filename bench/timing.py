"""Timing a whole process."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

GPUTRACE = Path(sys.executable).with_name("gputrace")


@dataclass
class Run:
    seconds: float
    megabytes: float | None = None

    def __str__(self):
        memory = "" if self.megabytes is None else f", {self.megabytes:,.0f} MB"
        return f"{self.seconds:.2f} s{memory}"


def run(*command, search_path=(), **variables):
    environment = os.environ | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    folders = [*map(str, search_path), *filter(None, [environment.get("PYTHONPATH")])]
    environment["PYTHONPATH"] = os.pathsep.join(folders)
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        child = subprocess.Popen(map(str, command), stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode()[-2000:]}")
    return Run(seconds, usage.ru_maxrss * 1024 / 1e6)


def typical(runs):
    """The median time, and the highest peak."""
    runs = list(runs)
    return Run(statistics.median(r.seconds for r in runs), max(r.megabytes for r in runs))


def in_turns(*works, times):
    """The `typical` run of each function. Taking turns evens out the machine's drift."""
    rounds = [[work() for work in works] for _ in range(times)]
    return [typical(runs) for runs in zip(*rounds, strict=True)]
