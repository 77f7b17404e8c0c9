"""`waiting`: how long each rank waited in collectives, and how long it kept the others waiting.

No user asks for it. It has a row for each GPU that has a matched collective.
"""

import pyarrow as pa

from gputrace.model.columns import Column, schema_of
from gputrace.model.groupings import DEVICE, PROCESS
from gputrace.reports.collectives.exposure import EXPOSED_PARTS, EXPOSED_STRETCHES, exposed_parts
from gputrace.reports.durations.partials import SPANS
from gputrace.reports.spec import Merger, Report
from gputrace.runtime.sql import sql_file

WAITS = (
    Column(
        "wait_ns",
        "ns",
        "The time that its matched collectives waited for the last rank to come. Null if it has "
        "none.",
    ),
    Column(
        "caused_wait_ns",
        "ns",
        "The summed waits of the other ranks, in the collectives to which it came last.",
    ),
    Column(
        "clock_offset_ns",
        "ns",
        "How far its stored times are ahead of the lowest rank's, by the median difference of "
        "their collectives' ends.",
    ),
)
_COLUMNS = (
    Column("source_index", "id", "The source's place among the inputs."),
    PROCESS.column,
    DEVICE.column,
    Column("rank_name", "text", "As in `members`."),
    Column("span_ns", "ns", "As in `devices`."),
    *WAITS,
    *EXPOSED_PARTS,
    Column("matched", "count", "Its matched collectives."),
    Column("late", "count", "Those to which it came last."),
    Column("group_wait_ns", "ns", "The waits of all members of its collectives."),
    Column("even_wait_ns", "number", "What it would cause of that if all were equally late."),
    Column("squared_waits", "number", "The sum of the squares of its collectives' waits."),
    Column("squared_deviations", "number", "The same of its own waits, less the members' mean."),
    Column("delay_ns", "number", "The sum of the mean waits that it caused."),
    Column("longest_caused_ns", "ns", "The most that it caused in one collective."),
    Column("first_caused_ns", "ns", "What it caused in its first."),
    Column("first_wait_ns", "ns", "How long it waited in its first."),
    Column("first_end_ns", "ns", "The end of its first, as stored."),
    Column("last_end_ns", "ns", "The end of its last."),
    Column("gained_lead_ns", "ns", "How much further its host is ahead of the GPU by then."),
)


def _merge(merger: Merger) -> pa.Table:
    merger.pass_on_notes("members")
    if not merger.has_rows("members"):
        return schema_of(_COLUMNS).empty_table()
    return merger.query(
        sql_file(__file__, "waiting"),
        members=merger.relation("members"),
        exposure=exposed_parts(merger),
    )


WAITING = Report(
    "waiting",
    "",
    _COLUMNS,
    merge=_merge,
    shown=(),
    footer="",
    partials=(SPANS, EXPOSED_STRETCHES),
    builds_on=("members",),
)
