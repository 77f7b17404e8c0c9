"""The first step of a run: each source on its own, on any machine."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import pyarrow as pa

from gputrace.model.options import Options
from gputrace.reports.catalogue import REPORTS
from gputrace.reports.selection import Selection
from gputrace.reports.spec import Reduction, Report
from gputrace.runtime.database import Database
from gputrace.runtime.threads import Workers
from gputrace.timeline.source import Source

Grouping = tuple[str, ...]
Wanted = tuple[str, Grouping]
"""A report's name, and its grouping."""


@dataclass(frozen=True)
class Reduced:
    tables: dict[tuple[Grouping, str], pa.Table]
    found_within: bool


@dataclass(frozen=True)
class Plan:
    """Reports to work out, each under its grouping."""

    options: Options
    wanted: Sequence[Wanted]

    @classmethod
    def of(
        cls,
        reports: Sequence[Report],
        options: Options,
        contents: frozenset[str],
        ready: Container[Wanted],
    ) -> "Plan":
        """With the reports that those build on, but without those that are ready or empty."""
        wanted = [(report.name, grouping_of(report, options)) for report in reports]
        needed: dict[Wanted, None] = {}
        for name, grouping in wanted:
            if contents.intersection(REPORTS[name].reads) and (name, grouping) not in ready:
                needed[name, grouping] = None
                wanted += [(other, ()) for other in REPORTS[name].builds_on]
        return cls(options, list(needed))

    @property
    def steps(self) -> list[tuple[Grouping, Reduction]]:
        """Each reduction once. That of regions takes longest, so it starts first."""
        wanted = sorted(self.wanted, key=lambda report: report[0] != "regions")
        return list({(by, step): None for name, by in wanted for step in REPORTS[name].reductions})

    def reduce(self, source: Source, database: Database) -> Reduced:
        threads = source.resources.threads
        # Reductions wait for the sweeps that they start, so the two cannot share one pool.
        with Workers(threads) as sweeps, Workers(min(threads, 2)) as reductions:
            selections = {
                grouping: Selection(source, self.options.grouped_by(grouping), database, sweeps)
                for grouping, _ in self.steps
            }
            running = [
                reductions.submit(step, selections[grouping]) for grouping, step in self.steps
            ]
            tables = {
                (grouping, name): table
                for (grouping, _), future in zip(self.steps, running, strict=True)
                for name, table in future.result().items()
            }
        return Reduced(tables, any(selection.found_within for selection in selections.values()))


def grouping_of(report: Report, options: Options) -> Grouping:
    """The part of `by` that changes a report's rows."""
    own = {column.name for column in report.columns}
    adding = (by for by in report.by if not own.issuperset(Options(by=(by,)).keys))
    return tuple(by for by in adding if by in options.by)
