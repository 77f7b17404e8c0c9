"""The guard: time and memory are judged as ratios to fixed work, measured in the same run."""

import json
import time
from pathlib import Path

import pytest

from gputrace_kernels.__main__ import KERNELS
from gputrace_kernels.jit import Kernel
from inputs import Inputs
from measuring import baseline_memory, cpu_seconds, fixed_work, seconds_of

FOLDER = Path(__file__).parent
RECORDED = FOLDER / "ratios.json"
EVENTS = 1_000_000
TIME_TOLERANCE = 1.6
MEMORY_TOLERANCE = 1.25
NOISE_SECONDS = 0.0001
ROUNDS = 3
RETRY_SECONDS = 5
"""A shared machine can halve the speed of a short kernel for a second or two."""

_collected = set()


def pytest_addoption(parser):
    parser.addoption("--events", type=int, default=EVENTS, help="the size of the inputs")
    parser.addoption("--record", action="store_true", help="accept this run's ratios")
    parser.addoption(
        "--plant", choices=KERNELS, metavar="KERNEL", help="make a kernel three times as slow"
    )


def pytest_itemcollected(item):
    _collected.add(item.name)
    item.add_marker(pytest.mark.benchmark(timer=cpu_seconds))


@pytest.fixture(scope="session")
def events(request):
    return request.config.getoption("--events")


@pytest.fixture(scope="session")
def traces(tmp_path_factory, events):
    return Inputs(tmp_path_factory.mktemp("inputs"), events)


@pytest.fixture(scope="session", autouse=True)
def _stores_go_to_a_temporary_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUTRACE_STORE", str(tmp_path_factory.mktemp("stores")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _kernels_are_compiled():
    """Compiling would count towards the time and memory of whichever stage came first."""
    for kernel in KERNELS.values():
        kernel.load()


@pytest.fixture(scope="session")
def ratios(request):
    config = request.config
    recorded = json.loads(RECORDED.read_text())
    yield recorded
    if not config.getoption("--record"):
        return
    if [Path(argument).resolve() for argument in config.args] == [FOLDER.resolve()]:
        recorded = {name: ratio for name, ratio in recorded.items() if name in _collected}
    RECORDED.write_text(json.dumps(recorded, indent=1, sort_keys=True) + "\n")


@pytest.fixture(autouse=True)
def _planted_slowdown(request, monkeypatch):
    if not (name := request.config.getoption("--plant")):
        return
    call = Kernel.__call__

    def slowed(kernel, *arguments):
        started = cpu_seconds()
        result = call(kernel, *arguments)
        if kernel.__name__ == name:
            end = started + 3 * (cpu_seconds() - started)
            while cpu_seconds() < end:
                pass
        return result

    monkeypatch.setattr(Kernel, "__call__", slowed)


@pytest.fixture
def judge(request, ratios):
    """Record a ratio, or fail if both it and all further measurements exceed the recorded one."""
    name = request.node.name

    def judge(ratio, measure_again, tolerance, noise=0):
        if request.config.getoption("--record"):
            ratios[name] = float(f"{ratio:.3g}")
        if name not in ratios:
            pytest.fail(f"{name} has no ratio yet; run make bench FLAGS=--record")
        allowed = ratios[name] * tolerance + noise
        deadline = time.monotonic() + RETRY_SECONDS
        while ratio > allowed and time.monotonic() < deadline:
            ratio = min(ratio, measure_again())
        assert ratio <= allowed, f"{name} takes {ratio:.3g} baselines, and took {ratios[name]}"

    return judge


@pytest.fixture
def guard(benchmark, judge):
    """Benchmark `stage(*setup())`, and fail if its CPU time has regressed."""

    def guard(stage, setup=tuple, rounds=ROUNDS):
        if benchmark.disabled:
            return benchmark(stage, *setup())
        baselines = []

        def prepare():
            """Baselines alternate with rounds, so that both meet the same speed of the machine."""
            baselines.append(seconds_of(fixed_work))
            return setup()

        def measure_again():
            """Against the best baseline so far, so that a slow one cannot excuse the stage."""
            seconds = min(seconds_of(stage, *prepare()) for _ in range(rounds))
            return seconds / min(baselines)

        result = benchmark.pedantic(stage, setup=lambda: (prepare(), {}), rounds=rounds)
        baseline = min(baselines)
        ratio = benchmark.stats["min"] / baseline
        judge(ratio, measure_again, TIME_TOLERANCE, NOISE_SECONDS / baseline)
        return result

    return guard


@pytest.fixture(scope="session")
def baseline_peak():
    return baseline_memory()


@pytest.fixture
def memory_guard(request, judge, baseline_peak):
    """Fail if the peak that `measure` returns has regressed."""

    def memory_guard(measure):
        ratio = measure() / baseline_peak
        if not request.config.getoption("--benchmark-disable"):
            judge(ratio, lambda: measure() / baseline_peak, MEMORY_TOLERANCE)
        return ratio

    return memory_guard
