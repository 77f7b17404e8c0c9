"""From a user's inputs to a session."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from gputrace.errors import InputError, UsageError
from gputrace.execution.preparing import preparing_steps
from gputrace.execution.session import Session
from gputrace.ingest.arrow_tables import store_of_tables
from gputrace.ingest.convert import Conversion, convert_source
from gputrace.ingest.discover import discover
from gputrace.model.labels import label_of
from gputrace.model.notes import make_note
from gputrace.model.options import ReadOptions
from gputrace.runtime.processes import most_children
from gputrace.runtime.progress import Progress, reporting_compilation
from gputrace.store.files import is_store
from gputrace.store.location import SUFFIX

_MOST_NAMED = 5


def open_session(
    inputs: Sequence[str],
    options: ReadOptions,
    progress: Progress,
    output: Path | None = None,
    *,
    for_reports: bool = False,
) -> Session:
    """With `output`, that folder is the store; several stores go inside it."""
    with ExitStack() as on_failure, reporting_compilation(progress):
        session = Session(inputs, options, progress)
        on_failure.callback(session.close)
        # The scheduler's client cannot travel with a conversion.
        reading = replace(options, scheduler=None, store=output or options.store)
        found = discover(inputs, reading, session.machine.scratch)
        errors = found.errors
        _check(errors, skipping=options.skip_bad and bool(found.conversions))
        conversions = _redirected(found.conversions, output) if output else found.conversions
        prepares = for_reports and _has_room_for_a_child(session) and _may_take_long(conversions)
        steps = preparing_steps(session.machine.database) if prepares else []
        outcomes = dict(session.for_each("reading", convert_source, conversions, meanwhile=steps))
        for _, outcome in sorted(outcomes.items()):
            if isinstance(outcome, InputError):
                errors.append(outcome)
            else:
                session.stores.append(outcome)
        _check(errors, skipping=options.skip_bad and bool(session.stores))
        for stores, listing in found.listings.items():
            listing.keep(stores)
        if found.cut_short:
            detail = _listed(found.cut_short, " | ")
            session.input_notes.append(make_note("truncated", len(found.cut_short), detail))
        if errors:
            detail = _listed(errors, " | ")
            session.input_notes.append(make_note("skipped_inputs", len(errors), detail))
        if found.ignored:
            detail = _listed(found.ignored, " | ")
            session.input_notes.append(make_note("ignored_files", len(found.ignored), detail))
        on_failure.pop_all()
    return session


def open_arrow_session(
    tables: Mapping[str, Any], options: ReadOptions, progress: Progress
) -> Session:
    session = Session([], options, progress)
    with ExitStack() as on_failure:
        on_failure.callback(session.close)
        session.stores.append(store_of_tables(tables, session.machine))
        on_failure.pop_all()
    return session


def _has_room_for_a_child(session: Session) -> bool:
    return most_children(session.machine.resources) > 1 and session.options.scheduler is None


def _may_take_long(conversions: list[Conversion]) -> bool:
    """Several that have their stores are soon checked, and their reports may have been kept."""
    return len(conversions) == 1 or not all(is_store(each.target) for each in conversions)


def _redirected(conversions: list[Conversion], output: Path) -> list[Conversion]:
    for conversion in conversions:
        if conversion.is_of_store:
            raise UsageError(f"{conversion.labels[0]} is a store already; copy its folder instead")
    if len(conversions) == 1:
        return [replace(conversions[0], target=output)]
    return [replace(each, target=output / f"{each.target.stem}{SUFFIX}") for each in conversions]


def _check(errors: list[InputError], *, skipping: bool) -> None:
    if errors and not skipping:
        raise errors[0] if len(errors) == 1 else InputError(_listed(errors, "\n"))


def _listed(items: Sequence[InputError | str], separator: str) -> str:
    named = [label_of(str(item)) for item in items[:_MOST_NAMED]]
    if len(items) > _MOST_NAMED:
        named.append(f"and {len(items) - _MOST_NAMED} more")
    return separator.join(named)
