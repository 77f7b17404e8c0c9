"""What a run must work out."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gputrace.errors import UsageError
from gputrace.model.groupings import Grouping
from gputrace.model.options import ReportOptions
from gputrace.model.record import record
from gputrace.model.tables import Content
from gputrace.reports.catalogue import DEFAULT_REPORTS, REPORTS, RUNNABLE
from gputrace.reports.spec import Partial, Report


class Wanted(NamedTuple):
    report: str
    grouping: Grouping = ()


@record
class Plan:
    """It can be sent to another machine."""

    options: ReportOptions
    wanted: Sequence[Wanted] = ()

    @classmethod
    def of(
        cls,
        asked: Sequence[Wanted],
        options: ReportOptions,
        contents: frozenset[Content],
        is_ready: Callable[[Wanted], bool],
    ) -> "Plan":
        """With the reports that those build on, but without those that are ready or empty."""
        waiting = list(asked)
        needed: list[Wanted] = []
        while waiting:
            wanted = waiting.pop(0)
            report = RUNNABLE[wanted.report]
            if (
                wanted not in needed
                and contents.intersection(report.reads)
                and not is_ready(wanted)
            ):
                needed.append(wanted)
                waiting += map(Wanted, report.builds_on)
        return cls(options, needed)

    def stages(self) -> Iterator[list[Wanted]]:
        """Each report in the first stage after those that it builds on."""
        waiting = list(self.wanted)
        while waiting:
            names = {wanted.report for wanted in waiting}
            stage = [each for each in waiting if names.isdisjoint(RUNNABLE[each.report].builds_on)]
            yield stage
            waiting = [wanted for wanted in waiting if wanted not in stage]

    def uses_of(self, wanted: Wanted) -> int:
        """How many of the others build on it."""
        return sum(wanted.report in RUNNABLE[other.report].builds_on for other in self.wanted)

    @property
    def partials(self) -> list[tuple[Partial, Grouping]]:
        """Each once, however many reports use it."""
        pairs = [
            (each, grouping) for name, grouping in self.wanted for each in RUNNABLE[name].partials
        ]
        return list(dict.fromkeys(pairs))


def default_reports(
    contents: frozenset[Content], options: ReportOptions, has_several_ranks: bool
) -> list[Report]:
    if options.scale:
        return [REPORTS["what_if"]]
    chosen = []
    for name in DEFAULT_REPORTS:
        report = REPORTS[name]
        if report.compares_ranks and not has_several_ranks:
            continue
        candidates = [report]
        if options.match is not None and report.explained_by:
            candidates.append(REPORTS[report.explained_by])
        for each in candidates:
            if contents.intersection(each.reads):
                chosen.append(each)
    return chosen


def check_options(
    reports: Sequence[Report], options: ReportOptions, contents: frozenset[Content]
) -> None:
    for grouping in options.by:
        if not any(grouping in report.by or report.has_keys_of(grouping) for report in reports):
            able = ", ".join(report.name for report in REPORTS.values() if grouping in report.by)
            names = ", ".join(report.name for report in reports)
            raise UsageError(f"--by {grouping} does not apply to {names}; it does to {able}")
    if options.scale and REPORTS["what_if"] not in reports:
        raise UsageError("--scale applies only to what_if; add -r what_if")
    if options.windowed and "timeline" not in contents:
        raise UsageError("the input has no timestamps, so no window can be picked")
