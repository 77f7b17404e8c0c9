"""The kinds of event that show what a thread was doing, and their names."""

from enum import IntEnum

from gputrace.model import frameworks
from gputrace.model.options import ReportOptions
from gputrace.timeline.operators import operator_table
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.texts import Texts
from gputrace.timeline.thread_ids import threads_of
from gputrace.timeline.window import Window


class HostEvidence(IntEnum):
    """The most specific first."""

    CALL = 0
    MPI = 1
    OS = 2
    OPERATOR = 3
    FRAME = 4
    SAMPLE = 5
    REGION = 6
    NONE = 7


EVIDENCE_NAMES = tuple(evidence.name.lower() for evidence in HostEvidence)

_COLUMNS = ("start", "end", "name_id", "thread")
_CALL_TABLES = {
    HostEvidence.CALL: "calls",
    HostEvidence.MPI: "mpi_calls",
    HostEvidence.OS: "os_calls",
}


def is_recorded(process: Process, evidence: HostEvidence) -> bool:
    """Of a kind before `SAMPLE`: whether the process has its table at all."""
    if evidence is HostEvidence.OPERATOR:
        return bool(process.runs[operator_table(process)])
    if evidence is HostEvidence.FRAME:
        return bool(process.runs["frames"])
    return bool(process.runs[_CALL_TABLES[evidence]])


def evidence_in(
    process: Process, options: ReportOptions, evidence: HostEvidence, window: Window
) -> tuple[Rows, Texts]:
    """The events that touch `window`, by start, and their names. Each has a `thread`, which for a
    start/end range is `ANY_THREAD`."""
    names = process.names
    if evidence is HostEvidence.REGION:
        counters = ("counter_1", "counter_2") if options.raw_names else ()
        ranges = process.copy_events("regions", window, (*_COLUMNS, "any_thread", *counters))
        regions = ranges.shallow_copy()
        regions["thread"] = threads_of(ranges)
        return regions, names.of_ranges(regions, options)
    if evidence is HostEvidence.OPERATOR:
        table = operator_table(process)
        is_operator = frameworks.is_nvtx_operator if table == "regions" else None
        operators = process.copy_events(table, window, _COLUMNS, is_operator)
        if not operators:
            return operators, Texts.nulls(0)
        by_id = names.nvtx_operators if table == "regions" else names.plain
        return operators, by_id[operators["name_id"]]
    if evidence is HostEvidence.FRAME:
        events = process.copy_events("frames", window, _COLUMNS, frameworks.is_own_frame)
    elif evidence is HostEvidence.SAMPLE:
        events = process.copy_events("samples", window, (*_COLUMNS, "weight_ns"))
    else:
        events = process.copy_events(_CALL_TABLES[evidence], window, _COLUMNS)
    return events, Texts(events["name_id"], names.texts)
