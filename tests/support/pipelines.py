"""PyTorch traces of a pipeline, whose stages pass micro-batches on by sends and receives."""

import json
import random

STAGES = 4
MICRO_BATCHES = 4
STEPS = 5
COMPUTE_US = 2000
TRANSFER_US = 100
PAUSE_US = 2


class Pipeline:
    """All forward passes of a step come before its backward passes."""

    def __init__(self, *, slow_stage=None, compute=1, transfer=1, has_kinds=True):
        self._random = random.Random(1)
        self._has_kinds = has_kinds
        self._transfer_us = transfer * TRANSFER_US
        self._free = [0] * STAGES
        self._events = [[] for _ in range(STAGES)]
        forward = list(range(STAGES))
        for stages in ([forward] * MICRO_BATCHES + [forward[::-1]] * MICRO_BATCHES) * STEPS:
            for stage, following in zip(stages, [*stages[1:], None], strict=True):
                factor = compute * (1.5 if stage == slow_stage else 1)
                self._compute(stage, factor * COMPUTE_US * self._random.uniform(0.95, 1.05))
                if following is not None:
                    self._pass_on(stage, following)

    @property
    def run_ns(self):
        return 1000 * max(self._free)

    def write(self, folder):
        for rank, events in enumerate(self._events):
            ranks = {"rank": rank, "world_size": STAGES}
            document = {"distributedInfo": ranks, "traceEvents": events}
            (folder / f"rank{rank}.json").write_text(json.dumps(document))
        return folder

    def _compute(self, stage, length):
        self._add(stage, "gemm", self._free[stage] + length, {})

    def _pass_on(self, sender, receiver):
        end = max(self._free[sender], self._free[receiver]) + self._transfer_us
        for stage, kind in ((sender, "send"), (receiver, "recv")):
            arguments = {"Collective name": kind, "Process Group Name": "1", "Group size": STAGES}
            self._add(stage, "ncclDevKernel_SendRecv", end, arguments if self._has_kinds else {})

    def _add(self, stage, name, end, arguments):
        """The host launches far ahead, and each rank has a clock of its own."""
        events = self._events[stage]
        zero = 10_000 * (1 + stage)
        shared = {"ph": "X", "pid": 1, "tid": 1, "args": {"correlation": len(events) + 1}}
        call = {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": zero + len(events) - 5}
        start = self._free[stage]
        kernel = {"cat": "kernel", "name": name, "ts": zero + start, "dur": end - start}
        kernel["args"] = shared["args"] | {"device": 0, "stream": 7} | arguments
        events += [shared | call | {"dur": 1}, shared | kernel]
        self._free[stage] = end + PAUSE_US
