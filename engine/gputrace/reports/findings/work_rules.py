"""Findings on GPU time that is not compute, and on logs of totals."""

from collections.abc import Iterator

from gputrace.model.units import format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.attention import unfused_attention
from gputrace.reports.findings.communication import exposed_communication
from gputrace.reports.findings.copy_rules import copy_findings
from gputrace.reports.findings.dominant import dominant_work, unfused_elementwise
from gputrace.reports.findings.evidence import Evidence, is_notable, total
from gputrace.reports.findings.flop_rules import slow_products
from gputrace.reports.findings.small_grids import small_grid
from gputrace.reports.findings.straggler import straggler
from gputrace.reports.findings.unusual_step import unusual_step
from gputrace.reports.wording import quoted

_REGION_GAP_REMEDY = (
    "Commonly it is host code between the kernels, allocating and looking up data on each entry, "
    "launching and waiting for each kernel, or start-up on the first entry. Enter it less often, "
    "or keep its data in an outer data region. To see which it is, capture with nsys profile "
    "--sample=process-tree --trace=cuda,openacc,osrt, and ask for -r host."
)


def findings(evidence: Evidence) -> list[Finding]:
    rules = (
        unusual_step,
        straggler,
        exposed_communication,
        copy_findings,
        unfused_attention,
        small_grid,
        slow_products,
        dominant_work,
        unfused_elementwise,
        region_gap,
    )
    return [finding for rule in rules for finding in rule(evidence)]


def region_gap(evidence: Evidence) -> Iterator[Finding]:
    """In a log of totals: regions whose gap is a tenth of the time of all regions."""
    rows = evidence.rows("regions", lambda rows: rows["idle_ns"].is_null())
    rows = [row for row in rows if row["gap_ns"] is not None]
    whole = total(rows, "region_ns")
    for row in rows:
        if is_notable(row["gap_ns"], whole):
            yield Finding(
                rule="region_gap",
                at_stake_ns=row["gap_ns"],
                text=(
                    f"{format_time(row['gap_ns'])} ({row['gap_pct_of_region']:.1f}% of the region, "
                    f"{format_time(row['gap_per_entry_ns'] or 0)} an entry) is neither kernel nor "
                    f"data time in {quoted(row['name'])}, which took "
                    f"{format_time(row['region_ns'])} while its kernels took "
                    f"{format_time(row['kernel_ns'])} and its transfers "
                    f"{format_time(row['data_ns'])}; this log does not record why."
                ),
                remedy=_REGION_GAP_REMEDY,
                command="-r regions",
            )
