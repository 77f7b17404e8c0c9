"""A rocpd database as rocprofv3 lays it out: events refer to rows that its views join them to."""

import sqlite3
from contextlib import closing

GUID = "0000a1b2_c3d4_7e5f_8a6b_9c0d1e2f3a4b"
PROCESS, THREAD, GPU = 4100, 4101, 4

_TABLES = {
    "string": "string",
    "info_process": "pid",
    "info_thread": "tid",
    "info_agent": "absolute_index, type, product_name",
    "info_kernel_symbol": "display_name",
    "event": "category_id, stack_id, extdata",
    "region": "pid, tid, start, end, name_id, event_id",
    "kernel_dispatch": "pid, tid, agent_id, kernel_id, stream_id, start, end, grid, event_id",
}
_KERNEL_LINKS = {
    "info_agent": "agent_id",
    "event": "event_id",
    "info_kernel_symbol": "kernel_id",
    "info_process": "pid",
    "info_thread": "tid",
}
_REGION_LINKS = {
    "event": "event_id",
    "string": "name_id",
    "info_process": "pid",
    "info_thread": "tid",
}
_SHARED = "own.id, own.start, own.end, info_process.pid, info_thread.tid, event.stack_id"
_KERNEL_COLUMNS = (
    "display_name AS name, absolute_index AS agent_abs_index, stream_id, "
    "grid AS grid_x, 1 AS grid_y, 1 AS grid_z, "
    "64 AS workgroup_x, 1 AS workgroup_y, 1 AS workgroup_z"
)
_REGION_COLUMNS = (
    "string.string AS name, event.extdata, "
    "(SELECT string FROM rocpd_string WHERE id = event.category_id) AS category"
)


def _view(name, table, columns, links):
    joins = " ".join(
        f"JOIN rocpd_{other} AS {other} ON {other}.id = own.{key} AND {other}.guid = own.guid"
        for other, key in links.items()
    )
    return f"CREATE VIEW {name} AS SELECT {_SHARED}, {columns} FROM rocpd_{table} AS own {joins}"


def rocpd_file(path, launches):
    """`launches` have an `id`, a `name`, and `start`, `end`, `call_start` and `call_end`."""
    names = dict.fromkeys(each.name for each in launches)
    kernels = {name: number for number, name in enumerate(names, 1)}
    rows = {
        "string": [("HIP_RUNTIME_API_EXT",), ("hipLaunchKernel",)],
        "info_process": [(PROCESS,)],
        "info_thread": [(THREAD,)],
        "info_agent": [(GPU, "GPU", "MI300X")],
        "info_kernel_symbol": [(name,) for name in kernels],
        "event": [(1, each.id, "{}") for each in launches],
        "region": [
            (1, 1, each.call_start, each.call_end, 2, event)
            for event, each in enumerate(launches, 1)
        ],
        "kernel_dispatch": [
            (1, 1, 1, kernels[each.name], 0, each.start, each.end, 6400, event)
            for event, each in enumerate(launches, 1)
        ],
    }
    with closing(sqlite3.connect(path)) as connection, connection:
        for name, columns in _TABLES.items():
            table = f"rocpd_{name}_{GUID}"
            keys = f"id INTEGER PRIMARY KEY, guid TEXT DEFAULT '{GUID}'"
            connection.execute(f"CREATE TABLE {table} ({keys}, {columns})")
            connection.execute(f"CREATE VIEW rocpd_{name} AS SELECT * FROM {table}")
            places = ", ".join("?" * len(columns.split(",")))
            connection.executemany(f"INSERT INTO {table} ({columns}) VALUES ({places})", rows[name])
        connection.execute(_view("kernels", "kernel_dispatch", _KERNEL_COLUMNS, _KERNEL_LINKS))
        connection.execute(_view("regions", "region", _REGION_COLUMNS, _REGION_LINKS))
    return path
