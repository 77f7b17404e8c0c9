"""The finding `small_grid`."""

import random

import pytest

from support.chrome import span
from support.launches import kernel, open_kernels
from support.traces import cut_finely

SECOND = 1_000_000


def findings(trace, **options):
    return {row["rule"]: row for row in trace.report("findings", **options).to_pylist()}


def test_one_block_for_ten_seconds_is_named_in_place_of_the_dominant_kernel(tmp_path):
    kernels = [kernel(f"k{n}", n * 100, 100, blocks=999) for n in range(1, 12)]
    kernels.append(kernel("solve", 1200, 10 * SECOND, blocks=1))
    found = findings(open_kernels(tmp_path, kernels, {"name": "NVIDIA H100 PCIe"}))
    assert list(found) == ["small_grid"]
    assert "`solve` runs 1 block on a GPU of 114 SMs for 10.0 s" in found["small_grid"]["text"]
    kernels[-1] = kernel("solve", 1200, 10 * SECOND, blocks=114)
    assert list(findings(open_kernels(tmp_path, kernels))) == ["dominant_kernels"]


@pytest.mark.parametrize(
    "kernels",
    [
        [kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 1, SECOND, blocks=2)],
        [kernel("at::cuda::(anonymous namespace)::spin_kernel(long)", 1, SECOND, blocks=1)],
        [kernel("brief", 5 * n, 5, blocks=1) for n in range(1, 99)],
        [kernel("side", 1, SECOND, blocks=1, stream=stream) for stream in (7, 8)],
        [kernel("most", 1, SECOND, blocks=55)],
        [kernel("tall", 1, SECOND, blocks=1, grid=[1, 500, 1])],
    ],
)
def test_what_more_blocks_would_not_help_gets_no_remark(tmp_path, kernels):
    assert "small_grid" not in findings(open_kernels(tmp_path, kernels))


def test_on_an_unknown_gpu_only_a_single_block_is_few(tmp_path):
    kernels = [kernel("one", 1, 300, blocks=1), kernel("two", 301, 700, blocks=2)]
    text = findings(open_kernels(tmp_path, kernels, gpu=None))["small_grid"]["text"]
    assert text.startswith("`one` runs 1 block for 300 us (30% of the span)")


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize(("others", "may_poll"), [(150, True), (5, False)])
def test_a_kernel_that_outlasts_many_others_may_only_poll(
    tmp_path, monkeypatch, is_cut, others, may_poll
):
    if is_cut:
        cut_finely(monkeypatch, 16, 32)
    kernels = [kernel("serve", 1, SECOND, blocks=1, stream=9)]
    kernels += [kernel("work", 100 * n, 100, blocks=999) for n in range(1, others + 1)]
    kernels += [kernel("later", SECOND + 100 * n, 100, blocks=999) for n in range(1, 200)]
    text = findings(open_kernels(tmp_path, kernels))["small_grid"]["text"]
    assert ("It stays while 150 others start, so it may only poll" in text) == may_poll
    assert ("A block runs on one SM" in text) != may_poll


def time_alone(events, first, last):
    """Microsecond by microsecond."""
    total = 0
    for device in (0, 1):
        own = [e for e in events if e["cat"] == "kernel" and e["args"]["device"] == device]
        for now in range(first, last):
            running = [event for event in own if event["ts"] <= now < event["ts"] + event["dur"]]
            if len(running) == 1:
                (only,) = running
                if only["dur"] >= 20 and only["args"]["grid"][0] <= 54 and only["name"] != "nccl":
                    total += 1000
    return total


@pytest.mark.parametrize("seed", range(4))
def test_the_time_at_stake_is_time_alone_for_any_slice_size(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    events = [span("gpu_memcpy", "Memcpy DtoD", 0, 1, 900, device=0, stream=99)]
    for stream in range(24):
        name = rng.choice(("a", "a", "b", "b", "nccl"))
        times = (rng.randrange(1, 900), rng.choice((0, 19, 20, 60, 90, 150)))
        blocks = rng.choice((1, 1, 7, 54, 55))
        events.append(kernel(name, *times, blocks=blocks, device=stream % 2, stream=stream))
    window = {"start": 50_000, "end": 950_000}  # From the first event, at 1 us.
    whole = open_kernels(tmp_path, events).aggregate(["findings", "occupancy"], **window).reports
    cut_finely(monkeypatch, part_rows=3, slice_events=1)
    sliced = open_kernels(tmp_path, events)
    assert sliced.report("occupancy", **window).equals(whole["occupancy"])
    stakes = {row["rule"]: row["at_stake_ns"] for row in whole["findings"].to_pylist()}
    assert stakes["small_grid"] == time_alone(events, 51, 951)
    assert findings(sliced, **window)["small_grid"]["at_stake_ns"] == stakes["small_grid"]
