"""nvprof's timelines: its trace CSV and its SQLite files."""

from gputrace.readers.base import Reader
from gputrace.readers.nvprof import database, trace_csv

READERS: tuple[Reader, ...] = (
    Reader("nvprof-csv", trace_csv.recognises, trace_csv.read),
    Reader("nvprof-sqlite", database.recognises, database.read),
)
