"""Of several processes, people are shown the one whose run is longest."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePath
from typing import NamedTuple

import pyarrow as pa

Place = tuple[str, int | None]
"""A source and a process."""


class LongestRun(NamedTuple):
    rows: pa.Table
    sentence: str
    """Whose run it is; empty if there is no other."""


def longest_run(rows: pa.Table, column: str) -> LongestRun:
    """That of the process which has the most of `column`."""
    places = list(zip(rows["source"].to_pylist(), rows["process"].to_pylist(), strict=True))
    totals: Counter[Place] = Counter()
    for place, time in zip(places, rows[column].to_pylist(), strict=True):
        totals[place] += time
    if len(totals) < 2:
        return LongestRun(rows, "")
    longest = max(totals, key=totals.__getitem__)
    who = _name_among(longest, list(totals))
    own = pa.concat_tables(_stretches_of(longest, rows, places))
    sentence = f"This is the longest of {len(totals):,} runs, that of {who}; -f csv has all. "
    return LongestRun(own, sentence)


def _stretches_of(wanted: Place, rows: pa.Table, places: list[Place]) -> Iterator[pa.Table]:
    """`filter` would import `pyarrow.compute`, which is a seventh of showing a kept report."""
    start = 0
    for place, same in groupby(places):
        length = len(list(same))
        if place == wanted:
            yield rows.slice(start, length)
        start += length


def _name_among(place: Place, places: list[Place]) -> str:
    source, process = place
    sources = [other for other, _ in places]
    if sources.count(source) > 1:
        return f"process {process}"
    file_name = PurePath(source).name
    is_distinct = [PurePath(other).name for other in sources].count(file_name) == 1
    return file_name if is_distinct else source
