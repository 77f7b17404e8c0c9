"""Records each program before and after its change. It needs PyTorch and a GPU, not gputrace.

python bench/real/record.py FOLDER
"""

import argparse
import json
import time
from pathlib import Path

import torch
from programs import TARGETS, Step
from torch.profiler import ProfilerActivity, profile, schedule

WARM_UP_STEPS = 2
STEPS = 9


def unprofiled_step_ns(step: Step) -> int:
    for _ in range(WARM_UP_STEPS):
        step()
    torch.cuda.synchronize()

    start = time.perf_counter_ns()
    for _ in range(STEPS):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter_ns() - start) // STEPS


def record(step: Step, path: Path, waits: bool = False) -> None:
    """As PyTorch's manual does it, so the capture may begin with the GPU behind the host."""
    torch.cuda.synchronize()
    with profile(
        activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA],
        schedule=schedule(wait=1, warmup=WARM_UP_STEPS, active=STEPS, repeat=1),
        experimental_config=torch.profiler._ExperimentalConfig(enable_cuda_sync_events=waits),
    ) as profiler:
        for _ in range(1 + WARM_UP_STEPS + STEPS):
            step()
            profiler.step()
    profiler.export_chrome_trace(str(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    # These come first, since a process stays slower once it has been profiled.
    cases = {
        program.__name__: {
            "target": target,
            "unprofiled_before_ns": unprofiled_step_ns(program(False)),
            "unprofiled_after_ns": unprofiled_step_ns(program(True)),
        }
        for program, target in TARGETS.items()
    }
    (folder / "cases.json").write_text(json.dumps(cases, indent=1))

    for program in TARGETS:
        record(program(False), folder / f"{program.__name__}.before.json")
        record(program(True), folder / f"{program.__name__}.after.json")
    for program in TARGETS:
        record(program(False), folder / f"{program.__name__}.waits.json", waits=True)


if __name__ == "__main__":
    main()
