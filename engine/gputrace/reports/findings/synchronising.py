"""Operators that wait for the GPU, such as `aten::item`, and the lines that call them."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from gputrace.model.arrays import NULL, order_by
from gputrace.model.groupings import Keys
from gputrace.model.tables import TO_GPU
from gputrace.model.units import counted, format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.findings.moments import PLACE, candidates, first_moment, gap_places
from gputrace.reports.findings.other_gpus import rest_of_wait
from gputrace.reports.spec import Row, Sweep
from gputrace.reports.wording import quoted
from gputrace.timeline.gaps import explain_gaps
from gputrace.timeline.model_context import own_frames_at
from gputrace.timeline.operators import outermost_aten_at
from gputrace.timeline.rows import Rows
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts

_SUMS = ("count", "uploads", "recoverable_ns", "unhidden_ns")

_REMEDIES = {
    r"^aten::(nonzero|argwhere|where|index|index_put_?|masked_select|_?unique\w*|bincount)$": (
        "The size of its result depends on the data. Keep shapes fixed, as with "
        "torch.where(mask, a, b) or by padding."
    ),
    r"^aten::repeat_interleave$": "Give it output_size.",
    r"^aten::(inverse|linalg_(inv|solve|cholesky|lu_factor|ldl_factor))$": (
        "It checks for errors, which its _ex variant in torch.linalg does not."
    ),
}
"""For operators that wait though the program reads no value."""


def _waiting_operators(piece: Slice) -> tuple[Rows, dict[str, Texts]] | None:
    """The gaps that open while an operator waits, with that `operator` and its `frame`."""
    gaps = explain_gaps(piece, ())
    if not gaps or not piece.names.any_matches("^aten::"):
        return None
    gaps = gaps.where(gaps["wait_start"] != NULL)
    if not gaps:
        return None
    gaps = gaps.take(order_by(gaps["wait_start"]))
    waits = Rows.of(start=gaps["wait_start"], thread=gaps["thread"])
    operators = outermost_aten_at(piece.process, waits)
    places = np.flatnonzero(operators.codes >= 0)
    frames = own_frames_at(piece.process, waits.take(places))
    return gaps.take(places), {"operator": operators[places], "frame": frames}


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    found = piece.once(_waiting_operators, partial(_waiting_operators, piece))
    if found is None:
        return
    gaps, names = found
    # Had the host not waited, it could have worked this far into the gap beforehand.
    ends = np.minimum(gaps["launch_end"], gaps["start"] + (gaps["start"] - gaps["wait_start"]))
    follows_upload = piece.ops["direction"][gaps["before"]] == TO_GPU
    sums = {
        "count": gaps["counted"].astype(np.int64),
        "uploads": (gaps["counted"] & follows_upload).astype(np.int64),
        "recoverable_ns": gaps["recoverable_ns"],
        "unhidden_ns": piece.clock(ends) - gaps["host_start"],
    }
    yield Tally.of(names, sums)


def _measure_worst(piece: Slice, keys: Keys) -> Iterator[Tally]:
    if found := piece.once(_waiting_operators, partial(_waiting_operators, piece)):
        gaps, names = found
        yield from candidates(piece, gap_places(piece, gaps), gaps["idle_ns"], names)


_NAMES = ("operator", "frame")
SYNCHRONISING = (
    Sweep("synchronising", _measure, _SUMS, _NAMES, grouped=False),
    Sweep("worst_synchronising", _measure_worst, (*PLACE, "time_ns"), _NAMES, grouped=False),
)


def _is_notable(evidence: Evidence, row: Row) -> bool:
    is_repeated = row["count"] > 1 and evidence.notable(row["unhidden_ns"])
    return is_repeated or evidence.notable(row["recoverable_ns"])


def _remedy(row: Row) -> str:
    if 2 * row["uploads"] > row["count"]:
        return (
            "It copies to the GPU: make the tensor there once, or copy it from pinned memory with "
            "non_blocking=True."
        )
    for pattern, remedy in _REMEDIES.items():
        if re.search(pattern, row["operator"]):
            return remedy
    return "Keep the value on the GPU, or read it less often."


def synchronising_operator(evidence: Evidence) -> Iterator[Finding]:
    """The line whose waits keep the host from running ahead. Its own work after them is not blamed
    on the wait, but is told."""
    rows = [row for row in evidence.query("synchronising") if _is_notable(evidence, row)]
    if not rows:
        return
    row = rows[0]
    line = f" in {quoted(row['frame'])}" if row["frame"] else ""
    text = (
        f"{quoted(row['operator'])}{line} waits for the GPU, which runs dry "
        f"{counted(row['count'], 'time')}. {rest_of_wait(evidence)} and making the next launch "
        f"leaves the GPU idle for {evidence.stake(row['recoverable_ns'])}"
    )
    host_work = row["unhidden_ns"] - row["recoverable_ns"]
    if host_work > 0:
        text += (
            f", and up to {format_time(host_work)} of host work after it cannot overlap the GPU's"
        )
    remedy = _remedy(row)
    if not row["frame"]:
        remedy += " A capture with with_stack=True shows the line."
    yield Finding(
        rule="synchronising_operator",
        at_stake_ns=row["recoverable_ns"],
        text=f"{text}.",
        remedy=remedy,
        command="-r waits -r longest_gaps",
        rests_on=("idle_ns", "idle_host_ns"),
        moment=first_moment(
            evidence, "worst_synchronising", operator=row["operator"], frame=row["frame"]
        ),
    )
