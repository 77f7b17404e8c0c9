"""`longest_gaps`: single gaps, and what the host was doing meanwhile."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import order_by, to_arrow
from gputrace.model.columns import CAUSES, HOST_PARTS, Column, schema_of
from gputrace.model.groupings import Keys
from gputrace.model.options import ReportOptions
from gputrace.reports.common_columns import DEVICE_KEYS, LANE_GROUPINGS
from gputrace.reports.gaps.awaited import AWAITED_COLUMNS, awaited_by
from gputrace.reports.gaps.grouped import AFTER, BEFORE, IDLE_TIMES
from gputrace.reports.gaps.host import EVIDENCE, HOST, GapFilter
from gputrace.reports.gaps.keys import gap_keys
from gputrace.reports.spec import Report, Search, by_columns, merge_in_sql
from gputrace.timeline.gaps import explain_gaps
from gputrace.timeline.host_activity import Stretches, measure_activity, share_out
from gputrace.timeline.host_evidence import EVIDENCE_NAMES
from gputrace.timeline.host_gaps import host_stretches
from gputrace.timeline.occupants import find_occupants
from gputrace.timeline.profiler_work import held_by_profiler
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice, lane_columns
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts

DEFAULT_ROWS = 100

_DOING = "that the launching thread spent most of the gap in"
_ACTIVITY_COLUMNS = (
    Column("host", "name", "What took most of its host time, as the report `host` names it."),
    EVIDENCE,
    Column("host_part_ns", "ns", "The time that this took."),
)
_COLUMNS = (
    *DEVICE_KEYS,
    Column("start_ns", "instant", "When the gap opens, on the trace's own clock."),
    Column("at_ns", "instant", "The same, counted from the viewer's zero, as `--start` takes it."),
    Column("duration_ns", "ns", "Its length."),
    BEFORE,
    AFTER,
    *CAUSES,
    *HOST_PARTS,
    Column("thread", "id", "The thread that launched the op after it."),
    Column("region", "name", f"The innermost region {_DOING}."),
    Column("operator", "name", f"The innermost framework operator {_DOING}."),
    Column("call", "name", f"The call {_DOING}, or else the largest part, if over a quarter."),
    *_ACTIVITY_COLUMNS,
    *AWAITED_COLUMNS,
    Column("profiler_ns", "ns", "The part, of any cause, in which the profiler did its own work."),
)
_OCCUPANTS = {"region": "regions", "operator": "operators", "call": "calls"}

_GapCount = Callable[[ReportOptions], int]


def _schema(keys: Keys) -> pa.Schema:
    return pa.schema([*schema_of(_COLUMNS[1:]), *by_columns(keys).items()])


def gap_search(name: str, pick: GapFilter, count: _GapCount) -> Search:
    """The `count` longest of the gaps that `pick` leaves, and what the host was in."""
    return Search(name, partial(_candidates, pick, count), partial(_study, count), _schema)


def _study(count: _GapCount, selection: Selection, gaps: Tally) -> pa.Table:
    keys = selection.options.keys
    schema = _schema(keys)
    order = ["start_ns", "process", "device", *by_columns(keys)]
    longest = order_by(-gaps.integers("duration_ns"), *map(gaps.integers, order))
    gaps = gaps.take(longest[: count(selection.options)])
    columns = gaps.columns()
    columns["at_ns"] = to_arrow(gaps.integers("start_ns") - selection.store.manifest.zero_ns)
    # The wait may lie outside the window.
    explained = to_arrow(np.arange(gaps.length), gaps.sums["awaited_ns"] > 0)
    columns |= {each.name: columns[each.name].take(explained) for each in AWAITED_COLUMNS}
    for column, table in _OCCUPANTS.items():
        columns[column] = pa.array(_occupants(selection, gaps, table), pa.string())
    columns |= _main_activities(selection, gaps)
    return pa.table(columns).select(schema.names).cast(schema)


def _row_count(options: ReportOptions) -> int:
    return options.top or DEFAULT_ROWS


def _matching_gaps(piece: Slice, gaps: Rows) -> Rows:
    if piece.options.match is None:
        return gaps
    search = re.compile(piece.options.match).search
    names = piece.op_names.trimmed()
    matches = np.array([bool(search(name)) for name in names.dictionary.to_pylist()])
    before_matches = matches[names.codes[gaps["before"]]]
    after_matches = matches[names.codes[gaps["after"]]]
    return gaps.where(before_matches | after_matches)


def _candidates(pick: GapFilter, count: _GapCount, piece: Slice, keys: Keys) -> Iterator[Tally]:
    """A gap that is among the longest of all is so in each slice that it reaches into."""
    gaps = explain_gaps(piece, keys)
    gaps = pick(piece, gaps) if gaps else gaps
    if not gaps:
        return
    lanes = (piece.ops[column][gaps["after"]] for column in lane_columns(keys))
    longest = order_by(-gaps["length"], gaps["start"], *lanes)
    gaps = gaps.take(longest[: count(piece.options)])
    host = host_stretches(piece, gaps)
    awaited, awaited_times = awaited_by(piece, gaps)
    row_keys = {
        **gap_keys(piece, keys, gaps),
        "start_ns": gaps["start"],
        "end_ns": gaps["end"],
        "duration_ns": gaps["length"],
        "thread": gaps["thread"],
        "any_thread": piece.shares_regions[gaps["after"]],
        "host_end_ns": host.ends,
        "host_thread": host.threads,
        "helper": host.helpers,
        **awaited,
    }
    times = {name: gaps[name] for name in IDLE_TIMES}
    # A part of a gap may have none of its queued time.
    times["awaited_ns"] = np.minimum(awaited_times, gaps["idle_queued_ns"])
    times["profiler_ns"] = held_by_profiler(piece, gaps, "start", "end")
    yield Tally.of(row_keys, times)


def _occupants(selection: Selection, gaps: Tally, table: str) -> list[str | None]:
    names: list[str | None] = [None] * gaps.length
    rows = Rows.of(
        place=np.arange(gaps.length),
        process=gaps.integers("process"),
        start=gaps.integers("start_ns"),
        end=gaps.integers("end_ns"),
        thread=gaps.integers("thread"),
        any_thread=gaps.integers("any_thread"),
    )
    if table != "regions":  # Only regions are shared between threads.
        rows["any_thread"] = np.zeros_like(rows["any_thread"])
    processes = {process.key: process for process in selection.processes}
    for own in rows.where(gaps.sums["idle_unknown_ns"] == 0).split("process"):
        process = processes[own["process"][0]]
        events, found = find_occupants(process, table, own)
        if table == "calls":
            texts = Texts(events["name_id"], process.names.texts)
        else:
            texts = process.names.of_ranges(events, selection.options)
        for place, name in zip(own["place"], texts.take_or_null(found).to_list(), strict=True):
            names[place] = name
    return names


def _main_activities(selection: Selection, gaps: Tally) -> dict[str, pa.Array]:
    """Each gap is judged by its own samples."""
    main: list[dict[str, object]] = [{} for _ in range(gaps.length)]
    if tallies := list(_activities(selection, gaps)):
        activity = share_out(Tally.total(tallies))
        rows = pa.table(activity.columns()).to_pylist()
        rows.sort(key=lambda row: (-row["time_ns"], row["evidence"], row["name"]))
        for row in rows:
            if main[row["gap"]]:
                continue
            main[row["gap"]] = {
                "host": row["name"],
                "evidence": EVIDENCE_NAMES[row["evidence"]],
                "host_part_ns": row["time_ns"],
            }
    table = pa.Table.from_pylist(main, schema_of(_ACTIVITY_COLUMNS))
    return dict(zip(table.column_names, table.columns, strict=True))


def _activities(selection: Selection, gaps: Tally) -> Iterator[Tally]:
    for process in selection.processes:
        places = np.flatnonzero(gaps.integers("process") == process.key)
        if not len(places):
            continue
        own = gaps.take(places)
        stretches = Stretches(
            starts=own.integers("start_ns"),
            ends=own.integers("host_end_ns"),
            threads=own.integers("host_thread"),
            helpers=own.integers("helper"),
            shares_regions=own.integers("any_thread"),
        )
        window = selection.scope_of(process).window
        yield from measure_activity(process, selection.options, stretches, {"gap": places}, window)


LONGEST_GAPS = Report(
    "longest_gaps",
    f"The {DEFAULT_ROWS} longest single gaps (or `--top`), and what the host was in.",
    _COLUMNS,
    merge=merge_in_sql(__file__, "longest_gaps", default_rows=DEFAULT_ROWS),
    shown=(
        "source",
        "process",
        "device",
        "at_ns",
        "duration_ns",
        "main_cause",
        "before",
        "after",
        "host",
        "host_part",
        "waited_for",
    ),
    footer="host: what the launching thread was in for longest, and its part; ~ is by CPU samples.",
    partials=(gap_search("longest_partials", _matching_gaps, _row_count),),
    needs=(*HOST.needs, "profiler_work"),
    reads_options=("top", "match"),
    drawing="gap_list",
    by=LANE_GROUPINGS,
    matched=(),
)
