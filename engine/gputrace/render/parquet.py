"""`-f parquet`."""

from typing import BinaryIO

import pyarrow.parquet as pq

from gputrace.errors import UsageError
from gputrace.model.results import Result


def write_parquet(result: Result, stream: BinaryIO) -> None:
    """Of a result with one report."""
    if stream.isatty():
        raise UsageError("-f parquet cannot go to a terminal: give -o a file or a folder")
    (section,) = result.sections
    with pq.ParquetWriter(stream, section.plain_schema) as writer:
        for rows in section.plain_batches():
            writer.write_table(rows)
