"""A regression check under pytest. Put your own profiling run in place of `profile`."""

import gputrace
import gputrace_datagen


def profile(path, seed):
    gputrace_datagen.generate(path, events=5000, seed=seed, scenario="healthy")
    with gputrace.open(path, store=path.parent) as trace:
        (device,) = trace.report("devices").to_pylist()
    return device


def test_the_job_is_no_slower_and_keeps_the_gpu_busy(tmp_path):
    baseline = profile(tmp_path / "baseline.sqlite", seed=1)
    candidate = profile(tmp_path / "candidate.sqlite", seed=2)
    assert candidate["span_ns"] <= 1.05 * baseline["span_ns"]
    assert candidate["busy_pct_of_span"] >= 95
