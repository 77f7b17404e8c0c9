"""The replays of CUDA and HIP graphs.

A replay is the ops of one graph launch on one device, or one whole-graph record. It belongs to the
slice in which its first op starts, and is measured whole, however far it reaches.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import NULL, Array, order_by
from gputrace.model.group_by import number_rows, order_by_group, sum_by
from gputrace.model.tables import LAUNCH_CONFIG
from gputrace.timeline.names import Names
from gputrace.timeline.process import LAUNCH_COLUMNS, Process, issue_times, joined
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.texts import Texts
from gputrace.timeline.window import ALL_TIME, Window

_WORK = ("name_id", "bytes", *LAUNCH_CONFIG)
"""The columns that say what an op runs."""
_COLUMNS = ("id", "start", "end", "device", "correlation", "graph", *LAUNCH_COLUMNS, *_WORK)


def find_replays(piece: Slice) -> Rows | None:
    """The figures of each replay. Its `graph` is the profiler's id; without one, its `digest` is
    equal for those that run the same work."""
    process = piece.process
    own = piece.ops.where(piece.counted)
    is_record = process.names.match(own["name_id"], conventions.WHOLE_GRAPH)
    # Its launch may be missing, as when it came before the capture.
    names_its_graph = (own["graph"] != NULL) & (own["correlation"] > 0)
    nodes = own.where(~is_record & (names_its_graph | _from_graph_launch(process, own)))
    candidates = [own.where(is_record).copy(_COLUMNS)]
    if nodes:
        related = process.ops_with_ids(nodes["correlation"], _COLUMNS)
        is_node = ~process.names.match(related["name_id"], conventions.WHOLE_GRAPH)
        candidates.append(related.where(is_node & _share_launch(related, nodes)))
    ops = Rows.concat(candidates)
    if not ops:
        return None
    ops = ops.take(order_by(ops["start"], ops["id"]))
    replays = _measure(process.names, ops)
    starts_here = np.isin(replays.pop("first_op"), own["id"])
    return Rows.of(**{name: column[starts_here] for name, column in replays.items()})


def lost_launches(process: Process, calls: Rows) -> Rows:
    """The graph launches among `calls` that have no work on record."""
    launches = process.names.named(calls, conventions.GRAPH_LAUNCH)
    lost = launches.where(~process.has_ops(launches["correlation"]))
    # A runtime call and the driver call inside it may have different ids, and one replay.
    nearby = _graph_launches(process, Window.of_events(lost))
    working = nearby.where(process.has_ops(nearby["correlation"]))
    is_nested = np.zeros(len(lost), np.bool_)
    for thread, own in working.split_by(working["thread"]).items():
        overlaps = Window.of_events(own).overlap(lost["start"], lost["end"])
        is_nested |= (lost["thread"] == thread) & (overlaps > 0)
    return lost.where(~is_nested)


def _graph_launches(process: Process, window: Window) -> Rows:
    runs = process.touching("calls", window)
    return joined("calls", [process.names.named(run, conventions.GRAPH_LAUNCH) for run in runs])


def _from_graph_launch(process: Process, ops: Rows) -> Array:
    times = ops["launch_start"]
    calls = _graph_launches(process, Window.of_instants(times[times != NULL]))
    launches = Rows.of(correlation=calls["correlation"], launch_start=calls["start"])
    return _share_launch(ops, launches)


def _share_launch(ops: Rows, others: Rows) -> Array:
    """Whether each op has the launch of one of `others`. An id alone may be used again."""
    both = Rows.concat([ops, others])
    numbers, _ = number_rows([both["correlation"], both["launch_start"]], len(both))
    return np.isin(numbers[: len(ops)], numbers[len(ops) :])


def _measure(names: Names, ops: Rows) -> dict[str, Array]:
    """Of the ops of whole replays, in order of time."""
    is_record = names.match(ops["name_id"], conventions.WHOLE_GRAPH)
    record_ids = np.where(is_record, ops["id"], NULL)
    keys = [record_ids, ops["correlation"], ops["launch_start"], ops["device"]]
    groups, firsts = number_rows(keys, len(ops))
    count = len(firsts)
    first = ops.take(firsts)
    durations = ops["end"] - ops["start"]
    order, offsets = order_by_group(groups, count)
    longest = ops.take(order_by(groups.astype(np.int64), -durations)[offsets[:-1]])
    graphs = np.maximum.reduceat(ops["graph"][order], offsets[:-1])
    digests = np.add.reduceat(_digests(names, ops)[order], offsets[:-1])
    is_linked = first["launch_start"] != NULL
    return {
        "first_op": first["id"],
        "device": first["device"],
        "graph": graphs,
        "digest": np.where(graphs == NULL, digests, np.uint64(0)),
        "issue": issue_times(first),
        "start": first["start"],
        "end": np.maximum.reduceat(ops["end"][order], offsets[:-1]),
        "ops": np.diff(offsets),
        "busy_ns": ALL_TIME.overlap_by_group(ops["start"], ops["end"], groups, count),
        "sum_ns": sum_by(groups, durations, count),
        "call_ns": np.where(is_linked, first["launch_end"] - first["launch_start"], NULL),
        "longest_op": longest["name_id"],
        "longest_op_ns": longest["end"] - longest["start"],
    }


def _digests(names: Names, ops: Rows) -> Array:
    """Of what each op runs. They are summed, since parallel branches start in any order."""
    kinds, firsts = number_rows([ops[column] for column in _WORK], len(ops))
    examples = ops.take(firsts)
    texts = Texts(examples["name_id"], names.texts).to_list()
    sizes = [examples[column].tolist() for column in _WORK[1:]]
    digests = [_digest(work) for work in zip(texts, *sizes, strict=True)]
    return np.array(digests, np.uint64)[kinds]


def _digest(work: Sequence[object]) -> int:
    return int.from_bytes(hashlib.blake2b(repr(work).encode(), digest_size=8).digest())
