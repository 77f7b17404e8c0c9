"""The metrics and figures that both kernels of a pair have, and how they changed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gputrace.comparison.chosen_pairs import NamePair
from gputrace.comparison.described import FIGURES, METRICS
from gputrace.model.arrays import Array, in_one_chunk, to_arrow, to_numpy
from gputrace.model.columns import schema_of
from gputrace.model.group_by import expand_ranges, number_rows, order_by_group
from gputrace.model.results import ROWS_OF_A_CHUNK
from gputrace.timeline.rows import Rows
from gputrace.timeline.texts import Texts


def metric_changes(before: pa.Table, after: pa.Table, pairs: Sequence[NamePair]) -> pa.Table:
    """Of `Profiles.metrics`. The largest change is first."""
    changes = _Changes(before, after, pairs)
    names = _places_in_alphabet(changes.names)
    keys = _places_in_alphabet(changes.keys)
    order = np.lexsort((keys, names, -changes.relative))
    return changes.table(order, schema_of(METRICS.columns))


def figure_changes(before: pa.Table, after: pa.Table, pairs: Sequence[NamePair]) -> pa.Table:
    """Of `Profiles.figures`, kernel by kernel. Those that did not change are last."""
    changes = _Changes(before, after, pairs)
    order = np.lexsort((-changes.relative, changes.pair_numbers, changes.relative == 0))
    return changes.table(order, schema_of(FIGURES.columns))


class _Changes:
    """In the order of the pairs, and then of `after`."""

    def __init__(self, before: pa.Table, after: pa.Table, pairs: Sequence[NamePair]) -> None:
        olds = _rows_of([old for old, _ in pairs], before)
        news = _rows_of([new for _, new in pairs], after)
        olds, news = _with_equal_keys(olds, news, before, after)
        self.pair_numbers = news["pair"]
        self.names = Texts.of([new for _, new in pairs])[self.pair_numbers]
        self.keys = _texts(after["key"])[news["row"]]
        old_names = Texts.of([None if old == new else old for old, new in pairs])
        self._old_names = old_names[self.pair_numbers]
        self._units = _texts(after["unit"])[news["row"]]
        self._was = to_numpy(before["value"])[olds["row"]]
        self._now = to_numpy(after["value"])[news["row"]]
        # Of the larger value, so that a fall to a half ranks with a doubling, and 0 is no problem.
        larger = np.maximum(abs(self._was), abs(self._now))
        self.relative = abs(self._now - self._was) / np.where(larger == 0, 1, larger)

    def table(self, order: Array, schema: pa.Schema) -> pa.Table:
        texts = (self.names, self._old_names, self.keys, self._units)
        columns = [each[order].to_arrow() for each in texts]
        was, now = self._was[order], self._now[order]
        percents = 100 * (now - was) / np.where(was == 0, 1, abs(was))
        columns += [to_arrow(was), to_arrow(now), to_arrow(now - was), to_arrow(percents, was != 0)]
        batches = pa.table(columns, schema.names).to_batches(ROWS_OF_A_CHUNK)
        return pa.Table.from_batches([batch.cast(schema) for batch in batches], schema)


def _rows_of(names: Sequence[str], values: pa.Table) -> Rows:
    """For each name in turn, its number as `pair`, and each `row` of `values` that has it."""
    listed = _texts(values["name"])
    code_of = {name: code for code, name in enumerate(listed.dictionary.to_pylist())}
    absent = len(code_of)
    codes = np.array([code_of.get(name, absent) for name in names], np.int64)
    order, offsets = order_by_group(listed.codes, absent + 1)
    numbers, places = expand_ranges(offsets[codes], offsets[codes + 1])
    return Rows.of(pair=numbers, row=order[places])


def _with_equal_keys(
    olds: Rows, news: Rows, before: pa.Table, after: pa.Table
) -> tuple[Rows, Rows]:
    """The rows that agree in pair, key and unit, side by side."""
    columns = [np.append(olds["pair"], news["pair"])]
    for name in ("key", "unit"):
        both = Texts.concat([_texts(before[name])[olds["row"]], _texts(after[name])[news["row"]]])
        columns.append(both.codes)
    numbers, firsts = number_rows(columns, len(olds) + len(news))
    partners = firsts[numbers[len(olds) :]]
    has_partner = partners < len(olds)
    return olds.take(partners[has_partner]), news.where(has_partner)


def _texts(column: pa.ChunkedArray) -> Texts:
    return Texts.of(in_one_chunk(column.cast(pa.large_string())))


def _places_in_alphabet(texts: Texts) -> Array:
    import pyarrow.compute as pc

    places: Array = to_numpy(pc.rank(texts.dictionary))[texts.codes]
    return places
