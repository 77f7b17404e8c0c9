"""Which sweeps a source can do without, since the rules that read them cannot speak."""

from gputrace.reports.findings.evidence import is_notable
from gputrace.timeline.outline import Bounds
from gputrace.timeline.selection import Selection


def may_idle_notably(selection: Selection) -> bool:
    bounds = _bounds_of_run(selection)
    return bounds is None or is_notable(bounds.span_ns - bounds.least_busy_ns, bounds.span_ns)


def may_run_kernels_notably(selection: Selection) -> bool:
    bounds = _bounds_of_run(selection)
    return bounds is None or is_notable(bounds.kernel_ns, bounds.span_ns)


def _bounds_of_run(selection: Selection) -> Bounds | None:
    """Of several sources, each counts, since the others may make the total notable."""
    return selection.bounds() if selection.is_only_source else None
