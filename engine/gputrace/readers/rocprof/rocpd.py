"""rocpd, rocprofv3's SQLite output, read through the views that it defines."""

import json
import re
from collections.abc import Iterator, Sequence

import pyarrow as pa

from gputrace.readers.base import Sink
from gputrace.readers.plumbing.copies import count_unknown_directions
from gputrace.readers.plumbing.demangle import Demangler
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.gpus import Gpu, add_gpus, stated_properties
from gputrace.readers.plumbing.op_names import map_distinct, op_columns
from gputrace.readers.plumbing.sqlite import Database, open_database, table_names
from gputrace.readers.plumbing.texts import decode_texts
from gputrace.readers.plumbing.unread import Unread, timed_tables
from gputrace.readers.rocprof import conventions, v3_files

_VIEWS = ("kernels", "memory_copies", "regions")
_EVENT = {"start_ns": "start", "end_ns": "end", "process": "pid", "correlation": "stack_id"}
_GRID = ("grid_x", "grid_y", "grid_z")
_WORKGROUP = ("workgroup_x", "workgroup_y", "workgroup_z")
_RESOURCES = ("vgpr_count", "accum_vgpr_count", "lds_size")
_AGENTS = ("src_agent_abs_index", "dst_agent_abs_index", "agent_abs_index")
_AGENT_PROPERTIES = {"cu_count": "sms", "wave_front_size": "warp_size"}
_IGNORED_ON_PURPOSE = "rocpd_(info|sample|timestamp).*"
"""Descriptions of the run; marks and samples; the times that other tables refer to."""


def recognises(file: InputFile) -> bool:
    """The views' names are common words, so rocpd's tables or columns must show too."""
    tables = table_names(file)
    has_tables = any(name.startswith("rocpd_") for name in tables)
    return not tables.isdisjoint(_VIEWS) and (has_tables or b"stack_id" in file.head)


def run_name(file: InputFile) -> str | None:
    """`1234_results.db` is of the same run as `1234_kernel_trace.csv`."""
    parts = re.fullmatch(r"(.*)results\.db", file.path.name)
    return v3_files.named_run(parts[1]) if parts else None


def read(files: Sequence[InputFile], sink: Sink) -> None:
    """Read one database."""
    (file,) = files
    with open_database(file, sink) as database:
        for view in _VIEWS:
            columns = database.columns(view)
            if columns and (missing := {"name", "start", "end"}.difference(columns)):
                raise file.error(f"the view {view} lacks the column {min(missing)}")
        unread = Unread()
        rows_read = {
            "kernels": _add_ops(sink, _kernels(database, Demangler(sink))),
            "memory_copies": _add_ops(sink, _copies(database, unread)),
            "regions": _add_host_events(database, sink),
        }
        _count_unread(database, rows_read, unread)
        unread.note(sink)
        add_gpus(sink, _gpus(database))


def _add_ops(sink: Sink, parts: Iterator[dict[str, pa.Array]]) -> int:
    added = 0
    for rows in parts:
        sink.add("ops", rows)
        added += len(rows["start_ns"])
    return added


def _count_unread(database: Database, rows_read: dict[str, int], unread: Unread) -> None:
    """A view's joins lose the rows whose queue, thread or agent was not recorded."""
    timed = set(timed_tables(database, _IGNORED_ON_PURPOSE))
    read: set[str] = set()
    for view, count in rows_read.items():
        tables = database.tables_behind(view) & timed
        recorded = sum(map(database.count_rows, tables))
        unread.events(f"rows missing from the view {view}", recorded - count)
        read |= tables
    unread.tables(database, read, _IGNORED_ON_PURPOSE)


def _gpus(database: Database) -> Iterator[Gpu]:
    if "absolute_index" not in database.columns("rocpd_info_agent"):
        return
    texts = ["type", "product_name", "name", "extdata"]
    for rows in database.batches("rocpd_info_agent", ["absolute_index"], texts):
        for agent in rows.to_pylist():
            if agent["type"] == "GPU":
                name = agent["product_name"] or agent["name"]
                properties = stated_properties(_extras(agent["extdata"]), _AGENT_PROPERTIES)
                yield Gpu(agent["absolute_index"], name, properties=properties)


def _event(rows: pa.Table) -> dict[str, pa.Array]:
    return {ours: rows[its] for ours, its in _EVENT.items()}


def _kernels(database: Database, demangler: Demangler) -> Iterator[dict[str, pa.Array]]:
    columns = [*_EVENT.values(), "stream_id", "agent_abs_index", *_GRID, *_WORKGROUP]
    for rows in database.scan("kernels", [*columns, *_RESOURCES], ["name"], _with_decoded_names):
        yield {
            **_event(rows),
            **conventions.kernel_columns(rows["name"], demangler),
            **conventions.launch_config(
                rows.select(_GRID).columns, rows.select(_WORKGROUP).columns
            ),
            **conventions.resources(*rows.select(_RESOURCES).columns),
            "device": rows["agent_abs_index"],
            "stream": rows["stream_id"],
        }


def _with_decoded_names(rows: pa.Table) -> pa.Table:
    """As a dictionary, since a kernel's name is long."""
    names = decode_texts(rows["name"].fill_null(b"[unnamed]"))
    return rows.drop_columns("name").append_column("name", names)


def _copies(database: Database, unread: Unread) -> Iterator[dict[str, pa.Array]]:
    import pyarrow.compute as pc

    columns = [*_EVENT.values(), "stream_id", "size", *_AGENTS]
    for rows in database.batches("memory_copies", columns, ["name"]):
        labels = rows["name"].fill_null("")
        named = op_columns(labels, conventions.copy_or_fill)
        count_unknown_directions(labels, named["direction"], unread)
        source, destination, agent = (rows[name] for name in _AGENTS)
        at_gpu_end = conventions.copy_device(named["name"], source, destination)
        yield {
            **_event(rows),
            **named,
            "device": pc.coalesce(at_gpu_end, agent),
            "stream": rows["stream_id"],
            "bytes": rows["size"],
        }


def _add_host_events(database: Database, sink: Sink) -> int:
    """A ROCTx range may be named for the function that opened it, with its text in `extdata`."""
    import pyarrow.compute as pc

    texts = ["name", "category", "extdata"]
    count = 0
    for rows in database.batches("regions", [*_EVENT.values(), "tid"], texts):
        names = rows["name"].fill_null("[unnamed]")
        extras = pc.if_else(pc.starts_with(names, "roctx"), rows["extdata"], None)
        shown = pc.coalesce(map_distinct(extras, _message, pa.string()), names)
        events = pa.table(_event(rows) | {"name": shown, "thread": rows["tid"]})
        any_thread = pc.match_substring_regex(names, "^roctx(ProcessRange|RangeStart)")
        conventions.add_host_events(sink, events, rows["category"], any_thread)
        count += len(rows)
    return count


def _message(extdata: str) -> str | None:
    message = _extras(extdata).get("message")
    return message.encode(errors="replace").decode() if isinstance(message, str) else None


def _extras(extdata: str | None) -> dict[str, object]:
    try:
        extras = json.loads(extdata or "")
    except (ValueError, RecursionError):
        return {}
    return extras if isinstance(extras, dict) else {}
