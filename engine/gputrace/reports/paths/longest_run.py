"""Of several processes, people are shown the one whose run is longest."""

from collections import Counter
from pathlib import PurePath
from typing import NamedTuple

import pyarrow as pa

from gputrace.model.arrays import take_stretches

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
    own = take_stretches(rows, [row for row, place in enumerate(places) if place == longest])
    sentence = f"This is the longest of {len(totals):,} runs, that of {who}; -f csv has all. "
    return LongestRun(own, sentence)


def _name_among(place: Place, places: list[Place]) -> str:
    source, process = place
    sources = [other for other, _ in places]
    if sources.count(source) > 1:
        return f"process {process}"
    file_name = PurePath(source).name
    is_distinct = [PurePath(other).name for other in sources].count(file_name) == 1
    return file_name if is_distinct else source
