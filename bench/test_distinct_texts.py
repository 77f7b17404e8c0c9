"""PyTorch traces in which no shape or no kernel's name recurs. Python does work for each."""

import itertools

import pytest

import gputrace
from support.chrome import open_json, span

LAUNCH_SHARE = 100


def launch(number, rows, functor):
    start = 100 * number
    inputs = {"Input Dims": [[rows, 512], [512, 64]], "Input type": ["float", "float"]}
    name = f"void at::native::elementwise_kernel<{'Detail<float>, ' * 12}Functor{functor}>(int)"
    return [
        span("cpu_op", "aten::mm", 7, start, 20, **inputs),
        span("cuda_runtime", "cudaLaunchKernel", 7, start + 5, 5, correlation=number),
        span("kernel", name, 0, start + 15, 90, correlation=number, device=0, stream=1),
    ]


def distinct_shapes(number):
    return launch(number, rows=number, functor=1)


def distinct_names(number):
    return launch(number, rows=8, functor=number)


@pytest.mark.parametrize("events_of", [distinct_shapes, distinct_names])
def test_default_reports(guard, events, events_of, tmp_path):
    numbers = itertools.count(1)

    def new_store():
        """With texts of its own, so that no round finds them in a cache."""
        launches = [events_of(next(numbers)) for _ in range(events // LAUNCH_SHARE)]
        with open_json(tmp_path, list(itertools.chain(*launches)), schemaVersion=1) as trace:
            return (trace.stores,)

    def aggregate(stores):
        with gputrace.open(stores, threads=1) as trace:
            return trace.aggregate()

    assert guard(aggregate, new_store).reports["kernels"].num_rows
