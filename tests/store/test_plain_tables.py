"""Tables without times are stored with their own types, however their texts were given."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gputrace.model.options import ReadOptions
from gputrace.model.tables import PLAIN_TABLES
from gputrace.runtime.threads import Workers
from gputrace.store.manifest import Manifest
from gputrace.store.store import Store
from gputrace.store.writer import StoreWriter

TEXTS = ["b", None, "a", "b"]
SPELLINGS = [
    TEXTS,
    pa.array(TEXTS, pa.large_string()),
    pa.array(TEXTS).dictionary_encode(),
    pa.array(TEXTS).dictionary_encode(null_encoding="encode"),
    pa.DictionaryArray.from_arrays(pa.array([3, None, 1, 2], pa.int8()), ["c", "a", "b", "b"]),
]


def stored(folder, table, pieces):
    store = Store(Manifest("test"), folder)
    writer = StoreWriter(store, ReadOptions(), Workers(1), folder / "scratch")
    for rows in pieces:
        writer.add(table, rows)
    writer.finish()
    (part,) = store.parts(table)
    return pq.read_table(folder / part.file)


@pytest.mark.parametrize("spellings", [SPELLINGS, *([each] for each in SPELLINGS)])
def test_texts_come_back_as_given(tmp_path, spellings):
    rows = stored(tmp_path, "metrics", [{"name": texts} for texts in spellings])
    assert rows["name"].to_pylist() == TEXTS * len(spellings)


@pytest.mark.parametrize("table", PLAIN_TABLES)
def test_a_file_has_the_types_of_its_table(tmp_path, table):
    schema = PLAIN_TABLES[table]
    row = pa.Table.from_pylist([{}], schema)
    assert stored(tmp_path, table, [row]).schema.types == schema.types
