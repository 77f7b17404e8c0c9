"""Every report, by name. Its module is imported when it is first asked for."""

from collections.abc import Iterator, Mapping
from importlib import import_module

from gputrace.errors import UsageError
from gputrace.reports.spec import Report

_PLACES_OF_QUESTION = {
    "What matters most, and what would a change gain?": {
        "findings": "findings:FINDINGS",
        "what_if": "paths.what_if:WHAT_IF",
        "critical_path": "paths.critical_path:CRITICAL_PATH",
    },
    "How busy was each GPU, and why not?": {
        "devices": "devices.totals:DEVICES",
        "host": "gaps.host:HOST",
        "gaps": "gaps.grouped:GAPS",
        "longest_gaps": "gaps.longest_gaps:LONGEST_GAPS",
        "gap_histogram": "gaps.grouped:GAP_HISTOGRAM",
        "waits": "gaps.grouped:WAITS",
        "launches": "durations.launches:LAUNCHES",
        "activity": "devices.activity:ACTIVITY",
    },
    "Which GPU work takes the time?": {
        "categories": "durations.categories:CATEGORIES",
        "kernels": "durations.by_name:KERNELS",
        "gpu_work": "durations.by_name:GPU_WORK",
        "replays": "graphs.replays:REPLAYS",
    },
    "Which part of the program or model is it?": {
        "steps": "regions.steps:STEPS",
        "regions": "regions.by_name:REGIONS",
        "operators": "regions.by_name:OPERATORS",
        "modules": "regions.modules:MODULES",
        "flops": "flops.report:FLOPS",
    },
    "What moves memory, and what holds it?": {
        "memory": "durations.by_name:MEMORY",
        "migrations": "durations.migrations:MIGRATIONS",
        "page_faults": "durations.page_faults:PAGE_FAULTS",
        "allocations": "devices.allocations:ALLOCATIONS",
    },
    "Which calls take the host's time?": {
        "api": "durations.by_name:API",
        "os": "system_calls.by_name:OS",
        "mpi": "system_calls.by_name:MPI",
    },
    "Which rank holds the others up?": {
        "ranks": "devices.totals:RANKS",
        "collectives": "collectives.report:COLLECTIVES",
    },
    "Why is a kernel slow?": {
        "occupancy": "occupancy.report:OCCUPANCY",
        "kernel_metrics": "hardware.kernel_metrics:REPORT",
        "profiler_advice": "hardware.profiler_advice:REPORT",
        "metrics": "hardware.metrics:REPORT",
        "stalls": "hardware.stalls:REPORT",
        "instructions": "hardware.instructions:REPORT",
        "memory_access": "hardware.memory_access:REPORT",
        "source": "hardware.source:REPORT",
        "missing_counters": "hardware.missing_counters:REPORT",
    },
    "Why do percentages disagree?": {
        "shares": "durations.percentages:SHARES",
        "tree": "durations.percentages:TREE",
        "combined": "durations.by_name:COMBINED",
    },
}
"""Every report that a user can ask for, under the question that it answers, with its module."""

_PLACES = {name: place for places in _PLACES_OF_QUESTION.values() for name, place in places.items()}

_INNER_PLACES = {
    "selected": "selected:SELECTED",
    "ranking": "findings.ranking:RANKING",
    "members": "collectives.members:MEMBERS",
    "links": "collectives.links:LINKS",
    "waiting": "collectives.waiting:WAITING",
    "memory_levels": "devices.memory_levels:MEMORY_LEVELS",
    "stragglers": "collectives.stragglers:STRAGGLERS",
    "late_hosts": "collectives.late_hosts:LATE_HOSTS",
}
"""Of those that no user asks for."""


class _Reports(Mapping[str, Report]):
    def __init__(self, places: Mapping[str, str]) -> None:
        self._places = places

    def __getitem__(self, name: str) -> Report:
        module, variable = self._places[name].split(":")
        report: Report = getattr(import_module(f"gputrace.reports.{module}"), variable)
        return report

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


REPORTS_OF_QUESTION = {question: _Reports(each) for question, each in _PLACES_OF_QUESTION.items()}
REPORTS = _Reports(_PLACES)
RUNNABLE = _Reports(_PLACES | _INNER_PLACES)

DEFAULT_REPORTS = (
    "findings",
    "devices",
    "ranks",
    "collectives",
    "categories",
    "kernels",
    "memory",
    "page_faults",
    "api",
    "regions",
    "gaps",
    "kernel_metrics",
    "profiler_advice",
    "metrics",
    "stalls",
    "instructions",
    "memory_access",
    "source",
)
"""Given when none is asked for, as far as the input supports them."""

PAGE_REPORTS = (
    *DEFAULT_REPORTS,
    "longest_gaps",
    "gap_histogram",
    "host",
    "modules",
    "allocations",
    "activity",
)
"""The same, for a page."""

PAGE_REPORTS_OF_WHOLE_RUNS = ("what_if", "critical_path")
"""A page also has these, if the run fits in memory."""

ALIASES = {
    "cuda_gpu_kern_sum": "kernels",
    "gpukernsum": "kernels",
    "cuda_api_sum": "api",
    "cudaapisum": "api",
    "cuda_gpu_mem_time_sum": "memory",
    "cuda_gpu_mem_size_sum": "memory",
    "gpumemtimesum": "memory",
    "gpumemsizesum": "memory",
    "cuda_api_gpu_sum": "combined",
    "apigpusum": "combined",
    "cuda_kern_exec_sum": "launches",
    "kernexecsum": "launches",
    "nvtx_sum": "regions",
    "nvtxsum": "regions",
    "nvtx_gpu_proj_sum": "regions",
    "nvtxgpuproj": "regions",
    "cuda_gpu_sum": "gpu_work",
    "gpusum": "gpu_work",
    "um_sum": "migrations",
    "um_total_sum": "migrations",
    "unifiedmemory": "migrations",
    "unifiedmemorytotals": "migrations",
    "osrt_sum": "os",
    "osrtsum": "os",
    "mpi_event_sum": "mpi",
}
"""The names that `nsys stats` scripts already hold."""


def find_report(name: str) -> Report:
    if report := REPORTS.get(ALIASES.get(name, name)):
        return report
    from difflib import get_close_matches

    close = get_close_matches(str(name), [*REPORTS, *ALIASES], n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise UsageError(f"unknown report {name!r}. {hint}The reports are {', '.join(REPORTS)}.")
