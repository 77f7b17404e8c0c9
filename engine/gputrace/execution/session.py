"""A set of open sources, and the runs over them. One file and many take the same path."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from gputrace.execution.batches import batches_of, reduce_batch
from gputrace.execution.invocation import invocation_of
from gputrace.execution.kept import KeptReports, find_health
from gputrace.execution.merge import Merging
from gputrace.execution.only_named import with_least_work
from gputrace.execution.plan import Plan, Wanted, check_options, default_reports
from gputrace.execution.reduce import Reduced, ReduceTask
from gputrace.execution.revisit import Make, RevisitTask, revisit_source
from gputrace.execution.runners import Item, LocalRunner, Result, Runner
from gputrace.execution.sections import section_of
from gputrace.model.formats import Format
from gputrace.model.notes import Note, distinct_notes, make_note, merge_notes
from gputrace.model.options import ReadOptions, ReportOptions
from gputrace.model.results import Section
from gputrace.model.tables import Content
from gputrace.reports.catalogue import RUNNABLE
from gputrace.reports.selected import SELECTED
from gputrace.reports.spec import Made, Report
from gputrace.runtime.limits import Resources
from gputrace.runtime.machine import Machine, open_machine
from gputrace.runtime.processes import Step
from gputrace.runtime.progress import Progress
from gputrace.runtime.threads import Workers
from gputrace.store.migration import in_current_format
from gputrace.store.store import Store
from gputrace.timeline.health import Health
from gputrace.timeline.selection import Selection


class Session:
    """For one thread at a time. Its opener fills `stores` and `input_notes`."""

    def __init__(self, inputs: Sequence[str], options: ReadOptions, progress: Progress) -> None:
        """`inputs` are as the user gave them."""
        self.options = options
        self.stores: list[Store] = []
        self.input_notes: list[Note] = []
        self.inputs = inputs
        self._health: dict[Store, Health] = {}
        resources = Resources.allowed(options.threads, options.memory_limit)
        self._cleanup = ExitStack()
        self.machine = self._cleanup.enter_context(open_machine(resources, progress))
        self._runner: Runner = LocalRunner(self.machine)
        if options.scheduler is not None:
            from gputrace.execution.cluster import ClusterRunner

            memory = resources.memory if options.memory_limit else None
            self._runner = ClusterRunner(options.scheduler, memory)
        self._cleanup.callback(self._runner.close)

    def close(self) -> None:
        self._cleanup.close()
        for store in self.stores:
            store.files.release()

    @property
    def contents(self) -> frozenset[Content]:
        return frozenset().union(*(store.manifest.contents for store in self.stores))

    @property
    def has_several_ranks(self) -> bool:
        processes = {
            (store, run.process)
            for store in self.stores
            for part in store.parts("ops")
            for run in part.runs
        }
        return len(processes) > 1

    def for_each(
        self,
        stage: str,
        task: Callable[[Item, Machine], Result],
        items: Sequence[Item],
        *,
        locally: bool = False,
        meanwhile: Sequence[Step] = (),
    ) -> Iterator[tuple[int, Result]]:
        """Each item's number and result, in any order. With `meanwhile`, it runs `locally`."""
        if not items:
            return
        runner = LocalRunner(self.machine, meanwhile) if locally or meanwhile else self._runner
        total = sum(item.sources for item in items)
        done = 0
        for number, result in runner.map(task, items):
            for _ in range(items[number].sources):
                done += 1
                if total > 1:
                    self.machine.progress(stage, done, total)
            yield number, result

    def notes(self) -> list[Note]:
        """One note per code, with its count over all sources."""
        self.check_health()
        notes = []
        for store in self.stores:
            for note in self.notes_of(store):
                if len(self.stores) > 1:
                    note = replace(note, message=f"{note.message} First in {store.manifest.path}.")
                notes.append(note)
        return merge_notes([*notes, *self.input_notes])

    @property
    def knows_health(self) -> bool:
        """Whether `notes` needs no sweep."""
        return all(store in self._health for store in self.stores)

    def check_health(self) -> None:
        """Sweep the sources whose health is not known yet."""
        for _ in self._reduce(Plan(ReportOptions())):
            pass

    def aggregate(
        self, asked: Sequence[Report], options: ReportOptions, format: Format | None = None
    ) -> tuple[list[Section], list[Note]]:
        """With none asked for, the reports that the sources suit. With a `format`, the sections
        are good for that alone."""
        reports = list(asked) or default_reports(self.contents, options, self.has_several_ranks)
        check_options(reports, options, self.contents)
        aggregate = partial(self._aggregate, options=options, format=format, asked=bool(asked))
        if format == Format.TABLE and not asked:
            return with_least_work(aggregate, reports, options)
        return aggregate(reports)

    def _aggregate(
        self, reports: Sequence[Report], options: ReportOptions, format: Format | None, asked: bool
    ) -> tuple[list[Section], list[Note]]:
        checks = [SELECTED] if options.names_region else []
        planned = reports
        if not asked:
            planned = [RUNNABLE.get(report.default_with, report) for report in reports]
        with self.merged([*checks, *planned], options) as merging:
            if not asked:
                reports = [report for report in reports if merging.suits_default(report)]
            wanted = [Wanted(report.name, report.grouping_under(options)) for report in reports]
            sections = []
            notes = [note for check in checks for note in merging.report(Wanted(check.name)).notes]
            has_rows = False
            for report, merged in zip(reports, map(merging.report, wanted), strict=True):
                notes += merged.notes
                is_empty = not any(map(len, merged.rows))
                has_rows = has_rows or not is_empty
                if asked or not (is_empty and report.only_with_rows):
                    section = section_of(report, merged.rows, options, format)
                    sections.append(replace(section, notes=tuple(merged.notes)))
        if options.narrowed and not has_rows:
            notes.append(make_note("empty_selection", 1))
        return sections, [*merging.source_notes, *self.not_stored(reports), *distinct_notes(notes)]

    @contextmanager
    def merged(self, reports: Sequence[Report], options: ReportOptions) -> Iterator[Merging]:
        """The reports, in one pass over the sources. Their rows last as long as the context."""
        wanted = [Wanted(report.name, report.grouping_under(options)) for report in reports]
        merging = self._merging(options)
        try:
            plan = Plan.of(wanted, options, self.contents, merging.take_kept)
            if plan.partials and self.machine.resources.has_room_to_prepare:
                self.machine.database.start_ahead()
            for reduced in self._reduce(plan):
                merging.add_partials(reduced.partials)
            with self.machine.database.on_one_thread() if merging.is_small else nullcontext():
                merging.run(plan, self.notes())
            yield merging
        finally:
            merging.discard()

    def kept(self, options: ReportOptions) -> KeptReports:
        return KeptReports(self.stores, options, invocation_of(self.inputs, self.options, options))

    def _merging(self, options: ReportOptions) -> Merging:
        kept = self.kept(options)
        return Merging(
            options=options,
            manifests=[store.manifest for store in self.stores],
            contents=self.contents,
            invocation=kept.invocation,
            machine=self.machine,
            kept=kept,
            open_selections=self.selections,
            revisit=self.revisit,
        )

    @contextmanager
    def selections(self, options: ReportOptions) -> Iterator[Iterator[Selection]]:
        """On this machine. After `check_health`."""
        with Workers(self.machine.resources.sweep_threads) as workers:

            def select(store: Store) -> Selection:
                current = in_current_format(store, self.machine.scratch, workers)
                faults = self._health[store].faults
                is_only = len(self.stores) == 1
                return Selection(
                    current, options, self.machine, workers, faults, is_only_source=is_only
                )

            yield map(select, self.stores)

    def revisit(
        self, options: ReportOptions, make: Make[Made], given: Mapping[int, object]
    ) -> dict[int, Made]:
        """See `Merger.revisit`. After `check_health`."""
        made = dict(self.for_each_selection("second pass", options, make, given))
        return {index: made[index] for index in sorted(made)}

    def for_each_selection(
        self,
        stage: str,
        options: ReportOptions,
        make: Make[Made],
        given: Mapping[int, object],
        *,
        locally: bool = False,
    ) -> Iterator[tuple[int, Made]]:
        """The index of each source in `given`, and what `make` gives for it, in any order. After
        `check_health`."""
        tasks = []
        is_only_source = len(self.stores) == 1
        for index in sorted(given):
            store = self.stores[index]
            health = self._health[store]
            tasks.append(
                RevisitTask(store, index, health, options, make, given[index], is_only_source)
            )
        for number, made in self.for_each(stage, revisit_source, tasks, locally=locally):
            yield tasks[number].source_index, made

    def _reduce(self, plan: Plan) -> Iterator[Reduced]:
        """Sources whose health is not known yet are checked on the way."""
        tasks = []
        is_only_source = len(self.stores) == 1
        for index, store in enumerate(self.stores):
            health = self._health.get(store)
            if health is None:
                health = find_health(store)
            if health is not None:
                self._health[store] = health
            if plan.partials or health is None:
                tasks.append(ReduceTask(store, index, plan, health, is_only_source))
        batches = list(batches_of(tasks, self.machine.resources.threads))
        for number, reduced in self.for_each("aggregating", reduce_batch, batches):
            self._health.update(zip(batches[number].stores, reduced.healths, strict=True))
            yield reduced

    def notes_of(self, store: Store) -> list[Note]:
        return merge_notes([*store.manifest.notes, *self._health[store].notes])

    def not_stored(self, reports: Sequence[Report]) -> list[Note]:
        lacking = {}
        for store in self.stores:
            manifest = store.manifest
            needs = (
                what
                for report in reports
                if manifest.contents.intersection(report.reads)
                for what in report.needs
            )
            if absent := sorted({what for what in needs if not manifest.has_captured(what)}):
                lacking[manifest.path] = absent
        if not lacking:
            return []
        path, absent = next(iter(lacking.items()))
        return [make_note("not_stored", len(lacking), f"That of {path} lacks {', '.join(absent)}.")]

    def check_not_replaced(self) -> None:
        for store in self.stores:
            store.check_not_replaced()
