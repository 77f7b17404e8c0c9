"""The few distinct pairs of metric and base unit among the many cells of an export."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gputrace.metrics.base_units import base_unit
from gputrace.metrics.combining import combining_rule
from gputrace.model.arrays import Array, texts_at, to_arrow, to_numpy
from gputrace.readers.counters import labels
from gputrace.readers.counters.values import Expectations


class Kind(NamedTuple):
    metric: str
    unit: str


class _Meaning(NamedTuple):
    kind: Kind
    is_number: bool
    is_text: bool
    is_count: bool
    is_whole: bool


class Kinds:
    """Labels and units are looked up once for each pair of them that was printed."""

    def __init__(self, cell_labels: pa.Array, cell_units: pa.Array) -> None:
        names = cell_labels.dictionary.to_pylist()
        units = cell_units.dictionary.to_pylist()
        pairs = to_numpy(cell_labels.indices).astype(np.int64) * len(units)
        pairs += to_numpy(cell_units.indices)
        encoded = to_arrow(pairs).dictionary_encode()
        self._pair_of_cell = to_numpy(encoded.indices).astype(np.intp)
        self._meanings = []
        for pair in encoded.dictionary.to_pylist():
            label_code, unit_code = divmod(pair, len(units))
            self._meanings.append(_meaning_of(names[label_code], units[unit_code]))
        kinds = [meaning.kind for meaning in self._meanings]
        self.distinct = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        self.numbers = self._by_cell([self.distinct[kind] for kind in kinds])
        """The number in `distinct` of each cell's kind."""

    def expectations(self) -> Expectations:
        meanings = self._meanings
        return Expectations(
            number=self._by_cell([meaning.is_number for meaning in meanings]),
            text=self._by_cell([meaning.is_text for meaning in meanings]),
            count=self._by_cell([meaning.is_count for meaning in meanings]),
            whole=self._by_cell([meaning.is_whole for meaning in meanings]),
        )

    def columns(self) -> dict[str, pa.Array]:
        numbers = to_arrow(self.numbers)
        return {
            "metric": texts_at([kind.metric for kind in self.distinct], numbers),
            "unit": texts_at([kind.unit or None for kind in self.distinct], numbers),
        }

    def _by_cell(self, by_pair: Sequence[int]) -> Array:
        return np.array(by_pair).take(self._pair_of_cell)


@lru_cache(1 << 14)
def _meaning_of(label: str, printed_unit: str) -> _Meaning:
    unit, factor = base_unit(printed_unit)
    metric = labels.metric_name(label, unit)
    is_count = combining_rule(metric, unit, ()).nature == "count"
    return _Meaning(
        Kind(metric, unit),
        is_number=is_count or labels.must_be_number(metric, unit),
        is_text=labels.is_text(metric),
        is_count=is_count,
        is_whole=is_count and factor == 1 and not metric.endswith((".avg", "_avg")),
    )
