"""Reports over hardware metrics."""

from gputrace.reports.hardware import (
    instructions,
    kernel_metrics,
    memory_access,
    metrics,
    source,
    stalls,
)
from gputrace.reports.hardware.findings import FINDINGS_BUILD_ON, hardware_findings
from gputrace.reports.spec import Report

REPORTS: tuple[Report, ...] = (
    kernel_metrics.REPORT,
    metrics.REPORT,
    stalls.REPORT,
    instructions.REPORT,
    memory_access.REPORT,
    source.REPORT,
)

__all__ = ["FINDINGS_BUILD_ON", "REPORTS", "hardware_findings"]
