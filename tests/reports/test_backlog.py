"""Captures that begin while the GPU is behind the host, as those with a schedule do."""

import pytest

import gputrace
from support.traces import cut_finely, draw, open_events, rows

LAUNCH_NS = 5_000
KERNEL_NS = 90_000
LAUNCHES = 100
"""Of a step."""
STEP_NS = LAUNCHES * KERNEL_NS


def loop(depth, steps=3, lost_ops=0, first_step=2, nodes=1):
    """A launch of `nodes` ops waits until fewer than `depth` are in flight. The capture begins at
    `first_step`, and lacks the first `lost_ops` of those that are still to run."""
    ops, calls, regions = [], [], []
    now = 1000
    for step in range(first_step + steps):
        step_start = now
        for _ in range(LAUNCHES):
            room_at = ops[-depth]["end_ns"] if len(ops) >= depth else 0
            returns = max(now, room_at) + LAUNCH_NS
            start = max(returns, ops[-1]["end_ns"] if ops else 0)
            link = {"correlation": len(ops) + 1, "process": 1}
            for at in range(start, start + nodes * KERNEL_NS, KERNEL_NS):
                ops.append({"name": "k", "start_ns": at, "end_ns": at + KERNEL_NS} | link)
            if step >= first_step:
                call = {"name": "cudaLaunchKernel", "start_ns": now, "end_ns": returns}
                calls.append(call | link | {"thread": 1})
            now = returns + 1000
        if step >= first_step:
            region = {"name": f"ProfilerStep#{step}", "start_ns": step_start, "end_ns": now}
            regions.append(region | {"process": 1, "thread": 1})
    ops = [op | {"kind": "kernel", "device": 0, "stream": 7} for op in ops]
    ops = [op for op in ops if op["end_ns"] > regions[0]["start_ns"]][lost_ops:]
    return open_events({"ops": ops, "calls": calls, "regions": regions})


@pytest.mark.parametrize(("depth", "lost_ops"), [(20, 0), (150, 0), (150, 40)])
def test_a_queue_that_was_full_from_the_start_does_not_count_as_a_slow_host(depth, lost_ops):
    trace = loop(depth, lost_ops=lost_ops)
    ((step, predicted),) = rows(
        trace, "what_if", "step_ns", "predicted_step_ns", scale=["kernel:k=0.5"]
    )
    assert step == STEP_NS
    assert predicted == pytest.approx(STEP_NS / 2, rel=0.01)


def test_graphs_fill_the_queue_too():
    trace = loop(depth=41, first_step=0, nodes=4)
    ((step, predicted),) = rows(
        trace, "what_if", "step_ns", "predicted_step_ns", scale=["kernel:k=0.5"]
    )
    assert predicted == pytest.approx(step / 2, rel=0.01)


@pytest.mark.parametrize("is_cut_finely", [False, True])
@pytest.mark.parametrize(("depth", "lost_ops"), [(20, 0), (150, 40)])
def test_a_step_less_its_backlog_takes_what_the_others_do(
    monkeypatch, depth, lost_ops, is_cut_finely
):
    if is_cut_finely:
        cut_finely(monkeypatch, part_rows=16, slice_events=50)
    steps = rows(loop(depth, lost_ops=lost_ops), "steps", "elapsed_ns", "backlog_ns")
    assert [elapsed - backlog for elapsed, backlog in steps] == [STEP_NS] * 3
    assert [backlog > 0 for _, backlog in steps] == [True, False, False]


def test_the_table_of_steps_tells_the_backlog():
    text = " ".join(str(loop(20).aggregate(["steps"])).split())
    assert "of work from before the capture, and takes 9.00 ms itself" in text


@pytest.mark.parametrize(
    ("calls", "stream", "backlog"),
    [
        ("b.c.....", "aaaabbcc", 4),
        ("b.c.....", ".bbaaacc", 0),  # Its launch was lost, since other work ran first.
        ("a.c.....", "bbbbaacc", 0),  # Likewise, by its id.
        ("x.y.....", "aaaabbcc", 0),  # No id links.
    ],
)
def test_only_ops_that_come_first_by_time_and_by_id_are_a_backlog(calls, stream, backlog):
    trace = draw(f"region ProfilerStep 11111111 \n calls 1 {calls} \n stream 1 {stream}")
    assert rows(trace, "steps", "backlog_ns") == [(backlog,)]


def test_a_longer_backlog_is_no_regression():
    before, after = loop(depth=2), loop(depth=22)
    comparison = gputrace.diff(before, after, fail_on="0.1%")
    assert comparison.per_step and not comparison.failed
    assert "from before the captures is left out" in comparison.notes[0].message
    assert gputrace.diff(before, after, fail_on="5%", per_step=False).failed
