"""Every report, by name."""

from difflib import get_close_matches

from gputrace.errors import UsageError
from gputrace.reports import by_name, devices, gaps, hardware, percentages, regions
from gputrace.reports.activity import ACTIVITY
from gputrace.reports.findings import FINDINGS
from gputrace.reports.launches import LAUNCHES
from gputrace.reports.longest_gaps import LONGEST_GAPS
from gputrace.reports.spec import Report
from gputrace.reports.steps import STEPS

DEFAULT_REPORTS = (
    *(FINDINGS, devices.DEVICES, by_name.KERNELS, by_name.MEMORY, by_name.API),
    *(regions.REGIONS, gaps.GAPS, *hardware.REPORTS),
)
"""Given when none is asked for, as far as the input supports them."""

REPORTS = {
    report.name: report
    for report in (
        *DEFAULT_REPORTS,
        *(by_name.COMBINED, percentages.TREE, percentages.SHARES, LAUNCHES, regions.OPERATORS),
        *(STEPS, LONGEST_GAPS, gaps.GAP_HISTOGRAM, gaps.WAITS, devices.RANKS, ACTIVITY),
    )
}

ALIASES = {
    **dict.fromkeys(("cuda_gpu_kern_sum", "gpukernsum"), "kernels"),
    **dict.fromkeys(("cuda_api_sum", "cudaapisum"), "api"),
    **dict.fromkeys(("cuda_gpu_mem_time_sum", "cuda_gpu_mem_size_sum"), "memory"),
    **dict.fromkeys(("gpumemtimesum", "gpumemsizesum"), "memory"),
    **dict.fromkeys(("cuda_api_gpu_sum", "apigpusum"), "combined"),
    **dict.fromkeys(("cuda_kern_exec_sum", "kernexecsum"), "launches"),
    **dict.fromkeys(("nvtx_sum", "nvtxsum"), "regions"),
}
"""The names that `nsys stats` scripts already hold."""


def find_report(name: str) -> Report:
    if report := REPORTS.get(ALIASES.get(name, name)):
        return report
    close = get_close_matches(str(name), [*REPORTS, *ALIASES], n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise UsageError(f"unknown report {name!r}. {hint}The reports are {', '.join(REPORTS)}.")
