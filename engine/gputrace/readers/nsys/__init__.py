"""Nsight Systems exports: an SQLite file, or a folder with a Parquet file for each table.

Every file is tried here first, so what reads them is imported only for one that is an export.
"""

from collections.abc import Sequence

from gputrace.readers.base import Reader, Sink
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.sqlite import open_database, table_names

_ACTIVITIES = ("KERNEL", "MEMCPY", "MEMSET", "RUNTIME", "GRAPH_TRACE")
_KNOWN_TABLES = {
    "StringIds",
    "NVTX_EVENTS",
    *(f"CUPTI_ACTIVITY_KIND_{name}" for name in _ACTIVITIES),
}


def _is_export(tables: frozenset[str]) -> bool:
    # nvprof's files share some table names, but also have these.
    is_nvprof = "StringTable" in tables or (
        "CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL" in tables and "StringIds" not in tables
    )
    return not is_nvprof and bool(tables & _KNOWN_TABLES)


def _read_sqlite(files: Sequence[InputFile], sink: Sink) -> None:
    from gputrace.readers.nsys.export import read_export

    with open_database(files[0], sink) as database:
        read_export(files[0], database, sink)


def _is_parquet_folder(file: InputFile) -> bool:
    return _is_export(frozenset(path.stem for path in file.path.glob("*.parquet")))


def _read_parquet(files: Sequence[InputFile], sink: Sink) -> None:
    from gputrace.readers.nsys.export import read_export
    from gputrace.readers.nsys.parquet_folder import ParquetFolder

    read_export(files[0], ParquetFolder(files[0], sink), sink)


READERS = (
    Reader("nsys-sqlite", lambda file: _is_export(table_names(file)), _read_sqlite),
    Reader("nsys-parquet", _is_parquet_folder, _read_parquet),
)
