"""Where each device's time went: `devices` and `ranks`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gputrace.model.columns import CAUSES, HOST_PARTS, Column
from gputrace.model.groupings import PROCESS, SOURCE, Keys
from gputrace.model.tables import SCHEMAS
from gputrace.reports.collectives.exposure import EXPOSED_PARTS
from gputrace.reports.collectives.waiting import WAITS
from gputrace.reports.common_columns import DEVICE_KEYS, LANE_GROUPINGS
from gputrace.reports.devices.mpi_time import MPI_TIMES
from gputrace.reports.durations.partials import durations
from gputrace.reports.gaps.grouped import GAP_PARTIALS
from gputrace.reports.spec import Extract, Merger, Report, Sweep, merge_in_sql
from gputrace.runtime.sql import sql_file
from gputrace.timeline.context import op_keys
from gputrace.timeline.op_labels import COMMUNICATION, COMPUTE, MEMORY
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace_kernels.intervals import covered

STRAGGLER_PCT = 110

_UNIONS = {
    "busy_ns": COMPUTE | COMMUNICATION | MEMORY,
    "working_ns": COMPUTE | COMMUNICATION,
    "compute_ns": COMPUTE,
    "comm_ns": COMMUNICATION,
    "memory_ns": MEMORY,
}
_SUMS = ("ops", "sum_ns", "span_ns", *_UNIONS)


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    if lanes := piece.lanes(keys):
        firsts = np.array([ops["place"][0] for ops in lanes])
        row_keys = op_keys(piece, keys, firsts) | {"device": piece.ops["device"][firsts]}
        figures = np.array([_figures(piece, ops) for ops in lanes], np.int64)
        sums = dict(zip(_SUMS, figures.T, strict=True))
        yield Tally.of({"process": piece.process.key, **row_keys}, sums)


def _figures(piece: Slice, ops: Rows) -> list[int]:
    """The `_SUMS` of one lane."""
    places = ops["place"]
    starts, ends = (times.take(places) for times in piece.op_clocks)
    counted = piece.counted.take(places)
    classes = piece.classes.take(places)
    return [
        int(np.count_nonzero(counted)),
        int(durations(ops).sum(where=counted)),
        piece.span(ops),
        *(covered(starts, ends, classes, wanted) for wanted in _UNIONS.values()),
    ]


_PARTIALS = Sweep("device_partials", _measure, ("process", "device", *_SUMS))
_GPUS = Extract(
    "gpus", lambda selection: selection.store.read("gpus"), schema=lambda keys: SCHEMAS["gpus"]
)

_SPAN = Column("span_ns", "ns", "From the first op's start to the last op's end.")
_BUSY = Column("busy_ns", "ns", "The time in which any op ran.")
_IDLE = Column("idle_ns", "ns", "`span_ns` minus `busy_ns`: the sum of its four causes.")
_COMPUTE = Column("compute_ns", "ns", "The time in which any compute kernel ran.")
_EXPOSED_COMM = Column(
    "exposed_comm_ns", "ns", "The time in which communication ran, and no compute kernel did."
)

DEVICES = Report(
    "devices",
    "Each GPU's span, split into compute, exposed communication, exposed memory and idle time.",
    (
        *DEVICE_KEYS,
        Column("ops", "count", "Its kernels, copies and memsets."),
        _SPAN,
        _BUSY,
        _IDLE,
        Column("sum_ns", "ns", "The summed durations of its ops; overlapped time counts twice."),
        _COMPUTE,
        Column("comm_ns", "ns", "The time in which any communication kernel (NCCL, ...) ran."),
        Column("memory_ns", "ns", "The time in which any copy, memset or blit kernel ran."),
        _EXPOSED_COMM,
        Column("exposed_memory_ns", "ns", "The time in which only memory ops ran."),
        *CAUSES,
        *HOST_PARTS,
        Column("busy_pct_of_span", "percent", "`busy_ns` over `span_ns`.", "% busy"),
        Column("gpu", "text", "The GPU's model, where the trace names it.", "GPU"),
    ),
    merge=merge_in_sql(__file__, "devices"),
    shown=(
        "source",
        "process",
        "device",
        "gpu",
        "span_ns",
        "busy_ns",
        "idle_ns",
        "busy_pct_of_span",
    ),
    footer="%: of the device's span, from its first op's start to its last op's end.",
    partials=(_PARTIALS, GAP_PARTIALS, _GPUS),
    needs=("ops", "calls"),
    drawing="span_bars",
    by=LANE_GROUPINGS,
    matched=(),
)


def _merge_ranks(merger: Merger) -> Iterator[pa.Table]:
    merger.pass_on_notes("waiting")
    return merger.batches(
        sql_file(__file__, "ranks"),
        waiting=merger.relation("waiting"),
        stragglers=merger.relation("stragglers"),
        straggler_pct=STRAGGLER_PCT,
    )


RANKS = Report(
    "ranks",
    "Each process against the median of all, stragglers first. Times add up over its devices.",
    (
        SOURCE.column,
        PROCESS.column,
        Column("rank", "id", "The rank that the trace states, or else its file name."),
        Column("devices", "count", "The GPUs that it used."),
        _SPAN,
        _BUSY,
        _IDLE,
        _COMPUTE,
        _EXPOSED_COMM,
        Column(
            "mpi_ns",
            "ns",
            "The time in which any thread was in an MPI call other than `MPI_Init` and "
            "`MPI_Finalize`, also outside the span. Null where MPI was not recorded.",
            "in MPI",
        ),
        Column(
            "exposed_mpi_ns",
            "ns",
            "The part of the span in which a thread that drives the GPU was in such a call, and "
            "no kernel ran.",
            "exposed MPI",
        ),
        Column(
            "own_ns",
            "ns",
            "`span_ns` minus `exposed_comm_ns` and `exposed_mpi_ns`: the time not spent waiting "
            "for other ranks.",
        ),
        Column("compute_pct_of_median", "percent", "`compute_ns` over the median's.", "compute %"),
        Column("own_pct_of_median", "percent", "`own_ns` over the median's.", "own %"),
        Column(
            "straggler",
            "flag",
            "Whether the others wait for it, as the finding `straggler` judges. With no matched "
            f"collective: whether either percentage is at least {STRAGGLER_PCT}%.",
        ),
        *WAITS,
        *EXPOSED_PARTS,
    ),
    merge=_merge_ranks,
    shown=(
        "rank",
        "source",
        "process",
        "busy_ns",
        "idle_ns",
        "compute_ns",
        "exposed_comm_ns",
        "wait_ns",
        "caused_wait_ns",
        "mpi_ns",
        "exposed_mpi_ns",
        "compute_pct_of_median",
        "own_pct_of_median",
        "straggler",
    ),
    footer=(
        "%: of the median rank. own %: the span less what is exposed, which is where ranks wait. "
        "wait: in collectives, for the last rank. caused wait: the others' waits for this one. "
        "exposed MPI: the time in MPI within the span, while no kernel ran."
    ),
    partials=(_PARTIALS, MPI_TIMES),
    needs=("ops",),
    drawing="rank_heatmap",
    fewest_rows=2,
    default_rows=10,
    builds_on=("waiting", "stragglers"),
    compares_ranks=True,
    matched=("source",),
)
