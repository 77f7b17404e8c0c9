"""Rows for programs: the same text however many there are, and wherever they waited."""

import csv
import io
import json
import math
import os
import random
import subprocess
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gputrace.execution import sections
from gputrace.execution.kept import KeptReports
from gputrace.execution.sections import section_of_query
from gputrace.model.formats import Format
from gputrace.model.options import ReportOptions
from gputrace.model.results import Result, description_of_query
from gputrace.render import render, row_texts
from gputrace.runtime import database
from gputrace.runtime.spill import HELD_BYTES
from support.cli import COMMAND, run

TEXTS = ["", " ", "k", 'say "a"', "a,b", "a\tb", "a\nb", "a\rb", "=1", "-x", "é😀", "\x1b[2J", "\\"]
FLOATS = [0.0, -0.0, 1.0, -2.5, 1e16, 1e-5, 1 / 3, 5e-324, math.inf, -math.inf, math.nan]
COLUMNS = [
    (pa.string(), TEXTS),
    (pa.dictionary(pa.int32(), pa.string()), TEXTS),
    (pa.float64(), FLOATS),
    (pa.float32(), FLOATS),
    (pa.int64(), [0, -1, 2**63 - 1, -(2**63)]),
    (pa.uint64(), [0, 2**64 - 1]),
    (pa.bool_(), [True, False]),
    (pa.list_(pa.float64()), [[], [1.5, math.nan]]),
    (pa.struct({"a": pa.string()}), [{"a": text} for text in TEXTS]),
    (pa.null(), []),
]
EVERY_TYPE = """
SELECT
    i::HUGEINT * 1e20::HUGEINT, (i / 4)::DECIMAL(9, 2), DATE '2020-01-01' + i::INTEGER,
    make_timestamp(i), to_days(i::INTEGER), ('a' || i)::BLOB, MAP {i: 'nan'::DOUBLE},
    'a'::ENUM('a', 'b'), ('00000000-0000-0000-0000-00000000000' || i % 10)::UUID, [i, i]::INT[2],
    union_value(a := i), NULL, TIME '01:02:03', make_timestamp_ns(if(i = 99, 1, 1000))
FROM range(100) AS numbers(i)
"""


def random_rows(rng):
    columns = {}
    for number in range(rng.randint(1, 5)):
        kind, values = rng.choice(COLUMNS)
        chunks = [pa.array(rng.choices([*values, None], k=size), kind) for size in (9, 0, 21)]
        columns[f"{rng.choice(TEXTS)}{number}"] = pa.chunked_array(chunks)
    return pa.table(columns)


def by_columns(rows, format, monkeypatch):
    monkeypatch.setattr(row_texts, "FEW_ROWS", 2)
    monkeypatch.setattr(row_texts, "BATCH_ROWS", 7)
    section = section_of_query(iter([rows]), None, None)
    return render(Result([], {}, [], [section]), format, threads=2)


@pytest.mark.parametrize("seed", range(40))
def test_json_is_that_of_the_standard_library(seed, monkeypatch):
    rows = random_rows(random.Random(seed))
    finite_rows = json.loads(json.dumps(rows.to_pylist()), parse_constant=lambda _: None)
    document = {"schema": 1, "sources": [], "reports": {"sql": finite_rows}, "notes": []}
    assert by_columns(rows, "json", monkeypatch) == json.dumps(document) + "\n"


@pytest.mark.parametrize(("format", "delimiter"), [("csv", ","), ("tsv", "\t")])
@pytest.mark.parametrize("seed", range(40))
def test_lines_are_those_of_the_standard_library(seed, format, delimiter, monkeypatch):
    def defused(value):
        is_formula = isinstance(value, str) and value.startswith(("=", "-"))
        return f"'{value}" if is_formula else value

    rows = random_rows(random.Random(seed))
    lines = []
    for values in [rows.column_names, *(row.values() for row in rows.to_pylist())]:
        line = io.StringIO(newline="")
        csv.writer(line, delimiter=delimiter).writerow(map(defused, values))
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    assert by_columns(rows, format, monkeypatch) == "".join(lines)


def treat_all_as_huge(monkeypatch):
    monkeypatch.setattr(database, "BATCH_ROWS", 3)
    monkeypatch.setattr(sections, "KEPT_BYTES", 0)
    monkeypatch.setattr("gputrace.runtime.spill.HELD_BYTES", 500)
    monkeypatch.setattr(row_texts, "FEW_ROWS", 0)
    monkeypatch.setattr(row_texts, "BATCH_ROWS", 10)


