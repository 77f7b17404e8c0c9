"""The region that the launching thread was in while the GPU waited for it."""

from collections.abc import Iterator

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.groupings import Keys
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.spec import Row, Sweep
from gputrace.timeline.gaps import explain_gaps
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts
from gputrace.timeline.thread_ids import ANY_THREAD, OnThreads, join_threads, threads_of
from gputrace.timeline.window import Window

LEAST_IDLE_PCT = 20
"""Of the host's idle time, for a region to be named."""
NEARLY_AS_MUCH = 0.75
"""A narrower region is the better answer if it holds this much of what the widest does."""
WHOLE_TRACE_PCT = 90
"""A region during which this many of all launches are made explains nothing."""


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    """For each family of regions: the host idle time that passes while the launching thread is in
    it, its length, and the launches made meanwhile. A row with no name counts all launches."""
    launch_times = piece.launches["start"]
    launching = Window.of_instants(launch_times[piece.holds(launch_times)])
    regions = piece.regions
    families = piece.names.families[regions["name_id"]]
    if len(families.dictionary) > len(regions):
        families = families.trimmed()
    count = len(families.dictionary)
    spans = (regions["start"], regions["end"], families.codes, count)
    sums = {
        "idle_ns": np.append(_idle_by_family(piece, families), 0),
        "length_ns": np.append(piece.own_time.overlap_by_group(*spans), 0),
        "launches": np.append(launching.overlap_by_group(*spans), launching.length),
    }
    codes = np.append(np.arange(count, dtype=np.int32), np.int32(-1))
    rows = np.flatnonzero(sums["length_ns"] | sums["launches"])
    names = Texts(codes[rows], families.dictionary)
    yield Tally.of({"name": names}, {name: values[rows] for name, values in sums.items()})


def _idle_by_family(piece: Slice, families: Texts) -> Array:
    regions = piece.regions
    times = np.zeros(len(families.dictionary), np.int64)
    gaps = explain_gaps(piece, ())
    if not gaps or not regions:
        return times
    gaps = gaps.where(gaps["idle_host_ns"] > 0)
    host_parts = Rows.of(
        start=gaps["start"], end=gaps["launch_start"], device=piece.ops["device"][gaps["after"]]
    )
    launching = np.where(piece.shares_regions[gaps["after"]], ANY_THREAD, gaps["thread"])
    host_parts["thread"], threads = join_threads(
        OnThreads.of(host_parts, launching), OnThreads.of(regions, threads_of(regions))
    )
    for own in host_parts.split("device", "thread"):
        groups = families.codes
        thread = own["thread"][0]
        if thread != ANY_THREAD:
            groups = np.where((threads == thread) | (threads == ANY_THREAD), groups, np.int32(-1))
        idle = Window.of_events(own).inside(piece.own_time)
        times += idle.overlap_by_group(regions["start"], regions["end"], groups, len(times))
    return times


REGION_IDLE = Sweep(
    "region_idle", _measure, ("idle_ns", "length_ns", "launches"), ("name",), grouped=False
)


def idle_regions(evidence: Evidence, idle: int) -> list[Row]:
    """Those that the launching thread was in for much of the idle time, the most first."""
    rows = evidence.query("region_idle", least_ns=max(1, idle * LEAST_IDLE_PCT // 100))
    return [row for row in rows if 100 * row["launches"] < WHOLE_TRACE_PCT * row["all_launches"]]


def narrowest(rows: list[Row]) -> Row | None:
    """Of the `idle_regions` that hold nearly as much as the first."""
    rivals = [row for row in rows if row["idle_ns"] >= NEARLY_AS_MUCH * rows[0]["idle_ns"]]
    return min(rivals, key=lambda row: row["length_ns"], default=None)
