"""Our writer of events, against the readers of pyarrow and DuckDB."""

import math
import random
from itertools import pairwise

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gputrace.model.arrays import NULL
from gputrace.store import integer_parquet, thrift
from gputrace_kernels import differences, storing

BITS_OF_TYPE = {pa.int8(): 8, pa.int32(): 32, pa.int64(): 64}


@pytest.fixture(params=range(25))
def rng(request):
    return random.Random(request.param)


def value_of(rng, kind):
    if kind == pa.bool_():
        return rng.random() < 0.5
    limit = 1 << rng.choice([1, BITS_OF_TYPE[kind] // 2, BITS_OF_TYPE[kind] - 1])
    return rng.choice([-limit, limit - 1, rng.randrange(-limit, limit)])


def column_of(rng, kind, length, may_be_null):
    """It starts in the middle of its buffers, as a slice does."""
    choices = [value_of(rng, kind) for _ in range(rng.choice([1, 2, 50]))]
    if may_be_null:
        choices = rng.choice([choices, [*choices, None], [None]])
    offset = rng.randrange(10)
    return pa.array(rng.choices(choices, k=offset + length), kind)[offset:]


def test_other_programs_read_what_was_written(rng, tmp_path):
    length = rng.choice([1, 7, 8, 9, 127, 128, 1000, 20_000])
    names = [f"c{number}" for number in range(rng.choice([1, 13, 14, 15, 40]))]
    schema = pa.schema({name: rng.choice([pa.bool_(), *BITS_OF_TYPE]) for name in names})
    required = rng.sample(names, len(names) // 3)
    arrays = {f.name: column_of(rng, f.type, length, f.name not in required) for f in schema}
    given = {name: array for name, array in arrays.items() if array.null_count < length}
    columns = integer_parquet.columns_for(schema, required, rng.sample(names, len(names) // 2))
    path = tmp_path / "part.parquet"
    path.write_bytes(integer_parquet.encode(columns, rng.choice([arrays, given]), length))
    for read in (pq.read_table(path), duckdb.sql(f"FROM '{path}'").to_arrow_table()):
        assert read.schema.types == schema.types
        assert read.to_pydict() == pa.table(arrays).to_pydict()


def signed(number):
    return thrift.varint(2 * number if number >= 0 else -2 * number - 1)


def slowly_packed(values):
    block = differences.BLOCK
    packed = b"".join(map(thrift.varint, [block, 1, len(values)])) + signed(values[0])
    steps = [(later - earlier + 2**63) % 2**64 - 2**63 for earlier, later in pairwise(values)]
    for first in range(0, len(steps), block):
        own = steps[first : first + block]
        least = min(own)
        width = math.ceil((max(own) - least).bit_length() / 8)
        content = b"".join((step - least).to_bytes(width, "little") for step in own)
        packed += signed(least) + bytes([8 * width]) + content.ljust(block * width, b"\0")
    return packed


def test_packing_differences(rng):
    length = rng.choice([1, 2, 256, 257, 258, 700])
    limit = 1 << rng.choice([0, 7, 8, 20, 40, 62, 63])
    values = [rng.choice([-limit, limit - 1, rng.randrange(-limit, limit)]) for _ in range(length)]
    if rng.random() < 0.2:
        values = list(range(-5, 3 * length, 3))
    room = differences.most_packed_bytes(len(values))
    packed = np.full(room + 8, 255, np.uint8)
    size = differences.pack_differences(np.array(values, np.int64), packed)
    assert packed[:size].tobytes() == slowly_packed(values)
    assert packed[room:].tolist() == [255] * 8


def test_finding_durations(rng):
    limit = 50
    times = [NULL, -limit, 1 - limit, -1, 0, 0, 0, 1, 7, limit - 1, limit, 2**63 - 1]
    events = [(rng.choice(times), rng.choice(times)) for _ in range(rng.randrange(60))]
    may_be_at_zero = rng.random() < 0.5
    starts, ends = np.array(events, np.int64).reshape(-1, 2).T.copy()
    durations, timed = np.empty(len(events), np.int64), np.empty(len(events), np.uint8)
    answer = storing.find_durations(starts, ends, limit, may_be_at_zero, durations, timed)
    expected = [
        -limit < start <= end < limit and (may_be_at_zero or (start, end) != (0, 0))
        for start, end in events
    ]
    kept = [event for event, is_timed in zip(events, expected, strict=True) if is_timed]
    assert timed.tolist() == expected
    assert durations[timed == 1].tolist() == [end - start for start, end in kept]
    assert answer == (len(kept), min((start for start, _ in kept), default=limit))


def test_finding_bounds(rng):
    length = rng.randrange(1, 40)
    starts = [rng.randrange(-100, 100) for _ in range(length)]
    durations = [rng.randrange(50) for _ in range(length)]
    ids = rng.choices(rng.sample([NULL, NULL + 1, -3, 0, 5, 2**63 - 1], 2), k=length)
    linking = [id for id in ids if id not in (0, NULL)]
    arrays = (np.array(values, np.int64) for values in (starts, durations, ids))
    assert storing.find_bounds(*arrays) == (
        max(map(sum, zip(starts, durations, strict=True))),
        min(linking, default=1),
        max(linking, default=0),
    )
