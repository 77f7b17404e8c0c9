"""The outline of memory over time, against every event and against `allocations`."""

from itertools import accumulate
from random import Random

import pytest

from gputrace.model.results import tables_of
from gputrace.store import parts
from gputrace.timeline import memory_levels
from gputrace.trace import page_results
from support.chrome import open_json, span

US = 1000


@pytest.mark.parametrize("window", [{}, {"start": 100 * US + 1, "end": 200 * US}])
@pytest.mark.parametrize("has_totals", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_the_outline_holds_true_levels_and_the_peak(
    seed, has_totals, window, tmp_path, monkeypatch
):
    monkeypatch.setattr(parts, "PART_ROWS", 16)
    monkeypatch.setattr(memory_levels, "OUTLINE_BINS", 5)
    random = Random(seed)
    times = sorted(random.sample(range(2, 300), 100))
    changes = [random.randint(-50, 55) for _ in times]
    opening, *levels = accumulate(changes, initial=5000 if has_totals else 0)
    events = [span("cpu_op", "aten::whole", 7, 1, 300)]
    for time, change, level in zip(times, changes, levels, strict=True):
        args = {"Device Type": 1, "Device Id": 0, "Bytes": change}
        if has_totals:
            args |= {"Total Allocated": level, "Total Reserved": 9000}
        events.append({"ph": "i", "name": "[memory]", "pid": 7, "tid": 1, "ts": time, "args": args})
    results = page_results(open_json(tmp_path, events), ["allocations"], **window)
    reports = tables_of(results.sections)
    first, *outline = reports["memory_levels"].to_pylist()
    set_at = {(time - 1) * US: level for time, level in zip(times, levels, strict=True)}
    earlier = [level for time, level in set_at.items() if time < window.get("start", 0)]
    assert first["allocated_bytes"] == [opening, *earlier][-1]
    assert 5 <= len(outline) <= 10
    assert all(row["allocated_bytes"] == set_at[row["at_ns"]] for row in outline)
    assert outline[-1]["at_ns"] == max(time for time in set_at if time < window.get("end", 10**9))
    (peak,) = reports["allocations"].to_pylist()
    assert max(row["allocated_bytes"] for row in [first, *outline]) == peak["peak_allocated_bytes"]
    assert first["relative"] == (not has_totals)
