"""What `gputrace generate` writes, and the same in other containers."""

import gzip
import sqlite3
import tarfile
from contextlib import closing
from functools import partial

import gputrace
from gputrace_datagen import generate
from support.nsys import exported

MANY_RANKS = 64


def _trace(folder, events, name, share=1, **options):
    generate(folder / name, events=events // share, **options)
    return folder / name


def _training(name, share=1, **options):
    return partial(_trace, name=name, share=share, gpus=2, streams=3, **options)


def _gzipped_export(folder, events):
    export = _trace(folder, events, "trace.sqlite", share=4)
    packed = export.with_suffix(".gz")
    packed.write_bytes(gzip.compress(export.read_bytes(), 1))
    return packed


def _parquet_folder(folder, events):
    tables = {}
    with closing(sqlite3.connect(_trace(folder, events, "trace.sqlite", share=5))) as export:
        for (name,) in export.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            cursor = export.execute(f"SELECT * FROM {name}")
            if rows := cursor.fetchall():
                tables[name] = " ".join(column[0] for column in cursor.description), rows
    return exported(folder / "parquet", tables, "parquet")


def _archive(folder, events):
    ranks = _trace(folder, events, "ranks.json", share=20, processes=2)
    with tarfile.open(folder / "ranks.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(ranks, ranks.name)
    return folder / "ranks.tar.gz"


def _our_export(folder, events):
    with gputrace.open(_trace(folder, events, "trace.sqlite", share=20)) as trace:
        trace.export(folder / "export.json.gz")
    return folder / "export.json.gz"


def _many_ranks(folder, events):
    ranks = min(MANY_RANKS, max(2, events // 2500))
    return _trace(folder, events, "ranks.json", share=8, simulate="mixed", processes=ranks)


def _large_ranks(folder, events):
    """Together they have enough events to be given to forked processes."""
    return _trace(folder, events * 5 // 4, "ranks.json", processes=4)


_simulated = partial(_trace, simulate="mixed", processes=4, seed=2)  # Its streams wait.

WRITERS = {
    "sqlite": _training("trace.sqlite"),
    "json": _training("trace.json", share=2),
    "json.gz": _training("trace.json.gz", share=4),
    "sqlite.gz": _gzipped_export,
    "parquet": _parquet_folder,
    "archive": _archive,
    "our-export": _our_export,
    "context": _training("trace.json", share=8, context=True),
    "samples": partial(_trace, name="trace.sqlite", share=10, scenario="synchronous-region"),
    "serving": partial(_trace, name="trace.sqlite", share=4, scenario="serving"),
    "job": partial(_simulated, name="ranks.json", share=8),
    "job-without-waits": partial(_simulated, name="ranks.json", share=20, wait_records=False),
    "many-ranks": _many_ranks,
    "large-ranks": _large_ranks,
}
