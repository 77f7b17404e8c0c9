"""Columns of sizes."""

import re

import pyarrow as pa

from gputrace.readers.plumbing.delimited.batch import Batch

_UNIT = re.compile(r"([kmgt]?)(i?)b(?:ytes?)?", re.IGNORECASE)


def byte_counts(batch: Batch, column: str, *, kilo: int) -> pa.Array:
    """The column in bytes, where the profiler's KB is `kilo` bytes.

    A size that was rounded to 0.000 MB is unknown, and so null.
    """
    import pyarrow.compute as pc

    stated = batch.header.unit(column) or "B"
    unit = _UNIT.fullmatch(stated)
    if not unit:
        cause = f"column {column!r} is in {stated!r}, which is no unit of size"
        raise batch.file.error(f"line {batch.header.line}: {cause}")
    if not unit[1]:
        return batch.integers(column)
    sizes = batch.scaled(column, (1024 if unit[2] else kilo) ** (1 + "kmgt".index(unit[1].lower())))
    return pc.if_else(pc.equal(sizes, 0), None, sizes)
