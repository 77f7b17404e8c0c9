"""Attention that runs as a softmax between two batched products."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, distinct_values
from gputrace.model.groupings import Keys
from gputrace.model.tables import Kind
from gputrace.model.units import format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.findings.needs import may_run_kernels_notably
from gputrace.reports.spec import Extract, Sweep
from gputrace.timeline.operators import innermost_operators, operator_table, operators_of
from gputrace.timeline.process import Process
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally

_BATCHED = r"^aten::(bmm|baddbmm)\b"
_SOFTMAX = r"^aten::(_|_safe_|_masked_)?softmax\b"
_SOFTMAX_BACKWARD = r"^aten::_(masked_)?softmax_backward"
_OTHER_PRODUCT = r"^aten::(mm|addmm|convolution)\b"
_OTHER = 1
_PRODUCT = 2
_NORMALISING = 3

_ENOUGH_SOFTMAXES = 1000
"""A model repeats itself, so its first ones tell how it is built."""

_PATTERNS = pa.schema(dict.fromkeys(("softmaxes", "between_products"), pa.int64()))


def _may_have_attention(process: Process) -> bool:
    return process.names.any_matches(_BATCHED) and process.names.any_matches(_SOFTMAX)


def _count_patterns(selection: Selection) -> pa.Table:
    rows = [_patterns(process) for process in selection.processes if _may_have_attention(process)]
    return pa.Table.from_pylist(rows, _PATTERNS)


def _patterns(process: Process) -> dict[str, int]:
    """How many softmaxes there are, and how many lie between batched products on their thread."""
    by_thread: dict[int, list[Array]] = {}
    seen = 0
    for ranges in process.scan(operator_table(process)):
        kinds = np.zeros(len(ranges), np.int8)
        patterns = {_OTHER: _OTHER_PRODUCT, _PRODUCT: _BATCHED, _NORMALISING: _SOFTMAX}
        for kind, pattern in patterns.items():
            kinds[process.names.match(ranges["name_id"], pattern)] = kind
        for thread in distinct_values(ranges["thread"][kinds > 0]).tolist():
            own = kinds[(kinds > 0) & (ranges["thread"] == thread)]
            by_thread.setdefault(thread, []).append(own)
        seen += int(np.count_nonzero(kinds == _NORMALISING))
        if seen >= _ENOUGH_SOFTMAXES:
            break
    counts = dict.fromkeys(_PATTERNS.names, 0)
    for pieces in by_thread.values():
        kinds = np.concatenate([[_OTHER], *pieces, [_OTHER]])
        kinds = kinds[np.append(True, kinds[1:] != kinds[:-1])]  # Nested operators count once.
        places = np.flatnonzero(kinds == _NORMALISING)
        is_between = (kinds[places - 1] == _PRODUCT) & (kinds[places + 1] == _PRODUCT)
        counts["softmaxes"] += len(places)
        counts["between_products"] += int(np.count_nonzero(is_between))
    return counts


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    if not _may_have_attention(piece.process):
        return
    ids = operators_of(piece).ranges["name_id"]
    innermost = innermost_operators(piece)
    kernels = piece.ops.where((piece.ops["kind"] == Kind.KERNEL) & piece.counted & (innermost >= 0))
    ids = ids[innermost[kernels["place"]]]
    durations = kernels["end"] - kernels["start"]
    patterns = {"products_ns": _BATCHED, "softmax_ns": f"{_SOFTMAX}|{_SOFTMAX_BACKWARD}"}
    sums = {
        name: np.where(piece.names.match(ids, pattern), durations, 0)
        for name, pattern in patterns.items()
    }
    yield Tally.of({}, sums)


ATTENTION_PARTIALS = (
    Extract("attention_patterns", _count_patterns, schema=lambda keys: _PATTERNS),
    Sweep(
        "attention_times",
        _measure,
        ("products_ns", "softmax_ns"),
        grouped=False,
        is_needed=may_run_kernels_notably,
    ),
)


def unfused_attention(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.merger.has_partial("attention_times"):
        return
    (total,) = evidence.query("attention")
    time = total["products_ns"] + total["softmax_ns"]
    if 2 * total["between_products"] < max(1, total["softmaxes"]) or not evidence.notable(time):
        return
    yield Finding(
        rule="unfused_attention",
        at_stake_ns=time,
        text=(
            "Attention is not fused: softmax runs between batched products, so the scores go "
            f"through memory. Those kernels take {evidence.stake(time)}, of which softmax is "
            f"{format_time(total['softmax_ns'])}."
        ),
        remedy="Use scaled_dot_product_attention, or FlashAttention.",
        command="-r kernels --by operator --by shape",
    )
