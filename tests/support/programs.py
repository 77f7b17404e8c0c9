"""The events of a program that makes one call at a time."""

from collections import defaultdict

import pytest

from support.traces import open_events


class Program:
    def __init__(self):
        self.events = {"ops": [], "calls": [], "operators": []}
        self.now = 1000
        self.done = defaultdict(int)
        """By GPU and stream, when its last op ends."""

    def call(self, name, thread=1, length=2000):
        calls = self.events["calls"]
        call = {"name": name, "start_ns": self.now, "end_ns": self.now + length, "thread": thread}
        calls.append(call | {"correlation": len(calls) + 1})
        self.now += length + 100

    def launch(self, kernel_ns, thread=1, gpu=0, *, stream=1, name="k", after=0):
        """The kernel starts no sooner than `after`. Gives its end."""
        self.call("cudaLaunchKernel", thread)
        return self._add_op({"name": name}, max(self.now, after), kernel_ns, gpu, stream)

    def launch_and_block(self, kernel_ns, clock_error_ns=0):
        """As under CUDA_LAUNCH_BLOCKING=1."""
        start = self.now + 7000 + clock_error_ns
        self.call("cudaLaunchKernel", length=kernel_ns + 11_000)
        self._add_op({"name": "k"}, start, kernel_ns, 0, 1)

    def copy(self, direction, copy_ns, *, stream=1, after=0):
        """The call returns when the copy is done."""
        start = max(self.now + 5000, after, self.done[0, stream])
        self.call("cudaMemcpy", length=start + copy_ns + 3000 - self.now)
        op = {"name": "copy", "kind": "copy", "direction": direction}
        self._add_op(op, start, copy_ns, 0, stream)

    def replay_graph(self, nodes):
        """Each node has a name, a stream, a start within the graph and a length. The graph starts
        when all earlier work is done."""
        self.call("cudaGraphLaunch")
        begin = max(self.now, *self.done.values(), 0) + 2000
        for name, stream, start, length in nodes:
            self._record({"name": name}, begin + start, begin + start + length, 0, stream)

    def synchronise(self, thread=1, gpu=None):
        """With no `gpu`, all of them."""
        ends = [end for (each, _), end in self.done.items() if gpu in (None, each)]
        self._wait("cudaDeviceSynchronize", thread, max(ends, default=0))

    def wait_for_stream(self, stream, thread=1):
        self._wait("cudaStreamSynchronize", thread, self.done[0, stream])

    def _wait(self, name, thread, until):
        self.call(name, thread, max(0, until - self.now) + 3000)

    def _add_op(self, op, earliest, length, gpu, stream):
        start = max(earliest, self.done[gpu, stream])
        return self._record(op, start, start + length, gpu, stream)

    def _record(self, op, start, end, gpu, stream):
        self.done[gpu, stream] = max(end, self.done[gpu, stream])
        op |= {"start_ns": start, "end_ns": end, "device": gpu, "stream": stream}
        self.events["ops"].append(op | {"correlation": len(self.events["calls"])})
        return end


def assert_predicts_a_rerun(run, length, factor, kernel="k"):
    """`run` gives a program's events for a length of that kernel."""
    with open_events(run(length)) as trace:
        (row,) = trace.report("what_if", scale=f"kernel:^{kernel}$={factor}").to_pylist()
    with open_events(run(round(factor * length))) as rerun:
        path = rerun.report("critical_path")
    assert row["predicted_ns"] == pytest.approx(sum(path["total_ns"].to_pylist()), rel=0.01)
