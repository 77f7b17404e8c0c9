"""The views that a user's SQL sees, with those parts made that the query reads."""

import math
import re
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from functools import partial

import pyarrow as pa

from gputrace.execution.missing_context import missing_context
from gputrace.execution.op_rows import find_op_rows, wanted_of_sources
from gputrace.execution.plan import Wanted
from gputrace.execution.sections import section_of_query
from gputrace.execution.session import Session
from gputrace.model import frameworks
from gputrace.model.columns import schema_of
from gputrace.model.formats import Format
from gputrace.model.notes import Note, distinct_notes, make_note
from gputrace.model.options import ReportOptions
from gputrace.model.results import Section
from gputrace.model.tables import SCHEMAS
from gputrace.reports.catalogue import REPORTS
from gputrace.reports.spec import Report
from gputrace.runtime.database import Relation
from gputrace.runtime.spill import Spill
from gputrace.runtime.sql import Sql, alias, sql_file, words_of
from gputrace.runtime.user_query import Deferred, Reads, Views, run_user_query
from gputrace.store.views import STORE_VIEWS, notes_table, relations, with_source_index
from gputrace.timeline.op_columns import FOUND_INTEGERS, FOUND_TEXTS
from gputrace.timeline.steps import no_such_step

_REPORT_VIEWS = {f"report_{name}": report for name, report in REPORTS.items()}
VIEWS = (*STORE_VIEWS, *_REPORT_VIEWS)
ALIASES = {report.name: view for view, report in _REPORT_VIEWS.items() if report.name not in VIEWS}

_RECORDED_INPUTS = ("dims", "types", "arguments")
_KEY_OF = {"stack": "frame"} | dict.fromkeys(_RECORDED_INPUTS, "shape")
"""For a column that is no `--by` key: the one that is recorded with it."""

_FIRST_OPS = re.compile(r"(?ai)\s*(?:select\s*\*\s*)?from\s+ops\s+limit\s+(\d{1,18})[\s;]*")
"""A first look at a trace, which any ops answer. It names no column, so it gets no note on one."""


def _stored_with(table: str, texts: Sequence[str], integers: Sequence[str] = ()) -> Deferred:
    ids_of_texts = {f"{name}_id" for name in texts}
    stored = with_source_index(SCHEMAS[table].empty_table(), 0).schema
    types = {field.name: field.type for field in stored if field.name not in ids_of_texts}
    types |= dict.fromkeys(texts, pa.string())
    types |= dict.fromkeys(integers, pa.int64())
    return Deferred(pa.schema(types), frozenset((*texts, *integers)))


_OPS = _stored_with("ops", FOUND_TEXTS, FOUND_INTEGERS)
_OPERATORS = _stored_with("operators", ("shape", *_RECORDED_INPUTS))
_DEFERRED = {
    "detailed_ops": _OPS,
    "detailed_operators": _OPERATORS,
    **{view: Deferred(schema_of(report.columns_by(()))) for view, report in _REPORT_VIEWS.items()},
}


def run_sql(
    session: Session, query: str, options: ReportOptions, format: Format | None
) -> tuple[Section, list[Note]]:
    """The rows, and the notes on the sources and on what the query read."""
    database = session.machine.database
    source_notes = session.notes()
    notes = [(store.manifest.path, session.notes_of(store)) for store in session.stores]
    stored = relations(session.stores, database) | {"notes": notes_table(notes)}
    session.check_not_replaced()
    with ExitStack() as cleanup:
        cleanup.callback(session.check_not_replaced)
        maker = _ViewMaker(session, query, options, stored, cleanup)
        views = Views(VIEWS, ALIASES, stored, _DEFERRED, maker.make)
        gather = partial(section_of_query, top=options.top, format=format)
        section = run_user_query(database, query, views, gather)
    return section, [*source_notes, *distinct_notes(maker.notes)]


