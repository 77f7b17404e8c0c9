"""`findings`: the few things most worth knowing, in plain sentences.

A rule speaks when the time at stake is at least `NOTABLE_PCT` of the devices' summed spans. It
states what was measured, and names a cause only where the trace shows one.
"""

from collections.abc import Sequence

import pyarrow as pa

from gputrace.model.columns import Column
from gputrace.model.notes import Note
from gputrace.reports.common_columns import DEVICE_KEYS
from gputrace.reports.spec import Merger, Report

MOST_FINDINGS = 5


def _merge(merger: Merger) -> pa.Table:
    """The rules are a report of their own, so that kept findings need not import them."""
    merger.pass_on_notes("ranking")
    return merger.report("ranking")


def _nothing_found(notes: Sequence[Note]) -> str:
    messages = {note.code: note.message for note in notes}
    return messages.get("not_judged", "Nothing stands out.")


FINDINGS = Report(
    "findings",
    f"At most {MOST_FINDINGS} plain statements, ranked by the time at stake.",
    (
        Column("rule", "text", "The rule that spoke."),
        Column("at_stake_ns", "ns", "The time that the finding is about. Findings may overlap."),
        Column("text", "prose", "What was measured, any doubt on it, and the usual remedy."),
        Column("command", "prose", "The command that shows more."),
        Column(
            "start_ns",
            "instant",
            "When the moment that it is about, or its worst instance, begins, as `--start` takes "
            "it. Null if it has none.",
        ),
        Column("end_ns", "instant", "When that moment ends."),
        *DEVICE_KEYS,
        Column(
            "export_command",
            "prose",
            "The command that writes that moment and its surroundings for Perfetto.",
        ),
    ),
    merge=_merge,
    drawing="sentences",
    when_empty=_nothing_found,
    shown=("at_stake_ns", "text", "command", "export_command"),
    footer="",
    builds_on=("ranking",),
    reads=("timeline", "totals", "summary", "metrics"),
    matched=(),
)
