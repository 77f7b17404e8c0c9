"""The public functions."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from gputrace.errors import UsageError
from gputrace.execution.opening import open_arrow_session, open_session
from gputrace.model.options import ReadOptions, ReportOptions
from gputrace.runtime.progress import Progress, silent
from gputrace.trace import Comparison, Results, Trace

Input = str | os.PathLike[str]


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
    options = ReadOptions.parse(
        store=store,
        salvage=salvage,
        skip_bad=skip_bad,
        decimal=decimal,
        threads=threads,
        memory_limit=memory_limit,
        scheduler=scheduler,
    )
    return Trace(open_session(_as_names(inputs), options, progress or silent, for_reports=True))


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
    options = ReadOptions.parse(
        salvage=salvage,
        skip_bad=skip_bad,
        decimal=decimal,
        threads=threads,
        memory_limit=memory_limit,
        scheduler=scheduler,
    )
    folder = None if output is None else Path(output).resolve()
    return Trace(open_session(_as_names(inputs), options, progress or silent, folder))


def from_arrow(
    ops: Any = None,
    *,
    calls: Any = None,
    regions: Any = None,
    operators: Any = None,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    progress: Progress | None = None,
) -> Trace:
    """A trace of events that are already in memory.

    Each table is anything with the Arrow stream interface, such as a pyarrow, pandas or Polars
    table. `start_ns`, `end_ns` (whole nanoseconds) and `name` suffice. Other columns of the SQL
    view of the same name are used where present, such as `kind`, `device`, `stream`, `thread` and
    `correlation`; any further columns are ignored.

    Raises:
        TraceError: A table lacks a column, or a column has the wrong type.
    """
    tables = {"ops": ops, "calls": calls, "regions": regions, "operators": operators}
    options = ReadOptions.parse(threads=threads, memory_limit=memory_limit)
    return Trace(open_arrow_session(tables, options, progress or silent))


def diff(
    before: Trace | Input | Iterable[Input],
    after: Trace | Input | Iterable[Input],
    *,
    fail_on: str | Iterable[str] | None = None,
    per_step: bool | None = None,
    pair: str | Iterable[str] | Mapping[str, str] | None = None,
    **options: Any,
) -> Comparison:
    """What changed between two captures: the span, then the work by name and by context.

    Args:
        before: What `gputrace.open` takes, or an open trace, which stays open.
        after: Likewise.
        fail_on: Gates, such as "5%" or "kernel:gemm=10%". The result's `failed` is their outcome.
        per_step: By default, only if the captures hold different numbers of steps.
        pair: Kernels to compare though their names differ, as "gemm_v1=gemm_v2" or a mapping.
        options: Those of `gputrace.open` and, except for `by`, of `Trace.aggregate`.

    Raises:
        TraceError: An input cannot be read, an option is wrong, or a gate names nothing.
    """
    from gputrace.comparison.chosen_pairs import parse_pairs
    from gputrace.comparison.comparing import compare
    from gputrace.comparison.gates import parse_gate

    gate_texts = [fail_on] if isinstance(fail_on, str) else fail_on or ()
    gates = [parse_gate(text) for text in gate_texts]
    pairs = parse_pairs(pair)
    reading_names = (*ReadOptions.flags(), "progress")
    reading = {name: options.pop(name) for name in reading_names if name in options}
    reporting = ReportOptions.parse(**options)
    if reporting.by:
        raise UsageError("diff adds up all processes and devices, and takes no `by`")
    with ExitStack() as stack:
        first, second = (
            side if isinstance(side, Trace) else stack.enter_context(open(side, **reading))
            for side in (before, after)
        )
        sides = partial(_aggregate, first), partial(_aggregate, second)
        result = compare(sides, reporting, gates=gates, per_step=per_step, pairs=pairs)
        return Comparison(**vars(result))


def explain(name: str) -> dict[str, Any]:
    """What `name` means, as `gputrace explain -f json` prints it.

    There is always `name`, `kind` and `description`. `kind` is "unknown" if nothing has this name;
    `suggestions` then lists names that are close.
    """
    from gputrace.glossary.lookup import look_up

    return look_up(name)


def _aggregate(trace: Trace, reports: Iterable[str], options: ReportOptions) -> Results:
    return trace.aggregate(reports, **vars(options))


def _as_names(inputs: Input | Iterable[Input]) -> list[str]:
    try:
        listed = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
        return [os.fsdecode(name) for name in listed]
    except TypeError as error:
        raise UsageError(f"inputs must be a path or a list of paths: {error}") from None
