import math
import random
import statistics
from collections import defaultdict

import pyarrow as pa
import pytest

from gputrace.errors import InputError
from gputrace.reports.exact_statistics import exact_statistics
from gputrace.runtime.limits import Resources
from gputrace.runtime.machine import open_machine
from gputrace.runtime.spill import Spill
from gputrace.timeline.tally import HISTOGRAM
from support.seeds import seeds

KEYS = ("by_source", "device", "name")
NAMES = pa.array(["a", "b", "a", "c"], pa.large_string())


@pytest.fixture(scope="module")
def machine():
    with open_machine(Resources.allowed(threads=1)) as opened:
        yield opened


def partial_rows(keys, histograms):
    """A key is a source, a device and a place in `NAMES`."""
    sources, devices, names = ([key[place] for key in keys] for place in range(3))
    return pa.table(
        {
            "by_source": pa.array(sources, pa.int32()),
            "device": pa.array(devices, pa.int64()),
            "name": pa.DictionaryArray.from_arrays(pa.array(names, pa.int32()), NAMES),
            "size": pa.array(range(len(keys)), pa.int64()),
            "histogram": pa.array(histograms, HISTOGRAM),
        }
    )


def random_rows(seed):
    rng = random.Random(seed)
    greatest = rng.choice([3, 10**4, 10**9, 10**14])
    least = rng.choice([0, 0, greatest - 2, -greatest])
    keys, histograms = [], []
    for _ in range(rng.choice([0, 1, 5, 60])):
        keys.append((rng.choice([None, 0]), rng.choice([None, -1]), rng.choice([None, 0, 1, 2])))
        values = [rng.randint(least, greatest) for _ in range(rng.choice([0, 0, 1, 2, 9]))]
        histograms.append([{"value": value, "n": rng.choice([1, 2, 70])} for value in values])
    return partial_rows(keys, histograms)


def computed(machine, rows, *, in_files):
    spill = Spill(machine.scratch)
    spill.add(rows)
    if in_files:
        spill.write_out()
    table = pa.concat_tables(exact_statistics(spill, KEYS, ["size"], machine))
    by_key = {tuple(row.pop(key) for key in KEYS): row for row in table.to_pylist()}
    assert len(by_key) == len(table)
    return by_key


def figures_of(values):
    if not values:
        return dict.fromkeys(("avg_ns", "median_ns", "min_ns", "max_ns", "stddev_ns", "p99_ns"))
    deviation = statistics.stdev(values) if len(values) > 1 else 0
    return {
        "avg_ns": pytest.approx(statistics.mean(values), rel=1e-15),
        "median_ns": statistics.median(values),
        "min_ns": min(values),
        "max_ns": max(values),
        "stddev_ns": pytest.approx(deviation, rel=1e-13),
        "p99_ns": sorted(values)[math.ceil(99 * len(values) / 100) - 1],
    }


def slow_statistics(rows):
    sizes = defaultdict(int)
    values = defaultdict(list)
    for row in rows.to_pylist():
        key = tuple(row[name] for name in KEYS)
        sizes[key] += row["size"]
        values[key] += [each["value"] for each in row["histogram"] for _ in range(each["n"])]
    return {
        key: {"size": sizes[key], "count": len(own), "total_ns": sum(own), **figures_of(own)}
        for key, own in values.items()
    }


@pytest.mark.parametrize("seed", seeds(40))
def test_statistics_are_those_of_the_values_and_the_same_from_files(machine, seed):
    rows = random_rows(seed)
    expected = slow_statistics(rows)
    found = computed(machine, rows, in_files=False)
    assert found == expected
    assert computed(machine, rows, in_files=True) == found


@pytest.mark.parametrize("seed", seeds(4))
def test_keys_that_do_not_fit_in_memory_are_taken_in_several_passes(machine, seed, monkeypatch):
    huge = machine.resources.sql_memory // 4
    monkeypatch.setattr("gputrace.reports.exact_statistics._BYTES_PER_KEY", huge)
    rows = pa.concat_tables(random_rows(5 * seed + more) for more in range(5))
    found = computed(machine, rows, in_files=True)
    assert len(found) > 4
    assert found == slow_statistics(rows)


def test_a_slice_of_a_table_has_only_its_own_bins(machine):
    rows = partial_rows([(0, 0, 0)] * 3, [[{"value": value, "n": 1}] for value in (1, 20, 300)])
    assert computed(machine, rows[1:2], in_files=False)[0, 0, "a"]["total_ns"] == 20


@pytest.mark.parametrize("in_files", [False, True])
def test_a_total_beyond_64_bits_is_an_error(machine, in_files):
    rows = partial_rows([(0, 0, 0)], [[{"value": 2**61, "n": 5}]])
    with pytest.raises(InputError, match="cannot be computed"):
        computed(machine, rows, in_files=in_files)
