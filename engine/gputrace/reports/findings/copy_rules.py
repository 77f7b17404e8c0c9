"""Findings on copies."""

from collections.abc import Iterator

from gputrace.model.units import counted, format_bytes, format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence, total
from gputrace.reports.findings.migration_rules import exposed_migrations, faulting_kernels
from gputrace.reports.findings.moments import worst_of
from gputrace.reports.findings.transfers import (
    LEAST_REPEATS,
    Transfers,
    find_transfers,
    of_kinds,
)
from gputrace.reports.spec import Row

MANY_COPIES = 50
MOST_KERNELS_IN_A_TRIP = 4
"""One construct may launch several kernels, as a reduction does."""

_ACROSS_THE_LINK = "Keep data on the GPU, or copy on another stream while kernels run."
_REMEDIES_ON_GPUS: dict[str | None, str] = {
    "DtoD": "Work in place or swap buffers. Between GPUs, overlap the copies with kernels.",
    "PtoP": "Send less between the GPUs, or copy on another stream while kernels run.",
    "memset": "Clear only what is read before it is written, or let a kernel write the zeros.",
}
"""By the row of `memory`."""


def copy_findings(evidence: Evidence) -> Iterator[Finding]:
    """`exposed_copies` speaks only where no rule that says more does."""
    if not evidence.total("span_ns"):
        return
    transfers = find_transfers(evidence)
    pageable = list(pageable_copies(evidence))
    patterns = list(repeated_copies(evidence, transfers)) or list(small_copies(evidence, transfers))
    migrations = list(exposed_migrations(evidence, transfers))
    yield from pageable
    yield from patterns
    yield from migrations
    explained = sum(finding.at_stake_ns or 0 for finding in patterns)
    unexplained = evidence.total("exposed_memory_ns") - explained
    if evidence.notable(unexplained) and not pageable and not migrations:
        yield from exposed_copies(evidence)
    yield from faulting_kernels(evidence, transfers)


def repeated_copies(evidence: Evidence, transfers: Transfers) -> Iterator[Finding]:
    """Equal sizes that go both ways around the launches. Input that only streams in is no fault."""
    both = transfers.get("both ways")
    if both is None:
        return
    trips = both["trips"]
    launches = total(evidence.kernels, "count")
    if trips < LEAST_REPEATS or MOST_KERNELS_IN_A_TRIP * trips < launches:
        return
    if 2 * min(both["uploads"], both["downloads"]) < trips:
        return
    stake = _cost(evidence, [both, *of_kinds(transfers, ("one way",))])
    if not evidence.notable(stake):
        return
    sizes = format_bytes(both["size"])
    if both["sizes"] > 1:
        sizes += f" and {counted(both['sizes'] - 1, 'other size')}"
    text = (
        f"Arrays of {sizes} are copied around the launches: {both['uploads']:,} times to the GPU "
        f"and {both['downloads']:,} times back, for {counted(launches, 'kernel')}. Repeated copies "
        f"cost {evidence.stake(stake)} with no kernel running."
    )
    yield Finding(
        rule="repeated_copies",
        at_stake_ns=stake,
        text=text,
        remedy=(
            "Unless the host needs the data between launches, keep it on the GPU: in OpenACC or "
            "OpenMP, put a data region around the loop."
        ),
        command=_memory_command(evidence),
        rests_on=("busy_ns",),
    )


def small_copies(evidence: Evidence, transfers: Transfers) -> Iterator[Finding]:
    small, large = transfers.get("small"), transfers.get("large")
    if small is None or small["count"] < MANY_COPIES or not small["total_ns"]:
        return
    stake = _cost(evidence, [small])
    if not evidence.notable(stake):
        return
    text = (
        f"{small['count']:,} copies are too small for the link: at "
        f"{format_bytes(small['bytes'] / small['count'])} on average they reach "
        f"{format_bytes(_bandwidth(small))}/s"
    )
    if large and large["total_ns"]:
        if 2 * _bandwidth(small) > _bandwidth(large):
            return
        text += f", where large ones reach {format_bytes(_bandwidth(large))}/s"
    yield Finding(
        rule="small_copies",
        at_stake_ns=stake,
        text=f"{text}. With the short gaps before them they cost {evidence.stake(stake)}.",
        remedy="Pack them into fewer, larger copies, or keep the values on the GPU.",
        command=_memory_command(evidence),
        rests_on=("busy_ns", "idle_ns"),
    )


def pageable_copies(evidence: Evidence) -> Iterator[Finding]:
    rows = evidence.rows("memory")
    pageable = sum(row["pageable_ns"] or 0 for row in rows)
    stake = min(evidence.total("exposed_memory_ns"), pageable)
    if not evidence.notable(stake):
        return
    size = sum(row["pageable_bytes"] or 0 for row in rows)
    copies = f"Copies of {format_bytes(size)}" if size else "Copies"
    text = f"{copies} from or to pageable memory took {evidence.stake(pageable)}"
    if stake < pageable:
        text += f", and at most {format_time(stake)} of that had no compute beside it"
    yield Finding(
        rule="pageable_copies",
        at_stake_ns=stake,
        text=f"{text}.",
        remedy="Use pinned memory, which the driver need not stage, or copy less.",
        command=_memory_command(evidence),
        rests_on=("busy_ns",),
        moment=worst_of(evidence, "pageable_ns"),
    )


def exposed_copies(evidence: Evidence) -> Iterator[Finding]:
    """Time in which only memory ops ran."""
    if evidence.total("ops") <= 1:
        return
    exposed = evidence.total("exposed_memory_ns")
    rows = evidence.rows("memory")
    largest = rows[0]["name"] if rows else None
    text = f"For {evidence.stake(exposed)} the GPU only moved memory, with no compute beside it"
    yield Finding(
        rule="exposed_copies",
        at_stake_ns=exposed,
        text=f"{text}; the largest part is {largest}." if rows else f"{text}.",
        remedy=_REMEDIES_ON_GPUS.get(largest, _ACROSS_THE_LINK),
        command=_memory_command(evidence) if rows else "-r kernels",
        rests_on=("busy_ns",),
        moment=worst_of(evidence, "exposed_memory_ns"),
    )


def _memory_command(evidence: Evidence) -> str:
    return "-r memory --by region" if evidence.merger.has_rows("regions") else "-r memory"


def _cost(evidence: Evidence, rows: list[Row]) -> int:
    """Their time with no kernel beside them, and the short gaps before them."""
    exposed = min(total(rows, "exposed_ns"), evidence.total("exposed_memory_ns"))
    return exposed + total(rows, "wait_ns")


def _bandwidth(row: Row) -> float:
    rate: float = 1e9 * row["bytes"] / row["total_ns"]
    return rate
