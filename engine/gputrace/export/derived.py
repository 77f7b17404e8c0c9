"""The tracks that are worked out: idle time by cause, and the critical path."""

from itertools import pairwise

import numpy as np

from gputrace.export.events import Events, Track
from gputrace.model import exported
from gputrace.model.arrays import NULL, Array, order_by
from gputrace.model.columns import CAUSES
from gputrace.model.group_by import take_or
from gputrace.timeline.dependencies.graph import Graph
from gputrace.timeline.dependencies.path import find_path
from gputrace.timeline.gaps import EDGES, explain_gaps
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.texts import Texts
from gputrace.timeline.window import Window

_CAUSE_NAMES = Texts.of([f"idle: {cause.label}" for cause in CAUSES])
_WAIT_NAMES = Texts.of(["host", "queued", "unknown"])
_HOST, _QUEUED, _UNKNOWN = range(len(_WAIT_NAMES))


def idle_events(piece: Slice) -> list[Events]:
    """Of the gaps that begin in the slice. They add up to the causes in `devices`."""
    gaps = explain_gaps(piece, ())
    if not gaps:
        return []
    gaps = gaps.where(gaps["counted"])
    gaps = Rows(len(gaps), gaps.peek)
    gaps["device"] = piece.ops["device"][gaps["after"]]
    idle = []
    for own in gaps.split("device"):
        for cause, (start, end) in enumerate(pairwise(EDGES)):
            parts = _inside(Rows.of(start=own[start], end=own[end]), piece.window)
            rows = _on_track(parts, Track.IDLE, int(own["device"][0]))
            rows["cause"] = np.full(len(rows), cause)
            idle.append(rows)
    if not idle:
        return []
    rows = Rows.concat(idle)
    return [Events(exported.IDLE, rows, _CAUSE_NAMES[rows["cause"]])]


def path_events(graph: Graph) -> Events:
    """Each op on the path, and before it the time on the host or in the queue. They add up to the
    run."""
    steps = find_path(graph)
    nodes = steps["node"]
    ops = np.where(nodes < len(graph.ops), nodes, -1)
    moments = np.maximum(-1, nodes - graph.first_moment)
    threads = take_or(graph.threads, moments, NULL)
    is_launched = take_or(graph.ops["launch_start"], ops, NULL) != NULL
    waits = Rows.of(
        start=steps["since"],
        end=steps["begin"],
        name=np.select([is_launched, threads != NULL], [_QUEUED, _HOST], _UNKNOWN),
        thread=threads,
        op=np.full(len(steps), -1),
    )
    work = Rows.of(
        start=steps["begin"],
        end=steps["finish"],
        name=len(_WAIT_NAMES) + take_or(graph.ops["name_id"], ops, 0),
        thread=np.full(len(steps), NULL),
        op=ops,
    )
    parts = Rows.concat([waits, work])
    parts = parts.where(parts["start"] < parts["end"])
    parts = _inside(_joined(parts.take(order_by(parts["start"]))), graph.run)
    rows = _on_track(parts, Track.CRITICAL_PATH, NULL)
    for column in ("device", "stream"):
        rows[column] = take_or(graph.ops[column], rows["op"], NULL)
    texts = graph.process.names.texts
    names = Texts.concat([_WAIT_NAMES, Texts(np.arange(len(texts), dtype=np.int32), texts)])
    return Events(exported.CRITICAL_PATH, rows, names[rows["name"]], ("thread", "device", "stream"))


def _joined(parts: Rows) -> Rows:
    """The parts adjoin. A thread's time from one launch to the next, and the next, becomes one."""
    changes = [parts[key][1:] != parts[key][:-1] for key in ("name", "thread", "op")]
    is_first = np.ones(len(parts), np.bool_)
    is_first[1:] = np.any(changes, axis=0)
    firsts = parts.where(is_first)
    joined = Rows(len(firsts), firsts.peek)
    joined["end"] = np.append(firsts["start"][1:], parts["end"][-1:])
    return joined


def _inside(parts: Rows, window: Window) -> Rows:
    """The pieces that the window leaves of parts that are in order and do not overlap."""
    parts = parts.where(parts["start"] < parts["end"])
    starts: Array = np.ascontiguousarray(parts["start"])
    pieces = Window(starts, np.ascontiguousarray(parts["end"])).inside(window)
    rows = parts.take(starts.searchsorted(pieces.starts, "right") - 1)
    rows["start"] = pieces.starts
    rows["end"] = pieces.ends
    return rows


def _on_track(rows: Rows, track: Track, owner: int) -> Rows:
    rows["track"] = np.full(len(rows), track)
    rows["owner"] = np.full(len(rows), owner)
    rows["part"] = np.full(len(rows), NULL)
    return rows