@pytest.mark.parametrize("format", ["json", "csv"])
@pytest.mark.parametrize("on_terminal", [False, True])
def test_values_of_every_type_are_the_same_among_many(format, on_terminal, generated, monkeypatch):
    command = ["sql", generated, EVERY_TYPE, "-f", format]
    among_few = run(*command, on_terminal=on_terminal).stdout
    treat_all_as_huge(monkeypatch)
    assert run(*command, on_terminal=on_terminal).stdout == among_few
    assert "00:00:00.000000001" in among_few


@pytest.mark.parametrize("format", ["json", "tsv", "parquet"])
def test_a_report_that_waited_on_disk_is_whole(format, generated, tmp_path, monkeypatch):
    def written():
        path = tmp_path / f"gaps.{format}"
        run("aggregate", generated, "-r", "gaps", "-o", path)
        return pq.read_table(path) if format == "parquet" else path.read_text()

    monkeypatch.setattr(KeptReports, "find", lambda *_: None)
    held = written()
    treat_all_as_huge(monkeypatch)
    assert written() == held
    assert len(held) > 30


def test_a_table_holds_few_rows_of_a_query_and_counts_all(generated, monkeypatch):
    command = ["sql", generated, "SELECT i AS level FROM range(1000) AS numbers(i)"]
    whole = run(*command).stdout
    monkeypatch.setattr(database, "BATCH_ROWS", 100)
    monkeypatch.setattr(sections, "KEPT_BYTES", 0)
    assert run(*command).stdout == whole
    assert "900 more rows not shown" in whole
    assert run(*command, "--top", 150, "-f", "csv").stdout.split()[-1] == "149"


@pytest.mark.parametrize("report", ["gaps", "regions"])
def test_a_table_of_a_huge_report_is_the_same(report, generated, monkeypatch):
    command = ["aggregate", generated, "-r", report, "--raw-names"]
    monkeypatch.setattr(KeptReports, "find", lambda *_: None)
    whole = run(*command).stdout
    monkeypatch.setattr(database, "BATCH_ROWS", 32)
    monkeypatch.setattr(sections, "KEPT_BYTES", 0)
    assert run(*command).stdout == whole
    assert "more rows not shown" in whole


def test_a_huge_histogram_is_shown_whole(generated, monkeypatch):
    command = ["aggregate", generated, "-r", "gap_histogram"]
    monkeypatch.setattr(KeptReports, "find", lambda *_: None)
    whole = run(*command).stdout
    treat_all_as_huge(monkeypatch)
    assert run(*command).stdout == whole


@pytest.mark.parametrize("top", [None, 1])
def test_a_remark_speaks_for_the_rows_that_are_not_shown(top, monkeypatch):
    monkeypatch.setattr(sections, "KEPT_BYTES", 0)
    batch = pa.table({"count": [1]})
    description = replace(
        description_of_query(batch.schema),
        shown=("count",),
        drawing="table",
        remark=lambda rows: f"In all {len(rows)}.",
    )
    section = sections.section_of(description, [batch] * 5, ReportOptions(top=top), Format.TABLE)
    result = Result([{"path": "a", "format": "b"}], {}, [], [section])
    assert "In all 5." in render(result, Format.TABLE)


def test_a_query_that_fails_late_writes_no_rows(generated):
    query = "SELECT if(i < 3000000, i, error('late')) FROM range(3000001) AS numbers(i)"
    done = run("sql", generated, query, "-f", "csv", status=2)
    assert done.stdout == ""
    assert "the query failed: Invalid Input Error: late" in done.stderr


@pytest.mark.parametrize("format", ["table", "json", "csv"])
def test_a_date_that_cannot_be_printed_is_the_query_s_fault(generated, format):
    done = run("sql", generated, "SELECT 'infinity'::DATE", "-f", format, status=2)
    assert "cast it to VARCHAR" in done.stderr


def test_rows_on_disk_are_removed_when_the_pipe_closes(generated, tmp_path):
    row_count = (sections.KEPT_BYTES + 8 * HELD_BYTES) // 1000
    query = f"SELECT i, repeat('x', 1000) FROM range({row_count}) AS numbers(i)"
    command = [*COMMAND, "sql", generated, query, "-f", "csv"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        process.stdout.readline()
        assert list(tmp_path.glob("*/*.arrows"))
    assert process.returncode == 141
    assert not list(tmp_path.glob("gputrace-scratch-*"))
