"""A process's GPUs that may idle only because another of them has more work."""

from dataclasses import replace

from gputrace.model.units import format_time
from gputrace.reports.finding import Finding
from gputrace.reports.findings.evidence import Evidence
from gputrace.reports.findings.other_gpus import mostly_waits_for_other_gpus
from gputrace.reports.spec import Row

_HARDLY_USED_PCT = 1
"""Of the busiest GPU's work."""


def with_uneven_gpus(evidence: Evidence, finding: Finding) -> Finding:
    """The same finding, unless they can explain half of the host's idle time."""
    excesses = [(_excess(gpu, busiest), gpu, busiest) for gpu, busiest in _with_busiest(evidence)]
    total = sum(excess for excess, _, _ in excesses)
    if 2 * total < evidence.total("idle_host_ns") or not total:
        return finding
    _, gpu, busiest = max(excesses, key=lambda each: each[0])
    text = (
        f"The work is uneven within a process: GPU {busiest['device']} is busy for "
        f"{format_time(busiest['busy_ns'])}, and GPU {gpu['device']} for "
        f"{format_time(gpu['busy_ns'])}. That can explain {format_time(total)} of the idle time."
    )
    remedy = _remedy(gpu, busiest)
    if not mostly_waits_for_other_gpus(evidence):
        remedy += f" {finding.remedy}"
    return replace(finding, text=f"{finding.text} {text}", remedy=remedy)


def _remedy(gpu: Row, busiest: Row) -> str:
    if 100 * gpu["busy_ns"] < _HARDLY_USED_PCT * busiest["busy_ns"]:
        return (
            f"GPU {gpu['device']} is hardly used. If that is meant, look at GPU "
            f"{busiest['device']} alone with --device; else give it a share of the work."
        )
    return "If the GPUs wait for each other, even out their work first."


def _with_busiest(evidence: Evidence) -> list[tuple[Row, Row]]:
    """Each GPU, and the busiest of its process."""
    pairs = []
    for gpus in evidence.gpus_by_process:
        busiest = max(gpus, key=lambda gpu: gpu["busy_ns"])
        pairs += [(gpu, busiest) for gpu in gpus]
    return pairs


def _excess(gpu: Row, busiest: Row) -> int:
    """How much longer it waits for the host, as far as it has less work."""
    more_idle: int = gpu["idle_host_ns"] - busiest["idle_host_ns"]
    less_work: int = busiest["busy_ns"] - gpu["busy_ns"]
    return max(0, min(more_idle, less_work))
