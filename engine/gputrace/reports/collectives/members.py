"""`members`: every communication op of several ranks, with its collective and its wait.

No user asks for it. It has no rows if the input is one rank.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, to_arrow, to_numpy
from gputrace.model.collectives import ONE_WAY_KINDS, UNEVEN_KINDS
from gputrace.model.columns import Column, schema_of
from gputrace.model.groupings import DEVICE, PROCESS
from gputrace.model.notes import listed
from gputrace.reports.collectives.clocks import Rank
from gputrace.reports.collectives.matching import find_leaders
from gputrace.reports.collectives.partials import COMMUNICATION_OPS, described
from gputrace.reports.collectives.rank_names import rank_names
from gputrace.reports.collectives.waits import Collectives, clock_offsets, find_collectives
from gputrace.reports.spec import Merger, Report, Row
from gputrace.runtime.sql import Sql, sql_file
from gputrace.timeline.rows import Rows

_WORLD = Sql(
    "SELECT count(DISTINCT rank) AS present, max(world_size) AS world_size FROM process_ranks",
    reads=("process_ranks",),
)

_COLUMNS = (
    Column("source_index", "id", "The source's place among the inputs."),
    PROCESS.column,
    DEVICE.column,
    Column("stream", "id", "Its stream."),
    Column("op_id", "id", "The op's stored `id`."),
    Column("launch_ns", "ns", "The start of its launch, as stored."),
    Column("start_ns", "ns", "Its start, as stored."),
    Column("duration_ns", "ns", "Its duration."),
    Column("selected", "flag", "Whether it starts in the window, and the options pick it."),
    Column("is_owned", "flag", "False if `--owned-by` leaves it out."),
    Column("kernel", "name", "Its base name."),
    Column("kind", "text", "Such as `all_reduce`."),
    Column("group", "text", "The name of its process group."),
    Column("group_size", "count", "The ranks of that group."),
    Column("group_ranks", "text", "Which they are, as recorded."),
    Column("sequence", "id", "Its number in that group, as recorded."),
    Column("in_bytes", "bytes", "What its rank gives."),
    Column("out_bytes", "bytes", "What its rank gets."),
    Column("rank_name", "text", "Its rank, such as `rank 3`; else its file, process or GPU."),
    Column("clock_offset_ns", "ns", "How far its rank's clock is ahead of the lowest rank's."),
    Column("holds_all", "flag", "False for a kind whose members need not end together."),
    Column("collective", "id", "Shared by the members of one collective. Null if unmatched."),
    Column("members", "count", "How many that collective has."),
    Column("transfer_ns", "ns", "The duration of the shortest."),
    Column("wait_ns", "ns", "`duration_ns` minus `transfer_ns`."),
    Column("late_rank", "text", "The `rank_name` of the member that came last."),
    Column("is_late", "flag", "Whether this is that member."),
    Column("group_wait_ns", "ns", "The summed waits of all members."),
    Column("caused_wait_ns", "ns", "That if it came last, and else 0."),
)


def note_missing_ranks(merger: Merger) -> bool:
    """Returns whether any rank is missing."""
    (world,) = merger.query(_WORLD).to_pylist()
    present, world_size = world["present"], world["world_size"]
    if not world_size or not 0 < present < world_size:
        return False
    merger.note("missing_ranks", world_size - present, f"Given: {present:,} of {world_size:,}.")
    return True


def _merge(merger: Merger) -> Iterator[pa.Table]:
    if not merger.has_partial(COMMUNICATION_OPS.name):
        yield schema_of(_COLUMNS).empty_table()
        return
    note_missing_ranks(merger)
    unmatched: Counter[str] = Counter()
    for rows in matched(merger, pairs_messages=False):
        is_unmatched = to_numpy(rows["collective"], -1) < 0
        for flag in ("holds_all", "selected"):
            is_unmatched &= to_numpy(rows[flag]).view(np.bool_)
        unmatched.update(rows["rank_name"].filter(to_arrow(is_unmatched)).to_pylist())
        yield rows
    if unmatched:
        merger.note("unmatched_collectives", unmatched.total(), listed(unmatched))


def matched(merger: Merger, *, pairs_messages: bool, **given: pa.Table) -> Iterator[pa.Table]:
    """The rows. `communication_ops` may be given, in place of the partial."""
    present = merger.query(sql_file(__file__, "ranks_present"), **given)
    ranks = present.to_pylist()
    values = {
        **given,
        "ranks_present": present,
        "described": described(),
        "one_way_kinds": list(ONE_WAY_KINDS),
        "pairs_messages": pairs_messages,
        "uneven_kinds": list(UNEVEN_KINDS),
    }
    in_order = sql_file(__file__, "in_order")
    members = _members(merger.batches(in_order, **values), sum(rank["ops"] for rank in ranks))
    starts = members["rank"].searchsorted(np.arange(len(ranks) + 1))
    leaders = find_leaders([_rank(rank, members, starts) for rank in ranks], merger.children)
    collectives = find_collectives(members, leaders)
    offsets = clock_offsets(members, starts, collectives)
    names = pa.array(rank_names(ranks), pa.string())
    late_ranks = members["rank"][collectives.late_members]
    del members, leaders  # They are large, and the second pass needs neither.
    earlier_members = 0
    for rows in merger.batches(in_order, **values):
        holds_all = to_numpy(rows["holds_all"]).view(np.bool_)
        places = np.where(holds_all, earlier_members + np.cumsum(holds_all) - 1, -1)
        earlier_members += int(holds_all.sum())
        rank_numbers = to_numpy(rows["rank_number"])
        columns = _waits(collectives, places, to_numpy(rows["duration_ns"]))
        numbers = to_numpy(columns["collective"], -1)
        columns["rank_name"] = names.take(rows["rank_number"])
        columns["clock_offset_ns"] = to_arrow(offsets[rank_numbers])
        late = _take_or_null(late_ranks, numbers)
        columns["late_rank"] = names.take(to_arrow(late))
        yield pa.table({name: rows[name] for name in rows.column_names} | columns)


def _rank(rank: Row, members: Rows, starts: Array) -> Rank:
    first, stop = starts[rank["number"] : rank["number"] + 2]
    ops = Rows(stop - first, lambda name: members[name][first:stop])
    # Ranks that were started one by one are each rank 0 of 1.
    is_stated = rank["rank"] is not None and (rank["world_size"] or 0) > 1
    stated = (rank["rank"], rank["world_size"]) if is_stated else None
    return Rank(ops, (rank["source_index"], rank["process"]), stated, rank["has_source_clock"])


def _members(batches: Iterator[pa.Table], most: int) -> Rows:
    """Only the numbers that matching needs, of the ops that can be matched."""
    labels = ("key", "lane", "side", "signature")
    columns = {name: np.empty(most, np.int32) for name in ("rank", *labels)}
    columns |= {name: np.empty(most, np.int64) for name in ("end", "duration")}
    columns["has_group"] = np.empty(most, np.bool_)
    count = 0
    for batch in batches:
        rows = batch.filter(batch["holds_all"])
        found = {name: to_numpy(rows[name]) for name in (*labels, "has_group")}
        found["rank"] = to_numpy(rows["rank_number"])
        found["duration"] = to_numpy(rows["duration_ns"])
        found["end"] = to_numpy(rows["start_ns"]) + found["duration"]
        for name, values in found.items():
            columns[name][count : count + len(rows)] = values
        count += len(rows)
    return Rows.of(**{name: values[:count] for name, values in columns.items()})


def _waits(collectives: Collectives, places: Array, durations: Array) -> dict[str, pa.Array]:
    """For ops at these places among the members; -1 for one that is no member."""
    numbers = np.maximum(-1, _take_or_null(collectives.of_member, places))
    is_matched = numbers >= 0
    transfers = _take_or_null(collectives.transfers, numbers)
    is_late = _take_or_null(collectives.late_members, numbers) == places
    group_waits = _take_or_null(collectives.total_waits, numbers)
    return {
        "collective": to_arrow(numbers, is_matched),
        "members": to_arrow(_take_or_null(collectives.sizes, numbers)),
        "transfer_ns": to_arrow(transfers),
        "wait_ns": to_arrow(durations - np.where(is_matched, transfers, 0), is_matched),
        "is_late": to_arrow(is_late, is_matched),
        "group_wait_ns": to_arrow(group_waits),
        "caused_wait_ns": to_arrow(np.where(is_late, group_waits, 0), is_matched),
    }


def _take_or_null(values: Array, places: Array) -> Array:
    """`NULL` where a place is -1. Unlike `take_or`, it does not copy `values`, which are many."""
    picked = np.full(len(places), NULL)
    picked[places >= 0] = values[places[places >= 0]]
    return picked


MEMBERS = Report(
    "members",
    "",
    _COLUMNS,
    merge=_merge,
    shown=(),
    footer="",
    partials=(COMMUNICATION_OPS,),
    forks=True,
)
