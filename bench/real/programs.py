"""PyTorch programs that each run as they are, or after one change. They need a CUDA GPU.

A program takes whether it is `changed` and gives its step. `TARGETS` says the change in the words
of `what_if`.
"""

import time
from collections.abc import Callable

import torch
from torch import nn

Step = Callable[..., object]

WIDTH = 1024
LENGTH = 256
CYCLES_PER_MS = 1_980_000  # an H100's; on another GPU the sleeps only differ in length


def training(batch: int, layers: int = 4, tf32: bool = False) -> Step:
    torch.backends.cuda.matmul.allow_tf32 = tf32
    model = _transformer(layers)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    resident = torch.randn(batch, LENGTH, WIDTH, device="cuda")

    def step(inputs: torch.Tensor = resident) -> torch.Tensor:
        loss = model(inputs).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return step


def inference(batch: int, length: int) -> Step:
    model = _transformer(12).bfloat16()
    inputs = torch.randn(batch, length, WIDTH, device="cuda", dtype=torch.bfloat16)
    return torch.no_grad()(lambda: model(inputs))


def _transformer(layers: int) -> nn.Module:
    layer = nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, dropout=0.0, batch_first=True)
    return nn.TransformerEncoder(layer, layers, enable_nested_tensor=False).cuda()


def work_on_host(ms: float) -> None:
    end = time.perf_counter() + ms / 1000
    while time.perf_counter() < end:
        pass


def sleep_on_gpu(ms: float) -> Step:
    return lambda: torch.cuda._sleep(int(ms * CYCLES_PER_MS))


def side_by_side(main: Step, side: Step) -> Step:
    stream = torch.cuda.Stream()
    joined = torch.zeros(1, device="cuda")

    def step() -> None:
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            side()
        main()
        torch.cuda.current_stream().wait_stream(stream)
        joined.add_(1)

    return step


class Graph:
    def __init__(self, step: Step) -> None:
        self.step = step  # holds the tensors that the graph reads
        step()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            step()

    def __call__(self) -> None:
        self.graph.replay()


def reading_the_loss(train: Step, host_ms: float, reads: bool = True) -> Step:
    def step() -> None:
        work_on_host(host_ms)
        loss = train()
        if reads:
            loss.item()

    return step


def tf32_gpu_bound(changed: bool) -> Step:
    return training(32, tf32=changed)


def tf32_becomes_host_bound(changed: bool) -> Step:
    return reading_the_loss(training(16, tf32=changed), host_ms=12, reads=False)


def tf32_host_bound(changed: bool) -> Step:
    return reading_the_loss(training(4, tf32=changed), host_ms=12, reads=False)


def tf32_reading_the_loss(changed: bool) -> Step:
    return reading_the_loss(training(32, tf32=changed), host_ms=8)


def tf32_full_queue(changed: bool) -> Step:
    return training(24, layers=12, tf32=changed)


def smaller_arrays_full_queue(changed: bool) -> Step:
    values = torch.zeros(2**24 if changed else 2**25, device="cuda")

    def step() -> None:
        for _ in range(800):
            values.add_(1)

    return step


def unread_loss(changed: bool) -> Step:
    return reading_the_loss(training(16), host_ms=12, reads=not changed)


def unread_loss_host_bound(changed: bool) -> Step:
    return reading_the_loss(training(2), host_ms=12, reads=not changed)


def pinned_batches(changed: bool) -> Step:
    train = training(64, layers=1, tf32=True)
    batch = torch.randn(64, LENGTH, WIDTH, pin_memory=changed)
    return lambda: train(batch.cuda())


def smaller_prefetch(changed: bool) -> Step:
    source = torch.empty(2**26 if changed else 2**28, pin_memory=True)
    target = torch.empty_like(source, device="cuda")
    train = training(32, layers=2, tf32=True)
    return side_by_side(train, lambda: target.copy_(source, non_blocking=True))


def less_host_work(changed: bool) -> Step:
    return reading_the_loss(training(16), host_ms=5 if changed else 60, reads=False)


def replayed_as_graph(changed: bool) -> Step:
    step = inference(4, 32)
    return Graph(step) if changed else step


def hidden_stream(changed: bool) -> Step:
    return side_by_side(training(16), sleep_on_gpu(4 if changed else 16))


def longer_stream(changed: bool) -> Step:
    return side_by_side(training(16), sleep_on_gpu(16 if changed else 64))


def longer_branch_of_graph(changed: bool) -> Step:
    return Graph(side_by_side(inference(32, 128), sleep_on_gpu(2 if changed else 8)))


def growing_branch_of_graph(changed: bool) -> Step:
    return Graph(side_by_side(inference(32, 128), sleep_on_gpu(8 if changed else 2)))


def contending_stream(changed: bool) -> Step:
    values = torch.randn(2**27 if changed else 2**29, device="cuda")

    def side() -> None:
        for _ in range(6):
            values.sin_()

    return side_by_side(training(16), side)


TARGETS: dict[Callable[[bool], Step], str] = {
    tf32_gpu_bound: "category:gemm",
    tf32_becomes_host_bound: "category:gemm",
    tf32_host_bound: "category:gemm",
    tf32_reading_the_loss: "category:gemm",
    tf32_full_queue: "category:gemm",
    smaller_arrays_full_queue: "category:elementwise",
    unread_loss: "no synchronisation",
    unread_loss_host_bound: "no synchronisation",
    pinned_batches: "memory",
    smaller_prefetch: "memory",
    less_host_work: "host",
    replayed_as_graph: "host",
    hidden_stream: "kernel:spin_kernel",
    longer_stream: "kernel:spin_kernel",
    longer_branch_of_graph: "kernel:spin_kernel",
    growing_branch_of_graph: "kernel:spin_kernel",
    contending_stream: "kernel:sin_kernel",
}