class _ViewMaker:
    def __init__(
        self,
        session: Session,
        query: str,
        options: ReportOptions,
        stored: dict[str, Relation],
        cleanup: ExitStack,
    ) -> None:
        self.notes: list[Note] = []
        self._session = session
        self._database = session.machine.database
        self._manifests = [store.manifest for store in session.stores]
        # Only columns that are named get notes: who asks for all expects some to be null.
        self._words = words_of(query)
        self._enough_ops = _enough_ops(query, options)
        self._options = options
        self._stored = stored
        self._cleanup = cleanup

    def make(self, reads: Reads) -> dict[str, Relation]:
        made: dict[str, Relation] = {}
        if reports := [report for view, report in _REPORT_VIEWS.items() if view in reads]:
            made |= self._reports(reports)
        if "detailed_ops" in reads:
            made |= self._ops(reads["detailed_ops"])
        if "detailed_operators" in reads:
            made |= self._operators(reads["detailed_operators"])
        return made

    def _reports(self, reports: Sequence[Report]) -> dict[str, Relation]:
        merging = self._cleanup.enter_context(self._session.merged(reports, self._options))
        self.notes += self._session.not_stored(reports)
        made = {}
        for report in reports:
            merged = merging.report(Wanted(report.name))
            self.notes += merged.notes
            made[f"made_report_{report.name}"] = self._database.spilled(merged.rows)
        return made

    def _ops(self, columns: frozenset[str]) -> dict[str, Relation]:
        if not columns & _OPS.optional:
            return {"made_detailed_ops": alias("stored_ops")}
        rows, texts = self._sweep_ops(sorted(columns - {"source_index"}))
        if not rows:
            return {"made_detailed_ops": _OPS.schema.empty_table()}
        found_texts = columns.intersection(FOUND_TEXTS)
        keys = {f"{name}_id": _KEY_OF.get(name, name) for name in sorted(found_texts & self._words)}
        self.notes += missing_context(keys, rows, self._manifests)
        joins = _text_joins("op_texts", found_texts)
        return {
            "made_detailed_ops": _joined("op_rows", joins, reads=("op_texts",)),
            "op_rows": self._database.spilled(rows),
            "op_texts": texts,
        }

    def _sweep_ops(self, columns: Sequence[str]) -> tuple[Spill, pa.Table]:
        """On this machine even with a cluster: the query runs here, and reads the rows."""
        session = self._session
        options = self._options
        wanted = wanted_of_sources(session.stores, columns, self._enough_ops)
        rows = Spill(session.machine.scratch)
        self._cleanup.callback(rows.discard)
        texts = []
        has_steps = False
        swept = session.for_each_selection("sweeping", options, find_op_rows, wanted, locally=True)
        for _, found in swept:
            rows.take_over(found.rows)
            texts.append(found.texts)
            has_steps = has_steps or found.has_steps
        if "step" in columns and not has_steps:
            if options.step is not None:
                raise no_such_step(options.step)
            if "step" in self._words:
                self.notes.append(make_note("no_steps", 1))
        return rows, pa.concat_tables(texts)

    def _operators(self, columns: frozenset[str]) -> dict[str, Relation]:
        joins = _text_joins("stored_details", columns.intersection(_RECORDED_INPUTS))
        reads = ["stored_details"]
        keys = {
            name: _KEY_OF.get(name, name) for name in columns & _OPERATORS.optional & self._words
        }
        self.notes += missing_context(keys, (), self._manifests)
        if "shape" in columns:
            joins["shape"] = (
                "LEFT JOIN shapes AS shape ON shape.source_index = t.source_index "
                "AND shape.dims_id = t.dims_id AND shape.types_id IS NOT DISTINCT FROM t.types_id"
            )
            reads.append("shapes")
        return {
            "made_detailed_operators": _joined("stored_operators", joins, reads),
            "shapes": self._shapes,
        }

    def _shapes(self) -> pa.Table:
        inputs = self._database.query(sql_file(__file__, "operator_inputs"), self._stored, {})
        texts = map(frameworks.shape_text, inputs["dims"].to_pylist(), inputs["types"].to_pylist())
        return inputs.append_column("text", pa.array(texts, pa.large_string()))


def _enough_ops(query: str, options: ReportOptions) -> float:
    """How many are enough for the query. Only all sources can show that `step` names nothing."""
    first_look = _FIRST_OPS.fullmatch(query)
    return int(first_look[1]) if first_look and options.step is None else math.inf


def _text_joins(texts: str, columns: Collection[str]) -> dict[str, str]:
    return {
        name: f"LEFT JOIN {texts} AS {name} "
        f"ON {name}.source_index = t.source_index AND {name}.detail_id = t.{name}_id"
        for name in sorted(columns)
    }


def _joined(rows: str, joins: dict[str, str], reads: Sequence[str]) -> Sql:
    """`rows` as `t`, with the `text` of each join as a column of its name."""
    columns = ", ".join(["t.*", *(f"{name}.text AS {name}" for name in joins)])
    return Sql(f"SELECT {columns} FROM {rows} AS t {' '.join(joins.values())}", (rows, *reads))
