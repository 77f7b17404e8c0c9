"""The few distinct pairs of metric and base unit among the many cells of an export."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gputrace.metrics.base_units import base_unit
from gputrace.metrics.combining import combining_rule
from gputrace.model.arrays import Array, to_arrow, to_numpy
from gputrace.readers.counters import labels
from gputrace.readers.counters.values import Expectations


class Kind(NamedTuple):
    metric: str
    unit: str


class Kinds:
    """Labels and units are looked up once for each pair of them that was printed."""

    def __init__(self, cell_labels: pa.Array, cell_units: pa.Array) -> None:
        names = cell_labels.dictionary.to_pylist()
        units = cell_units.dictionary.to_pylist()
        pairs = to_numpy(cell_labels.indices).astype(np.int64) * len(units)
        pairs += to_numpy(cell_units.indices)
        encoded = to_arrow(pairs).dictionary_encode()
        self._pair_of_cell = to_numpy(encoded.indices)
        self._kinds: list[Kind] = []
        self._is_unscaled: list[bool] = []
        for pair in encoded.dictionary.to_pylist():
            label_code, unit_code = divmod(pair, len(units))
            unit, factor = base_unit(units[unit_code])
            self._kinds.append(Kind(labels.metric_name(names[label_code], unit), unit))
            self._is_unscaled.append(factor == 1)
        self.distinct = {kind: number for number, kind in enumerate(dict.fromkeys(self._kinds))}
        self.numbers = self._by_cell([self.distinct[kind] for kind in self._kinds])
        """The number in `distinct` of each cell's kind."""

    def expectations(self) -> Expectations:
        kinds = self._kinds
        natures = [combining_rule(kind.metric, kind.unit, ()).nature for kind in kinds]
        is_count = self._by_cell([nature == "count" for nature in natures])
        is_number = self._by_cell([labels.must_be_number(kind.metric, kind.unit) for kind in kinds])
        is_average = self._by_cell([kind.metric.endswith((".avg", "_avg")) for kind in kinds])
        return Expectations(
            number=is_number | is_count,
            text=self._by_cell([labels.is_text(kind.metric) for kind in kinds]),
            count=is_count,
            whole=is_count & self._by_cell(self._is_unscaled) & ~is_average,
        )

    def columns(self) -> dict[str, pa.Array]:
        indices = to_arrow(self.numbers.astype(np.int32))
        metrics = pa.array([kind.metric for kind in self.distinct], pa.string())
        units = pa.array([kind.unit or None for kind in self.distinct], pa.string())
        return {
            "metric": pa.DictionaryArray.from_arrays(indices, metrics),
            "unit": pa.DictionaryArray.from_arrays(indices, units),
        }

    def _by_cell(self, by_pair: Sequence[int]) -> Array:
        values: Array = np.array(by_pair)[self._pair_of_cell]
        return values
