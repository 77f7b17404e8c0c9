"""What the rules about copies know: their sizes, what they cost, and their order among kernels."""

from collections.abc import Iterator

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.group_by import sum_by, take_or
from gputrace.model.groupings import Keys
from gputrace.model.tables import TO_GPU, TO_HOST, Kind
from gputrace.reports.durations.partials import durations, memory_names
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.spec import Row, Sweep
from gputrace.timeline.gaps import explain_gaps
from gputrace.timeline.migrations import is_caused_by_host, is_migration, migration_causes
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.window import Window
from gputrace_kernels.launches import find_leaders

SMALL_BYTES = 64 * 1024
"""Below this, a copy over PCIe takes about as long to set up as to move."""
LEAST_ARRAY_BYTES = 1024
LEAST_REPEATS = 3
LONGEST_LATENCY_NS = 50_000
"""A longer gap before a copy is not the cost of making it."""


Transfers = dict[str, Row]
"""The rows of `transfers.sql`, by kind."""


def _crosses_link(ops: Rows) -> Array:
    crosses: Array = (ops["direction"] == TO_GPU) | (ops["direction"] == TO_HOST)
    return crosses


def _transfers(piece: Slice, keys: Keys) -> Iterator[Tally]:
    """Copies between host and GPU by size, and migrations by cause. `stalling_ns` is the time
    beside kernels of those that a kernel may be waiting for."""
    is_transfer = _crosses_link(piece.ops) | is_migration(piece.ops)
    if not is_transfer.any():
        return
    waits = _short_gaps_before(piece)
    starts, ends = piece.op_clocks
    for ops in piece.devices:
        kernels = ops["place"][ops["kind"] == Kind.KERNEL]
        computing = Window.union(starts[kernels], ends[kernels])
        copies = ops.where(is_transfer[ops["place"]])
        places = copies["place"]
        hidden = computing.overlap(starts[places], ends[places])
        sums = {
            "count": piece.counted[places],
            "total_ns": np.where(piece.counted[places], durations(copies), 0),
            "stalling_ns": np.where(is_caused_by_host(copies), 0, hidden),
            "exposed_ns": ends[places] - starts[places] - hidden,
            "wait_ns": waits[places],
        }
        row_keys = {"name": memory_names(copies), "cause": migration_causes(copies)}
        yield Tally.of({**row_keys, "size": copies["bytes"]}, sums)


def _short_gaps_before(piece: Slice) -> Array:
    """For each op, the slice's part of the gap that it ends, if that gap is short."""
    gaps = explain_gaps(piece, ())
    is_short = gaps["end"] - gaps["start"] <= LONGEST_LATENCY_NS
    return sum_by(gaps["after"], gaps["idle_ns"] * is_short, len(piece.ops))


def _turns(piece: Slice, keys: Keys) -> Iterator[Tally]:
    """The kernels that follow a copy to their GPU, and the copies back that follow a kernel."""
    if not _crosses_link(piece.ops).any():
        return
    for device in piece.devices:
        previous = np.empty(len(device), np.int32)
        one_lane = np.zeros(len(device), np.int32)
        find_leaders(device["start"], device["end"], one_lane, np.full(1, -1, np.int32), previous)
        is_kernel = device["kind"] == Kind.KERNEL
        after_upload = take_or(device["direction"], previous, -1) == TO_GPU
        after_kernel = take_or(device["kind"], previous, -1) == Kind.KERNEL
        counted = piece.counted[device["place"]]
        turns = {
            "after_upload": counted & is_kernel & after_upload,
            "before_download": counted & (device["direction"] == TO_HOST) & after_kernel,
        }
        yield Tally.of({}, {name: np.array([mask.sum()]) for name, mask in turns.items()})


TRANSFER_PARTIALS = (
    Sweep(
        "transfers",
        _transfers,
        ("size", "count", "total_ns", "stalling_ns", "exposed_ns", "wait_ns"),
        ("name", "cause"),
        grouped=False,
    ),
    Sweep("turns", _turns, ("after_upload", "before_download"), grouped=False),
)


def find_transfers(evidence: Evidence) -> Transfers:
    rows = evidence.query(
        "transfers",
        small_bytes=SMALL_BYTES,
        longest_latency_ns=LONGEST_LATENCY_NS,
        least_array_bytes=LEAST_ARRAY_BYTES,
        least_repeats=LEAST_REPEATS,
    )
    return {row["kind"]: row for row in rows}


def of_kinds(transfers: Transfers, kinds: tuple[str, ...]) -> list[Row]:
    return [transfers[kind] for kind in kinds if kind in transfers]
