"""The changes of paired kernels' metrics and figures, against a row at a time."""

import itertools
import random

import pyarrow as pa
import pytest

from gputrace.comparison.value_changes import figure_changes, metric_changes
from support.seeds import seeds

NAMES = ["b", "a", "é", "ab"]
SCHEMA = pa.schema(dict.fromkeys(("name", "key", "unit"), pa.string()) | {"value": pa.float64()})


def random_values(rng):
    places = list(itertools.product(NAMES, ["y", "x", "z"], [None, "ns"]))
    chosen = rng.sample(places, rng.randrange(len(places)))
    return {place: rng.choice([0.0, 1.0, 2.0, 4.0, -2.0]) for place in chosen}


def as_table(values):
    rows = [dict(zip(SCHEMA.names, (*place, values[place]), strict=True)) for place in values]
    return pa.Table.from_pylist(rows, SCHEMA)


def slow_changes(before, after, old, new):
    rows = []
    for (name, key, unit), now in after.items():
        if name == new and (old, key, unit) in before:
            was = before[old, key, unit]
            percent = 100 * (now - was) / abs(was) if was else None
            rows.append((new, None if old == new else old, key, unit, was, now, now - was, percent))
    return sorted(rows, key=size_of_change, reverse=True)


def size_of_change(row):
    was, now = row[4:6]
    return abs(now - was) / (max(abs(was), abs(now)) or 1)


@pytest.mark.parametrize("seed", seeds(30))
def test_changes_match_their_slow_twin(seed):
    rng = random.Random(seed)
    before, after = random_values(rng), random_values(rng)
    pairs = rng.sample(list(itertools.product(NAMES, NAMES)), rng.randrange(6))
    rows = [row for pair in pairs for row in slow_changes(before, after, *pair)]

    def found(changes):
        table = changes(as_table(before), as_table(after), pairs)
        return [tuple(row.values()) for row in table.to_pylist()]

    assert found(figure_changes) == sorted(rows, key=lambda row: row[6] == 0)
    by_size = sorted(rows, key=lambda row: (-size_of_change(row), row[0], row[2]))
    assert found(metric_changes) == by_size
