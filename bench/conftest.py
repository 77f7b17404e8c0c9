"""The guard: each stage is judged as a ratio to a fixed workload that is timed just before it."""

import json
import time
import zlib
from pathlib import Path

import numpy as np
import pytest

import gputrace_datagen
from gputrace_kernels.jit import Kernel

RECORDED = Path(__file__).with_name("ratios.json")
TOLERANCE = 1.6
NOISE_SECONDS = 0.002
ROUNDS = 5

_NUMBERS = np.random.default_rng(0).integers(0, 1 << 20, 200_000)


def pytest_addoption(parser):
    parser.addoption("--events", type=int, default=1_000_000, help="the size of the traces")
    parser.addoption("--record", action="store_true", help="accept this run's ratios")
    parser.addoption("--plant", metavar="KERNEL", help="make a kernel three times as slow")


def baseline_seconds():
    """Sorting, compressing and interpreting: a little of each kind of work that we do."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        np.argsort(_NUMBERS, kind="stable")
        zlib.compress(_NUMBERS, 1)
        sum(number & 3 for number in range(300_000))
        times.append(time.perf_counter() - started)
    return min(times)


@pytest.fixture(scope="session")
def events(request):
    return request.config.getoption("--events")


@pytest.fixture(scope="session")
def traces(tmp_path_factory, events):
    folder = tmp_path_factory.mktemp("traces")
    paths = {name: folder / f"trace.{name}" for name in ("sqlite", "json", "json.gz")}
    for path in paths.values():
        gputrace_datagen.generate(path, events=events, gpus=2, streams=3)
    return paths


@pytest.fixture(scope="session")
def ratios(request):
    recorded = json.loads(RECORDED.read_text())
    yield recorded
    if request.config.getoption("--record"):
        RECORDED.write_text(json.dumps(recorded, indent=1, sort_keys=True) + "\n")


@pytest.fixture(autouse=True)
def _planted_slowdown(request, monkeypatch):
    if not (name := request.config.getoption("--plant")):
        return
    call = Kernel.__call__

    def slowed(kernel, *arguments):
        started = time.perf_counter()
        result = call(kernel, *arguments)
        if kernel.__name__ == name:
            time.sleep(2 * (time.perf_counter() - started))
        return result

    monkeypatch.setattr(Kernel, "__call__", slowed)


@pytest.fixture
def guard(request, benchmark, ratios):
    """Benchmark `stage(*setup())`, and fail if it has regressed."""

    def judge(stage, setup=tuple):
        if benchmark.disabled:
            return benchmark(stage, *setup())
        before = baseline_seconds()
        result = benchmark.pedantic(
            stage, setup=lambda: (setup(), {}), rounds=ROUNDS, warmup_rounds=1
        )
        # The slower of the two, so that a machine that slows down midway raises no alarm.
        baseline, seconds = max(before, baseline_seconds()), benchmark.stats["min"]
        name, ratio = request.node.name, seconds / baseline
        if request.config.getoption("--record"):
            ratios[name] = float(f"{ratio:.3g}")
        allowed = ratios[name] * TOLERANCE + NOISE_SECONDS / baseline
        assert ratio <= allowed, f"{name} takes {ratio:.3g} baselines, and took {ratios[name]}"
        return result

    return judge
