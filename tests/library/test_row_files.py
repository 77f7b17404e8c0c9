"""Temporary files of rows."""

import random

import pyarrow as pa
import pytest

from gputrace.runtime import row_files


def through_parquet(folder, rows, group_rows):
    return list(row_files.parquet_groups(row_files.write_parquet(folder, rows, group_rows)))


def through_arrow(folder, rows, group_rows):
    path, _ = row_files.write_arrow(folder, rows, group_rows)
    return list(row_files.arrow_groups(path))


@pytest.mark.parametrize("through", [through_parquet, through_arrow])
@pytest.mark.parametrize("seed", range(5))
def test_a_group_holds_only_its_own_names(through, seed, tmp_path):
    rng = random.Random(seed)
    names = [None, *map(str, range(200))]
    chunks = [pa.array(rng.choices(names, k=size)).dictionary_encode() for size in (95, 60)]
    rows = pa.table({"name": pa.chunked_array(chunks), "number": range(155)})
    groups = through(tmp_path, rows, 10)
    assert pa.concat_tables(groups).to_pylist() == rows.to_pylist()
    assert {group.schema for group in groups} == {rows.schema}
    assert max(len(chunk.dictionary) for group in groups for chunk in group["name"].chunks) <= 10


def test_no_rows_keep_their_columns_in_parquet(tmp_path):
    rows = pa.table({"number": [1]})[:0]
    assert through_parquet(tmp_path, rows, 10) == [rows]
