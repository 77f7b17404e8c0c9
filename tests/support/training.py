"""PyTorch traces of a data-parallel job, whose ranks are as slow as a test makes them."""

import json
import random
from collections import defaultdict

LAYERS = 8
LAYER_US = 1000
TRANSFER_US = 100
COMPUTE_STREAM = 7
BUCKET_STREAM = 20


class Training:
    """`compute` gives a factor, and `stall` the microseconds that a host spends in `stall_name`
    before a step. Both take a rank and a step.

    Each step ends in an all-reduce, or has `buckets` of them beside its last layers. With `peers`,
    so many neighbours also hold an all-reduce after each layer."""

    def __init__(
        self,
        ranks,
        steps,
        *,
        compute=lambda rank, step: 1,
        stall=lambda rank, step: 0,
        stall_name="load",
        dispatch_us=lambda rank: 10,
        buckets=1,
        peers=1,
        seed=1,
    ):
        self._random = random.Random(seed)
        self._ranks = [_Rank(number) for number in range(ranks)]
        neighbours = [self._ranks[first : first + peers] for first in range(0, ranks, peers)]
        replicas = [self._ranks[first::peers] for first in range(peers)]
        for step in range(steps):
            factors = [compute(rank.number, step) for rank in self._ranks]
            for rank in self._ranks:
                rank.spend(stall_name, stall(rank.number, step))
            for layer in range(LAYERS):
                for rank, factor in zip(self._ranks, factors, strict=True):
                    rank.now += self._noisy(dispatch_us(rank.number))
                    start = rank.launch(COMPUTE_STREAM)
                    rank.run("gemm", COMPUTE_STREAM, start, start + self._noisy(factor * LAYER_US))
                self._reduce(neighbours, "peers", COMPUTE_STREAM)
                if layer >= LAYERS - buckets:
                    self._reduce(replicas, "replicas", BUCKET_STREAM)
            for rank in self._ranks:
                rank.synchronise()

    @property
    def run_ns(self):
        return 1000 * max(max(rank.free.values()) for rank in self._ranks)

    def write(self, folder):
        for rank in self._ranks:
            ranks = {"rank": rank.number, "world_size": len(self._ranks)}
            document = {"distributedInfo": ranks, "traceEvents": rank.events}
            (folder / f"rank{rank.number}.json").write_text(json.dumps(document))
        return folder

    def _noisy(self, time):
        return time * self._random.uniform(0.98, 1.02)

    def _reduce(self, groups, name, stream):
        for number, group in enumerate(groups):
            if len(group) == 1:
                continue
            starts = [rank.launch(stream) for rank in group]
            end = max(starts) + self._noisy(TRANSFER_US)
            arguments = {"Collective name": "allreduce", "Process Group Name": f"{name} {number}"}
            for rank, start in zip(group, starts, strict=True):
                rank.run("ncclDevKernel_AllReduce", stream, start, end, arguments)


class _Rank:
    def __init__(self, number):
        self.number = number
        self.events = []
        self.now = 0
        self.free = defaultdict(int)
        self._calls = 0

    def spend(self, name, length):
        if length:
            self._record("user_annotation", name, self.now, self.now + length, {})
            self.now += length

    def launch(self, stream):
        """Gives the time at which the op can start."""
        self._call("cudaLaunchKernel", self.now + 4)
        return max(self.now, self.free[stream] + 1, self.free[COMPUTE_STREAM] + 1)

    def run(self, name, stream, start, end, arguments=None):
        place = {"correlation": self._calls, "device": 0, "stream": stream}
        self._record("kernel", name, start, end, place | (arguments or {}))
        self.free[stream] = end

    def synchronise(self):
        self._call("cudaDeviceSynchronize", max(self.now, *self.free.values()) + 4)

    def _call(self, name, end):
        self._calls += 1
        self._record("cuda_runtime", name, self.now, end, {"correlation": self._calls})
        self.now = end + 1

    def _record(self, category, name, start, end, arguments):
        """Each rank has a clock of its own."""
        times = {"ts": round(10_000 * (1 + self.number) + start, 3), "dur": round(end - start, 3)}
        event = {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "args": arguments}
        self.events.append(event | times)
