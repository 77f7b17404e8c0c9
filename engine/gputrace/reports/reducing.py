"""The first step of a run: each source on its own, on any machine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from gputrace.database import Database
from gputrace.options import Options
from gputrace.reports.catalogue import REPORTS
from gputrace.reports.selection import Selection
from gputrace.reports.spec import Reduction, Report
from gputrace.resources import Workers
from gputrace.timeline.source import Source

Grouping = tuple[str, ...]


@dataclass(frozen=True)
class Reduced:
    tables: dict[tuple[Grouping, str], pa.Table]
    found_within: bool


@dataclass(frozen=True)
class Plan:
    """The reductions that some reports need, each under its grouping."""

    options: Options
    steps: tuple[tuple[Grouping, Reduction], ...]

    @classmethod
    def of(cls, reports: Sequence[Report], options: Options, contents: frozenset[str]) -> "Plan":
        steps: dict[tuple[Grouping, Reduction], None] = {}
        wanted = [(report, grouping_of(report, options)) for report in reports]
        for report, grouping in wanted:
            if contents.intersection(report.reads):
                steps |= dict.fromkeys((grouping, reduction) for reduction in report.reductions)
                wanted += [(REPORTS[name], ()) for name in report.builds_on]
        return cls(options, tuple(steps))

    def reduce(self, source: Source, database: Database) -> Reduced:
        threads = source.resources.threads
        # Reductions wait for the sweeps that they start, so the two cannot share one pool.
        with Workers(threads) as sweeps, Workers(min(threads, 2)) as reductions:
            selections = {
                grouping: Selection(source, replace(self.options, by=grouping), database, sweeps)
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
