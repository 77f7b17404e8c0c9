"""The stored events that a slice gives to the file.

An event is written once, by the first slice in which it touches the selection. Ops are whole. Host
events are cut at the selection's first and last instant, or a range around the whole run would
make the viewer show all of it.
"""

import numpy as np

from gputrace.export.events import Events, Track
from gputrace.model.arrays import NULL, Array
from gputrace.model.exported import NUMBERS
from gputrace.model.group_by import number_rows
from gputrace.model.tables import ENUMERATIONS
from gputrace.timeline.process import joined
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.texts import Texts
from gputrace_kernels.arrays import FAR

HOST_TRACKS = {
    "regions": Track.THREAD,
    "operators": Track.THREAD,
    "calls": Track.THREAD,
    "frames": Track.FRAMES,
    "mpi_calls": Track.MPI_CALLS,
    "os_calls": Track.OS_CALLS,
    "profiler_work": Track.PROFILER_WORK,
}
RANGE_TABLES = ("regions", "operators")
_LABELS = {column: Texts.of(labels) for column, labels in ENUMERATIONS.items()}


def host_events(piece: Slice, table: str) -> Events:
    selected = piece.scope.counting
    stored = joined(table, piece.process.touching(table, selected.cut(piece.start, piece.end)))
    if owners := piece.scope.owners:
        stored = owners.calls(stored) if table.endswith("calls") else owners.ranges(stored)
    stored = _first_seen(piece, stored)
    rows = Rows(len(stored), stored.peek)
    rows["whole_start"] = stored["start"]
    first, last = _edges(piece)
    rows["start"] = np.maximum(stored["start"], first)
    rows["end"] = np.minimum(stored["end"], last)
    lengths = stored["end"] - stored["start"]
    rows["whole_ns"] = np.where(rows["end"] - rows["start"] < lengths, lengths, NULL)
    is_start_end = stored["any_thread"] == 1 if table == "regions" else np.zeros(len(rows), bool)
    rows["track"] = np.where(is_start_end, Track.START_END_RANGES, HOST_TRACKS[table])
    rows["owner"] = np.where(is_start_end, NULL, stored["thread"])
    rows["part"] = np.full(len(rows), NULL)
    texts = {}
    if table == "operators":
        texts = {name: Texts(rows[f"{name}_id"], piece.names.details) for name in ("dims", "types")}
    names = Texts(rows["name_id"], piece.names.texts)
    return Events(table, rows, names, (*NUMBERS[table], "whole_ns"), texts)


def op_events(piece: Slice) -> Events:
    """They also say whether each `has_arrow`."""
    ops = _first_seen(piece, piece.ops)
    rows = Rows(len(ops), ops.peek)
    rows["track"] = np.full(len(ops), Track.STREAM)
    rows["owner"] = ops["device"]
    rows["part"] = ops["stream"]
    rows["has_arrow"] = _have_arrows(piece, ops)
    texts = {column: labels.take_or_null(ops[column]) for column, labels in _LABELS.items()}
    texts["operator"] = Texts(ops["operator_id"], piece.names.texts)
    return Events("ops", rows, Texts(ops["name_id"], piece.names.texts), NUMBERS["ops"], texts)


def launched_by(piece: Slice, calls: Events) -> Rows:
    """The arrows that start in these calls: the place of each one's `call`, and its op's `id`."""
    ops = piece.ops.where(piece.scope.counting.touches(piece.ops["start"], piece.ops["end"]))
    ops = ops.where(_have_arrows(piece, ops))
    keys = {"whole_start": "launch_start", "thread": "launch_thread", "correlation": "correlation"}
    columns = [np.append(calls.rows[own], ops[theirs]) for own, theirs in keys.items()]
    numbers, firsts = number_rows(columns, len(calls) + len(ops))
    places = firsts[numbers[len(calls) :]]
    return Rows.of(call=places, id=ops["id"]).where(places < len(calls))


def _edges(piece: Slice) -> tuple[int, int]:
    """Where host events are cut. What a region owns is cut only at `--start` and `--end`."""
    if not piece.scope.owners:
        return int(piece.window.starts[0]), int(piece.window.ends[-1])
    start, end = piece.options.start, piece.options.end
    first = -FAR if start is None else max(-FAR, piece.zero_ns + start)
    last = FAR if end is None else min(FAR, piece.zero_ns + end)
    return first, last


def _first_seen(piece: Slice, events: Rows) -> Rows:
    selected = piece.scope.counting
    times = events["start"], events["end"]
    is_here = selected.cut(piece.start, piece.end).touches(*times)
    return events.where(is_here & ~selected.cut(-FAR, piece.start).touches(*times))


def _have_arrows(piece: Slice, ops: Rows) -> Array:
    """An arrow needs its launch in the file, and cannot point back in time."""
    first, _ = _edges(piece)
    has_launch = ops["launch_start"] != NULL
    has_launch &= piece.scope.counting.touches(ops["launch_start"], ops["launch_end"])
    have: Array = has_launch & (np.maximum(ops["launch_start"], first) <= ops["start"])
    return have
