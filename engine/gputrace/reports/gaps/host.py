"""`host`: what the launching thread was doing while the GPU waited for it."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model.columns import Column
from gputrace.model.groupings import Keys
from gputrace.reports.common_columns import LANE_GROUPINGS
from gputrace.reports.gaps.capture_advice import capture_advice
from gputrace.reports.spec import Merger, Report, Search, by_columns
from gputrace.runtime.sql import sql_file
from gputrace.timeline.context import op_keys
from gputrace.timeline.gaps import explain_gaps
from gputrace.timeline.host_activity import measure_activity, share_out
from gputrace.timeline.host_evidence import EVIDENCE_NAMES
from gputrace.timeline.host_gaps import host_stretches
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import TEXT, Texts

UNNAMED_PCT = 20
"""With this much of the host's time known only by its region or not at all, advice is given."""

EVIDENCE = Column(
    "evidence",
    "text",
    "What shows it; the first of `call`, `mpi`, `os`, `operator`, `frame`, `sample`, `region` and "
    "`none` that applies. The time of a `sample` is an estimate.",
)

GapFilter = Callable[[Slice, Rows], Rows]


def host_search(name: str, pick: GapFilter) -> Search:
    """What the host was doing in the gaps that `pick` leaves."""
    return Search(name, partial(_measure, pick), _shared_out, _schema)


def _measure(pick: GapFilter, piece: Slice, keys: Keys) -> Iterator[Tally]:
    gaps = explain_gaps(piece, keys)
    if not gaps:
        return
    gaps = pick(piece, gaps.where(gaps["idle_host_ns"] > 0))
    if not gaps:
        return
    # Samples are always shared out by device, so that the rows of `--by` add up to the plain ones.
    lanes = {
        **op_keys(piece, keys, gaps["after"]),
        "process": np.full(len(gaps), piece.process.key),
        "device": piece.ops["device"][gaps["after"]],
    }
    stretches = host_stretches(piece, gaps)
    yield from measure_activity(piece.process, piece.options, stretches, lanes, piece.own_time)


def _schema(keys: Keys) -> pa.Schema:
    types = {"name": TEXT, "evidence": TEXT, "idle_ns": pa.int64(), "advice": TEXT}
    return pa.schema({**by_columns(keys), "process": pa.int64(), **types})


def _shared_out(selection: Selection, measured: Tally) -> pa.Table:
    activity = share_out(measured)
    columns = activity.columns()
    columns["idle_ns"] = columns["time_ns"]
    columns["evidence"] = Texts.choices(EVIDENCE_NAMES, activity.integers("evidence")).to_arrow()
    advice = capture_advice(selection.store.manifest)
    columns["advice"] = Texts.repeat(advice, activity.length).to_arrow()
    schema = _schema(selection.options.keys)
    return pa.table({name: columns[name] for name in schema.names}, schema=schema)


def _merge(merger: Merger) -> Iterator[pa.Table]:
    advice = merger.query(sql_file(__file__, "host_advice"), unnamed_pct=UNNAMED_PCT)
    for sentence in advice["advice"].to_pylist():
        merger.note("unnamed_host_time", 1, sentence)
    return merger.batches(sql_file(__file__, "host"))


def _about_samples(rows: pa.Table) -> str:
    if "sample" not in rows["evidence"].to_pylist():
        return ""
    return "The time of a sample is an estimate."


HOST = Report(
    "host",
    "What the launching thread was doing while the GPU waited for it.",
    (
        Column("name", "name", "The innermost call, operator, function or region."),
        EVIDENCE,
        Column("idle_ns", "ns", "The idle time. The rows add up to `idle_host_ns` of `devices`."),
        Column("pct_of_host_idle_time", "percent", "`idle_ns` over that of all rows.", "% host"),
    ),
    merge=_merge,
    shown=("name", "evidence", "idle_ns", "pct_of_host_idle_time"),
    footer="% host: of the idle time whose cause is the host.",
    remark=_about_samples,
    partials=(host_search("host_partials", lambda piece, gaps: gaps),),
    needs=("ops", "calls", "regions", "operators", "frames", "mpi_calls", "os_calls", "samples"),
    drawing="evidence_bars",
    by=LANE_GROUPINGS,
)
