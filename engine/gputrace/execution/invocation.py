"""The commands that select the same events as a run, for findings to build on."""

import glob
import shlex
from collections.abc import Sequence

from gputrace.model.labels import label_of
from gputrace.model.options import ReadOptions, ReportOptions
from gputrace.model.record import record
from gputrace.model.shared_start import shared_start

_FEW_INPUTS = 4


@record
class Invocation:
    aggregate: str
    export: str
    """It selects nothing, since a finding gives it a window of its own."""


def invocation_of(
    inputs: Sequence[str], reading: ReadOptions, reporting: ReportOptions
) -> Invocation:
    """Events that were handed over in memory have no inputs."""
    names = _as_glob(inputs) if len(inputs) > _FEW_INPUTS else inputs
    opening = [*map(label_of, names or ["INPUT..."]), *reading.selecting_arguments()]
    return Invocation(
        aggregate=shlex.join(["gputrace", "aggregate", *opening, *reporting.selecting_arguments()]),
        export=shlex.join(["gputrace", "export", *opening]),
    )


def _as_glob(inputs: Sequence[str]) -> Sequence[str]:
    """One pattern, if it finds just these: a shell has usually expanded one."""
    prefix = shared_start(inputs)
    backwards = [name.removeprefix(prefix)[::-1] for name in inputs]
    suffix = shared_start(backwards)[::-1]
    pattern = f"{glob.escape(prefix)}*{glob.escape(suffix)}"
    found = glob.glob(pattern)  # noqa: PTH207
    return [pattern] if sorted(found) == sorted(inputs) else inputs
