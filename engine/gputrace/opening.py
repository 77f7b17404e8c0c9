"""`open` and `convert`: inputs into stores."""

import os
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from gputrace.errors import InputError, UsageError
from gputrace.execution.runners import LocalRunner, Runner, convert_task
from gputrace.ingest.convert import Conversion
from gputrace.ingest.discover import Input, Inputs
from gputrace.model.notes import make_note
from gputrace.runtime.limits import Resources
from gputrace.runtime.progress import Progress, reporting_compilation, silent
from gputrace.runtime.scratch import Scratch
from gputrace.store.location import SUFFIX
from gputrace.store.store import Store
from gputrace.trace import Opened, Trace

_MOST_NAMED = 5


def open(
    inputs: Input | Iterable[Input],
    *,
    store: Input | None = None,
    salvage: bool = False,
    skip_bad: bool = False,
    decimal: str | None = None,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> Trace:
    """Open traces, converting those that have no fresh store yet.

    Args:
        inputs: A file, a store, a folder or a glob; or a list of them.
        store: The folder to keep stores in. By default `GPUTRACE_STORE`, else beside each input.
        salvage: Keep the whole events of a file that is cut short, instead of failing.
        skip_bad: Leave out, with a note, those of several inputs that cannot be read.
        decimal: "." or ",", for text files whose numbers could be read either way.
        threads: By default, as many as the process is allowed.
        memory_limit: Bytes, or text such as "2GB". What exceeds it goes to temporary files.
        scheduler: A Dask scheduler's address or a `distributed.Client`, to work on its cluster.
        progress: Called with a stage, the amount done and the total (0 if unknown).

    Raises:
        TraceError: An input cannot be read, or an argument is wrong.
    """
    return _open(
        inputs, store, salvage, skip_bad, decimal, threads, memory_limit, scheduler, progress, None
    )


def convert(
    inputs: Input | Iterable[Input],
    output: Input | None = None,
    *,
    salvage: bool = False,
    skip_bad: bool = False,
    decimal: str | None = None,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> Trace:
    """Like `open`, but the store is the folder `output`; several stores go inside it."""
    place = None if output is None else Path(output).resolve()
    return _open(
        inputs, None, salvage, skip_bad, decimal, threads, memory_limit, scheduler, progress, place
    )


def _open(
    inputs: Input | Iterable[Input],
    store: Input | None,
    salvage: bool,
    skip_bad: bool,
    decimal: str | None,
    threads: int | None,
    memory_limit: int | str | None,
    scheduler: Any,
    progress: Progress | None,
    output: Path | None,
) -> Trace:
    if decimal not in (None, ".", ","):
        raise UsageError(f"--decimal must be . or , and not {decimal!r}")
    names = _as_names(inputs)
    resources = Resources.allowed(threads, memory_limit)
    parent = output or store or os.environ.get("GPUTRACE_STORE")
    with ExitStack() as on_failure:
        scratch = on_failure.enter_context(closing(Scratch()))
        found = Inputs(Path(parent) if parent else None, scratch, salvage, decimal)
        found.collect(names)
        _check(found.errors, skip_bad and bool(found.conversions))
        runner: Runner = LocalRunner(resources)
        if scheduler is not None:
            from gputrace.execution.cluster import ClusterRunner

            runner = ClusterRunner(scheduler, resources.memory if memory_limit else None)
        on_failure.callback(runner.close)
        opened = Opened(names, resources, runner, scratch, progress or silent)
        conversions = _redirected(found.conversions, output) if output else found.conversions
        with reporting_compilation(opened.progress):
            if len(conversions) == 1 and scheduler is None:
                opened.lone = conversions[0].run(resources, opened.progress)
                opened.stores = [opened.lone.store]
            else:
                found.errors += _convert_all(conversions, opened)
        _check(found.errors, skip_bad and bool(opened.stores))
        for code, files in (("skipped_inputs", found.errors), ("ignored_files", found.ignored)):
            if files:
                opened.notes.append(make_note(code, len(files), _listed(files, " | ")))
        on_failure.pop_all()
    return Trace(opened)


def _as_names(inputs: Input | Iterable[Input]) -> list[str]:
    try:
        listed = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
        return [os.fsdecode(name) for name in listed]
    except TypeError as error:
        raise UsageError(f"inputs must be a path or a list of paths: {error}") from None


def _redirected(conversions: list[Conversion], output: Path) -> list[Conversion]:
    for conversion in conversions:
        if conversion.paths == (conversion.target,):
            raise UsageError(f"{conversion.labels[0]} is a store already; copy its folder instead")
    if len(conversions) == 1:
        return [replace(conversions[0], target=output)]
    return [replace(c, target=output / f"{c.target.stem}{SUFFIX}") for c in conversions]


def _convert_all(conversions: list[Conversion], opened: Opened) -> list[InputError]:
    outcomes = {}
    for number, outcome in opened.runner.map(convert_task, conversions):
        outcomes[number] = outcome
        opened.progress("reading", len(outcomes), len(conversions))
    errors = []
    for number, conversion in enumerate(conversions):
        if isinstance(outcome := outcomes[number], InputError):
            errors.append(outcome)
        else:
            opened.stores.append(Store(outcome, conversion.target))
    return errors


def _check(errors: list[InputError], skipping: bool) -> None:
    if errors and not skipping:
        raise errors[0] if len(errors) == 1 else InputError(_listed(errors, "\n"))


def _listed(items: list[InputError] | list[str], separator: str) -> str:
    more = [f"and {len(items) - _MOST_NAMED} more"] * (len(items) > _MOST_NAMED)
    return separator.join([*map(str, items[:_MOST_NAMED]), *more])
