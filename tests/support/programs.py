"""The events of a program that makes one call at a time, with a stream on each GPU."""

from collections import defaultdict


class Program:
    def __init__(self):
        self.events = {"ops": [], "calls": [], "operators": []}
        self.now = 1000
        self.done = defaultdict(int)
        """By GPU, when its last kernel ends."""

    def call(self, name, thread=1, length=2000):
        calls = self.events["calls"]
        call = {"name": name, "start_ns": self.now, "end_ns": self.now + length, "thread": thread}
        calls.append(call | {"correlation": len(calls) + 1})
        self.now += length + 100

    def launch(self, kernel_ns, thread=1, gpu=0):
        self.call("cudaLaunchKernel", thread)
        start = max(self.now, self.done[gpu])
        self.done[gpu] = start + kernel_ns
        op = {"name": "k", "start_ns": start, "end_ns": self.done[gpu], "device": gpu, "stream": 1}
        self.events["ops"].append(op | {"correlation": len(self.events["calls"])})

    def synchronise(self, thread=1):
        end = max(self.now, *self.done.values()) + 3000
        self.call("cudaDeviceSynchronize", thread, end - self.now)
