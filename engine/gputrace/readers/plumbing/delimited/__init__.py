"""Delimited text as profilers write it and spreadsheets save it again.

header = find_header(file, ["Start", ("Duration", "Dur"), "Name"])
for batch in read_batches(file, header, sink):
    starts, names = batch.nanoseconds("Start"), batch.text("Name")
"""

from gputrace.readers.plumbing.delimited.batch import Batch
from gputrace.readers.plumbing.delimited.header import Header, Names, column_key, find_header
from gputrace.readers.plumbing.delimited.numbers import BadNumberError, Numbers
from gputrace.readers.plumbing.delimited.rows import read_batches

__all__ = [
    "BadNumberError",
    "Batch",
    "Header",
    "Names",
    "Numbers",
    "column_key",
    "find_header",
    "read_batches",
]
