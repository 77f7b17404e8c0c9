"""The ops around the moments that a page lists, so that it can show them at any zoom."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from gputrace.execution.session import Session
from gputrace.model.arrays import to_arrow
from gputrace.model.columns import Column, schema_of
from gputrace.model.description import Description
from gputrace.model.moments import ListedMoment, listed_moments
from gputrace.model.options import ReportOptions
from gputrace.model.results import Section
from gputrace.timeline.close_ups import find_close_up
from gputrace.timeline.op_labels import COMMUNICATION, COMPUTE, MEMORY, classes_of, styled_names
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.texts import Texts
from gputrace_kernels.arrays import FAR

_CLASS_NAMES = {COMPUTE: "compute", COMMUNICATION: "communication", MEMORY: "memory"}

CLOSE_UPS = Description(
    "close_ups",
    "The ops around each listed moment. Times count from the viewer's zero.",
    (
        Column("moment", "text", "The key of the moment."),
        Column("from_ns", "instant", "The end of the last op left out before; null if none is."),
        Column("to_ns", "instant", "The start of the first op left out after; null if none is."),
        Column("device", "id", "The op's GPU."),
        Column("stream", "id", "Its stream."),
        Column("name", "name", "Its name."),
        Column("class", "text", "Whether it is compute, communication or memory."),
        Column("start_ns", "instant", "Its start."),
        Column("end_ns", "instant", "Its end."),
    ),
    shown=(),
    footer="",
    drawing="close_ups",
)
_SCHEMA = schema_of(CLOSE_UPS.columns)


def close_ups(session: Session, sections: Sequence[Section], options: ReportOptions) -> Section:
    indexes = {store.manifest.path: index for index, store in enumerate(session.stores)}
    given = defaultdict(list)
    for moment in listed_moments(sections):
        given[indexes[moment.source]].append(moment)
    tables = session.revisit(options, _of_source, given).values()
    rows = pa.concat_tables([_SCHEMA.empty_table(), *tables])
    return Section(CLOSE_UPS, rows, rows)


def _of_source(selection: Selection, moments: Sequence[ListedMoment]) -> pa.Table:
    tables = [_SCHEMA.empty_table()]
    for moment in moments:
        for process in selection.processes:
            if process.id == moment.process:
                tables.append(_around(selection, process, moment))
    return pa.concat_tables(tables)


def _around(selection: Selection, process: Process, moment: ListedMoment) -> pa.Table:
    zero = selection.store.manifest.zero_ns
    options = selection.options
    pick = partial(_selected, selection, process, moment.device)
    found = find_close_up(process, pick, zero + moment.start_ns, zero + moment.end_ns)
    ops = found.ops
    classes = classes_of(ops, process.names, options)
    edges = [None if abs(time) == FAR else time - zero for time in (found.start, found.end)]
    columns = {
        "moment": Texts.repeat(moment.key, len(ops)).to_arrow(),
        "from_ns": pa.repeat(edges[0], len(ops)),
        "to_ns": pa.repeat(edges[1], len(ops)),
        "device": to_arrow(ops["device"]),
        "stream": to_arrow(ops["stream"]),
        "name": styled_names(ops, process.names, options).to_arrow(),
        "class": [_CLASS_NAMES[each] for each in classes.tolist()],
        "start_ns": to_arrow(ops["start"] - zero),
        "end_ns": to_arrow(ops["end"] - zero),
    }
    return pa.table(columns).cast(_SCHEMA)


def _selected(selection: Selection, process: Process, device: int | None, ops: Rows) -> Rows:
    """A window hides no op here, since a gap may reach out of it."""
    if device is None:
        device = selection.options.device
    if device is not None:
        ops = ops.where(ops["device"] == device)
    owners = selection.scope_of(process).owners
    return owners.ops(ops) if owners else ops
