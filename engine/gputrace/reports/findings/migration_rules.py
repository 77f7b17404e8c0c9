"""Findings on migrations of unified memory."""

from collections.abc import Iterator

from gputrace.model.tables import GPU_PAGE_FAULTS, MIGRATION_CAUSES
from gputrace.model.units import counted, format_bytes, format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence, total
from gputrace.reports.findings.moments import worst_of
from gputrace.reports.findings.transfers import Transfers, of_kinds
from gputrace.reports.wording import quoted

_ON_DEMAND = ("page fault", "speculative prefetch")
_PREFETCH = "Prefetch the data with cudaMemPrefetchAsync before it is used, or keep it on one side."
_REMEDY_OF_CAUSE = {
    "user prefetch": "Prefetch on another stream while kernels run, or keep the data on one side.",
    "eviction": "The data does not fit on the GPU: work on a part at a time, or use less memory.",
}


def exposed_migrations(evidence: Evidence, transfers: Transfers) -> Iterator[Finding]:
    """`exposed_copies`, where most of them are migrations, which the program has no copy for."""
    exposed = evidence.total("exposed_memory_ns")
    causes = of_kinds(transfers, MIGRATION_CAUSES)
    migrating = min(exposed, total(causes, "exposed_ns"))
    if not evidence.notable(exposed) or 2 * migrating < exposed:
        return
    text = (
        f"For {evidence.stake(exposed)} the GPU only moved memory, and for "
        f"{format_time(migrating)} of that it was migrating unified memory. In all, "
        f"{format_bytes(total(causes, 'bytes'))} moved in "
        f"{counted(total(causes, 'count'), 'migration')}"
    )
    cause = max(causes, key=lambda row: row["exposed_ns"])["kind"]
    if 2 * total(of_kinds(transfers, _ON_DEMAND), "exposed_ns") >= migrating:
        cause = "page fault"
        text += ", mostly after page faults"
    elif cause != "unknown":
        text += f"; the main cause is {quoted(cause)}"
    yield Finding(
        rule="exposed_copies",
        at_stake_ns=exposed,
        text=f"{text}.{_fault_counts(evidence)}",
        remedy=_REMEDY_OF_CAUSE.get(cause, _PREFETCH),
        command=_migrations_command(evidence),
        rests_on=("busy_ns",),
        moment=worst_of(evidence, "exposed_memory_ns"),
    )


def faulting_kernels(evidence: Evidence, transfers: Transfers) -> Iterator[Finding]:
    """A kernel that waits for its pages counts as compute, and only looks slow."""
    faults = [row for row in evidence.rows("page_faults") if row["name"] == GPU_PAGE_FAULTS]
    served = total(faults, "total_ns")
    on_demand = of_kinds(transfers, _ON_DEMAND)
    moving = total(on_demand, "stalling_ns")
    stake = min(max(served, moving), evidence.total("compute_ns"))
    if not evidence.notable(stake):
        return
    bound = "at least" if moving > served else "up to"
    text = f"Kernels wait for page faults on unified memory for {bound} {evidence.stake(stake)}"
    text += f", which counts as their own time.{_fault_counts(evidence)}"
    kernel = max(evidence.kernels, key=lambda row: row["migrated_bytes"] or 0)
    if kernel["migrated_bytes"]:
        text += (
            f" {format_bytes(kernel['migrated_bytes'])} migrate during {quoted(kernel['name'])}."
        )
    evicted = total(of_kinds(transfers, ("eviction",)), "bytes")
    is_overfull = 2 * evicted > total(on_demand, "bytes")
    yield Finding(
        rule="faulting_kernels",
        at_stake_ns=stake,
        text=text,
        remedy=_REMEDY_OF_CAUSE["eviction"] if is_overfull else _PREFETCH,
        command=f"-r kernels {_migrations_command(evidence)}",
        rests_on=("busy_ns",),
    )


def _fault_counts(evidence: Evidence) -> str:
    rows = [row for row in evidence.rows("page_faults") if row["faults"]]
    counts = " and ".join(f"{row['faults']:,} {row['name']}" for row in rows)
    return f" The trace has {counts}." if counts else ""


def _migrations_command(evidence: Evidence) -> str:
    reports = {"memory": "-r memory --by cause", "page_faults": "-r page_faults"}
    return " ".join(flags for name, flags in reports.items() if evidence.merger.has_rows(name))
