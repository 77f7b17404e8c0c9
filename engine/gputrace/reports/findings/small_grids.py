"""Kernels with so few blocks that most SMs have nothing to run."""

import re
from collections.abc import Iterator

import numpy as np

from gputrace.metrics.kernel_names import base_name
from gputrace.model.arrays import NULL, Array
from gputrace.model.groupings import CATEGORY, Keys
from gputrace.model.occupancy.limits import sm_count
from gputrace.model.tables import Kind
from gputrace.model.units import counted, format_time
from gputrace.reports.durations.partials import durations
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence, total
from gputrace.reports.findings.needs import may_run_kernels_notably
from gputrace.reports.spec import Row, Sweep
from gputrace.reports.wording import brief, quoted
from gputrace.timeline.context import context_texts
from gputrace.timeline.launch_sizes import gpu_of, volume
from gputrace.timeline.op_labels import COMPUTE
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts
from gputrace.timeline.window import Window

SHORTEST_NS = 20_000
"""A launch takes several microseconds, so more blocks would gain a shorter kernel little."""

_PERSISTENT_NS = 100_000_000
_MANY_OUTLASTED = 100

_WAITS = re.compile(
    r"^spin_kernel$|sleep|delay\w*kernel|(^|_)barrier(_kernel)?$|(^|_)wait(_|$)", re.IGNORECASE
)


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    for ops in piece.devices:
        kernels = ops.where(ops["kind"] == Kind.KERNEL)
        sms = sm_count(gpu_of(piece, int(ops["device"][0])))
        # On an unknown GPU, only a single block is known to be few.
        small = _small_kernels(piece, kernels, most_blocks=sms // 2 if sms else 1)
        if not small:
            continue
        places = small["place"]
        row_keys: dict[str, Array | Texts] = {
            "name": piece.op_names[places],
            "category": context_texts(piece, CATEGORY.name)[places],
            "blocks": volume(small, "grid"),
            "sms": np.full(len(small), sms or NULL),
        }
        sums = {
            "alone_ns": _time_alone(piece, small, kernels),
            "outlasted": _count_outlasted(piece, small, kernels),
        }
        tally = Tally.of(row_keys, sums)
        yield tally.take(np.flatnonzero(tally.sums["alone_ns"] | tally.sums["outlasted"]))


def _small_kernels(piece: Slice, kernels: Rows, most_blocks: int) -> Rows:
    """Each test is made only if rows are left, which spares most traces reading all columns."""
    kernels = kernels.where(durations(kernels) >= SHORTEST_NS)
    if kernels:
        kernels = kernels.where(piece.classes[kernels["place"]] == COMPUTE)
    if kernels:
        kernels = kernels.where((kernels["grid_x"] > 0) & (kernels["grid_x"] <= most_blocks))
    if kernels:
        blocks = volume(kernels, "grid")
        waits = piece.names.satisfy(kernels["name_id"], only_waits)
        kernels = kernels.where((blocks > 0) & (blocks <= most_blocks) & ~waits)
    return kernels


def only_waits(name: str) -> bool:
    return bool(_WAITS.search(base_name(name)))


def _time_alone(piece: Slice, chosen: Rows, kernels: Rows) -> Array:
    """The part of the slice in which each of `chosen` was the only one of `kernels` to run."""
    reaches = np.maximum.accumulate(kernels["end"])
    starts = kernels["start"][1:]
    ends = np.minimum(kernels["end"][1:], reaches[:-1])
    overlaps = starts < ends
    shared = Window.union(starts[overlaps], ends[overlaps]).inside(piece.own_time)
    running = piece.own_time.overlap(chosen["start"], chosen["end"])
    alone: Array = running - shared.overlap(chosen["start"], chosen["end"])
    return alone


def _count_outlasted(piece: Slice, chosen: Rows, kernels: Rows) -> Array:
    """How many of the slice's `kernels` start during each of `chosen` that is long enough to be
    a persistent one."""
    starts = kernels["start"][piece.holds(kernels["start"])]
    during = starts.searchsorted(chosen["end"]) - starts.searchsorted(chosen["start"], "right")
    return np.where(durations(chosen) >= _PERSISTENT_NS, during, 0)


SMALL_GRIDS = Sweep(
    "small_grids",
    _measure,
    ("blocks", "sms", "alone_ns", "outlasted"),
    ("name", "category"),
    grouped=False,
    is_needed=may_run_kernels_notably,
)


def small_grid(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.small_grids
    if not rows:
        return
    time = total(rows, "alone_ns")
    others = "no other kernel"
    if evidence.merger.options.owned_by:
        others += " of the region"
    first = rows[0]
    name = quoted(brief(first["name"]))
    if len(rows) == 1:
        text = f"{name} runs {_grid(first)} for {evidence.stake(time)}, with {others} beside it."
    else:
        text = (
            f"Kernels with too few blocks to fill the GPU run for {evidence.stake(time)}, with "
            f"{others} beside them. The largest part is {name}: {_grid(first)} for "
            f"{format_time(first['alone_ns'])}."
        )
    yield Finding(
        rule="small_grid",
        at_stake_ns=time,
        text=text,
        remedy=_remedy(first),
        command="-r occupancy",
        rests_on=("busy_ns", "sum_ns"),
    )


def _remedy(row: Row) -> str:
    if row["outlasted"] >= _MANY_OUTLASTED:
        return (
            f"It stays while {row['outlasted']:,} others start, so it may only poll for work. The "
            "GPU is then idle in effect, though it counts as busy: capture without that kernel to "
            "see why. If it does compute, split its work into more blocks."
        )
    return (
        "A block runs on one SM, so split the work into more blocks, batch it, or run such "
        "kernels side by side on several streams."
    )


def _grid(row: Row) -> str:
    blocks = counted(row["most_blocks"], "block")
    if row["fewest_blocks"] < row["most_blocks"]:
        blocks = f"{row['fewest_blocks']} to {blocks}"
    return f"{blocks} on a GPU of {row['sms']} SMs" if row["sms"] else blocks
