from collections import Counter, defaultdict
from random import Random

import pytest

from diff.captures import PARTS, event, random_events, trace_of
from gputrace.reports.devices import activity


def part_at(time, ops, calls):
    """What one device does in one nanosecond, straight from the definitions."""
    running = {op["name"] for op in ops if op["start_ns"] <= time < op["end_ns"]}
    for name, part in zip(("gemm", "ncclSum", "copy"), PARTS, strict=False):
        if name in running:
            return part
    start = min(op["start_ns"] for op in ops if op["start_ns"] > time)
    next_ids = {op["correlation"] for op in ops if op["start_ns"] == start}
    launches = [call for call in calls if call["correlation"] in next_ids]
    if not launches:
        return "idle_unknown_ns"
    call = min(launches, key=lambda call: call["start_ns"])
    cause = "host" if time < call["start_ns"] else "launch" if time < call["end_ns"] else "queued"
    return f"idle_{cause}_ns"


def sums(table, *keys):
    totals = defaultdict(Counter)
    for row in table.to_pylist():
        for name in ("span_ns", *PARTS):
            totals[tuple(row[key] for key in keys)][name] += row[name]
    return {key: +parts for key, parts in totals.items() if +parts}


@pytest.mark.parametrize("seed", range(12))
def test_bins_match_a_count_of_every_nanosecond(seed, monkeypatch):
    monkeypatch.setattr(activity, "BINS_PER_DEVICE", 20)
    ops, calls = random_events(Random(seed))
    trace = trace_of(ops=ops, calls=calls)
    table, zero = trace.report("activity"), trace.sql("select zero_ns from sources")[0][0].as_py()
    expected = defaultdict(Counter)
    for device, width in {(row["device"], row["width_ns"]) for row in table.to_pylist()}:
        own = [op for op in ops if op["device"] == device and op["end_ns"] > op["start_ns"]]
        for time in range(min(op["start_ns"] for op in own), max(op["end_ns"] for op in own)):
            at = (time - zero) // width * width
            expected[device, at].update(["span_ns", part_at(time, own, calls)])
    assert expected and sums(table, "device", "at_ns") == expected


@pytest.mark.parametrize("window", [{}, {"start": 70_001, "end": 200_003}, {"within": "part"}])
@pytest.mark.parametrize("seed", range(3))
def test_bins_add_up_to_devices(seed, window):
    ops, calls = random_events(Random(seed), length=300_000)
    regions = [event("part", start, start + 33_333, thread=2) for start in (50_001, 170_001)]
    results = trace_of(ops=ops, calls=calls, regions=regions).aggregate(
        ["devices", "activity"], **window
    )
    devices, bins = (sums(table, "device") for table in results.reports.values())
    assert devices and bins == devices


def test_many_devices_get_wider_bins_that_still_add_up():
    ops = [event("k", at, at + 1001, device=device) for device in range(70) for at in (5, 3000)]
    results = trace_of(ops=ops).aggregate(["devices", "activity"])
    devices, bins = results.reports.values()
    assert len(bins) <= activity.BINS_IN_ALL + 70
    assert sums(bins, "device") == sums(devices, "device")


def test_a_window_with_nothing_in_it_has_no_bins():
    trace = trace_of(ops=[event("k", 5, 9), event("instant", 7, 7, device=1)])
    assert len(trace.report("activity", start="1s")) == 0
