"""Large products that run far below their GPU's peak."""

from collections.abc import Iterator
from dataclasses import replace

from gputrace.model.flops.peaks import peaks_of
from gputrace.model.groupings import Keys
from gputrace.model.units import format_flops, format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence, total
from gputrace.reports.flops.partials import INSTANCES, measure_instances
from gputrace.reports.wording import quoted
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally

_FAR_BELOW_PCT = 25
"""Well-tuned products reach from half to four fifths of a published peak."""

_LARGE_NS = 10_000
"""At the peak. A smaller product cannot fill a GPU, however it is written."""

_BUSY_PCT = 50
_MOST_OVERLAP = 1.25


def _measure(piece: Slice, keys: Keys) -> Iterator[Tally]:
    """The roofline needs types, which only the PyTorch profiler's operators have."""
    if piece.process.runs["operators"] and len(piece.names.details):
        yield from measure_instances(piece, keys, by_shape=False)


def _may_have_a_roofline(selection: Selection) -> bool:
    """It needs the bandwidth of a GPU, which no option gives."""
    processes = [process for process in selection.processes if process.runs["operators"]]
    if not processes:
        return False
    peaks = (peaks_of(gpu["name"] or "", gpu["sms"]) for gpu in processes[0].names.gpus)
    return any(each.gigabytes_per_second for each in peaks)


PRODUCTS = replace(
    INSTANCES,
    name="products",
    measure=_measure,
    texts=("name", "operands"),
    grouped=False,
    is_needed=_may_have_a_roofline,
)


def slow_products(evidence: Evidence) -> Iterator[Finding]:
    """Of those that the roofline puts under the peak of arithmetic, not that of memory."""
    if 100 * evidence.total("busy_ns") < _BUSY_PCT * evidence.total("span_ns"):
        return
    if not evidence.merger.has_partial(PRODUCTS.name) or _kernels_share_the_gpu(evidence):
        return
    rows = evidence.query("slow_products", far_below_pct=_FAR_BELOW_PCT, large_ns=_LARGE_NS)
    time = total(rows, "kernel_ns")
    if not evidence.notable(time):
        return
    share = sum(row["at_peak_ns"] for row in rows) / time
    first = rows[0]
    rate = format_flops(1e9 * first["flops"] / first["kernel_ns"])
    peak = format_flops(1e9 * first["flops"] / first["at_peak_ns"])
    yield Finding(
        rule="slow_products",
        at_stake_ns=time,
        text=(
            f"Large products take {evidence.stake(time)} at {share:.0%} of the peak, though memory "
            f"bandwidth does not limit them. The longest is {quoted(first['name'])} of "
            f"{first['operands']}: {format_time(first['kernel_ns'])} at {rate}/s of {peak}/s."
        ),
        remedy="Pad sizes to multiples of 64, avoid changes of layout, or try tuned kernels.",
        command="-r flops",
        rests_on=("sum_ns",),
    )


def _kernels_share_the_gpu(evidence: Evidence) -> bool:
    """Kernels that run side by side each look slow, while the GPU may be at its peak."""
    summed = evidence.total("sum_ns") - evidence.total("comm_ns") - evidence.total("memory_ns")
    return summed > _MOST_OVERLAP * evidence.total("compute_ns")
