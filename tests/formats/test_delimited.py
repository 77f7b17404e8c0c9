import csv
import gzip
import io
import random
from decimal import ROUND_HALF_UP, Decimal

import pyarrow as pa
import pytest

from formats.recording import Recording, input_file
from gputrace.errors import InputError
from gputrace.readers.plumbing.delimited import (
    BadNumberError,
    Numbers,
    blocks,
    find_header,
    read_batches,
    rows,
)
from gputrace.readers.plumbing.files import CutShortError
from gputrace.runtime.threads import Workers


@pytest.fixture
def read(tmp_path):
    def read(content, sink=None):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        file = input_file(path)
        found = []
        for batch in read_batches(file, find_header(file, ["Name", "Time"]), sink or Recording()):
            columns = batch.text("Name").to_pylist(), batch.nanoseconds("Time").to_pylist()
            found += zip(*columns, strict=True)
        return found

    return read


@pytest.mark.parametrize(
    "content",
    [
        'Name,Time (us)\n"f(a, b)",1234.5\ng,2\n',
        'Name,Time (us)\r\n"f(a, b)",1234.5\r\ng,2',
        'Name,Time (us)\r"f(a, b)",1234.5\rg,2\r',
        'name, then time\n==1== hi\n\nTIME [us],NAME\n"1,234.5","f(a, b)"\n,\n\n2,g\n==1== bye',
        'Name,Time (us)\n"f(a,\u00a0b)",1234.5\n"==1== a, b",\n# c\ng,2\n```\n',
        "sep=;\nName;Time (us)\nf(a, b);1.234,5\ng;2\n",
        "Name\tTime (us)\tMore\nf(a, b)\t1\u202f234,5\ng\t2\n",
        'Name, Time (us)\n"f(a, b)", 1234.5\n g , 2\n',
        'Name,Time (us)\n"f(a, b)",1234.5\nName,Time (us)\ng,2,,\n',
        'Name,Time (us)\n"f(a, b)",1.2345e3\ng,2\n'.encode("utf-16"),
    ],
)
def test_one_table_in_many_spellings(read, content):
    assert read(content) == [("f(a, b)", 1_234_500), ("g", 2000)]


@pytest.mark.parametrize("seed", range(20))
def test_rows_match_the_csv_module_wherever_blocks_end(read, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", chance.randint(20, 300))
    letters = 'ab,;"é ' + "\n" * (seed % 2)
    names = [f"k{''.join(chance.choices(letters, k=chance.randint(0, 9)))}z" for _ in range(40)]
    table = [(name, chance.randrange(10**18)) for name in names]
    text = io.StringIO()
    csv.writer(text, delimiter=chance.choice(",;\t")).writerows([("Name", "Time (ns)"), *table])
    assert read(text.getvalue()) == table
    sink = Recording()
    with Workers(3) as sink.workers:
        assert read(text.getvalue(), sink) == table


@pytest.mark.parametrize("seed", range(20))
def test_short_rows_are_filled_up_as_they_are_line_by_line(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", chance.randint(40, 400))
    choices = ["a", "", '"b,c"', '"d"",e"', "7"] * 9 + ['5" disk', '"f\ng,"']
    lines = [",".join(chance.choices(choices, k=chance.randint(2, 4))) for _ in range(60)]
    lines = [line for line in lines if line.count('"') % 2 == 0]
    path = tmp_path / "table.csv"
    path.write_bytes(chance.choice(["\n", "\r\n"]).join(["Name,Time,X,Y", *lines]).encode())
    file = input_file(path)

    def read():
        batches = read_batches(file, find_header(file, ["Name", "Time"]), Recording(salvage=True))
        return [
            row
            for batch in batches
            for row in zip(batch.lines.to_pylist(), batch.cells.to_pylist(), strict=True)
        ]

    by_arrow = read()
    monkeypatch.setattr(blocks, "regular_rows", lambda *_: None)
    monkeypatch.setattr(rows, "regular_rows", lambda *_: None)
    assert len(by_arrow) > 30
    assert by_arrow == read()


def test_a_block_of_short_rows_is_split_at_once(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("Name,Time,X,Y\n")
    header = find_header(input_file(path), ["Name", "Time"])
    found = blocks.regular_rows(header, b'"f(a, b)",1,\r\n,\r\ng,2,3,4\r\n')
    assert found.cells[0].to_pylist() == ["f(a, b)", None, "g"]
    assert found.cells[3].to_pylist() == [None, None, "4"]
    assert found.narrowest == 3


@pytest.mark.parametrize("mark", ".,")
def test_nanoseconds_match_decimal_arithmetic(mark):
    chance = random.Random(1)
    values = [Decimal(chance.randrange(10**18)).scaleb(-chance.randint(9, 14)) for _ in range(500)]
    swap = str.maketrans(".,", ",." if mark == "," else ".,")
    texts = [format(value, chance.choice(["f", ",f"])).translate(swap) for value in values]
    expected = [int((value * 10**9).to_integral_value(ROUND_HALF_UP)) for value in values]
    assert Numbers().integers(pa.array(texts), 10**9).to_pylist() == expected


def test_an_ambiguous_number_needs_the_flag(read):
    content = "Name;Time (us)\nf;7\ng;1,234\n"
    with pytest.raises(InputError, match=r"table.csv: line 3: '1,234'.*--decimal"):
        read(content)
    assert read(content, Recording(decimal=","))[1] == ("g", 1234)
    assert read(content, Recording(decimal="."))[1] == ("g", 1_234_000)


def test_another_column_or_a_whole_unit_settles_the_mark(read):
    assert read("Name;Time (us);Size\ng;1,234;0,5\n") == [("g", 1234)]
    assert read("Name;Time (ns)\ng;1.234\n") == [("g", 1234)]


def test_two_conventions_in_one_column_are_refused():
    with pytest.raises(BadNumberError, match="does not fit"):
        Numbers().floats(pa.array(["1.5", "2,5"]))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("g,soon", "'soon' in column 'Time \\(ns\\)' is not a number"),
        ("g,1.91591E+15", "lost its last digits"),
        ("g,99999999999999999999", "out of range"),
        ("g,1234.5", "not a whole number"),
        ("g,1,2", "3 cells"),
        ('"g,1\n"h",2', "malformed"),
    ],
)
def test_a_bad_row_is_reported_with_its_line(read, row, cause):
    with pytest.raises(InputError, match=f"table.csv: line 5: .*{cause}"):
        read(f"title\nName,Time (ns)\nf,1\n\n{row}\nh,3\n")


def test_a_bad_value_among_repeated_ones_is_reported_where_it_first_stands(read):
    lines = "f,1\n" * 300 + "f,\nf,2.5\nf,1\nf,soon\nf,2.5\nf,soon\n"
    with pytest.raises(InputError, match="line 305: 'soon'"):
        read(f"Name,Time (us)\n{lines}")


def test_a_line_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_LINE_BYTES", 100)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 64)
    with pytest.raises(InputError, match="line 3 is longer than the limit"):
        read(f"Name,Time (ns)\nf,1\n{'g' * 500},2\n")


@pytest.mark.parametrize(
    "content",
    [
        "Time (ns),Name\n1,f\n2",
        'Time (ns),Name\n1,f\n2,"g(a,',
        gzip.compress(b"Time (ns),Name\n1,f\n2,ggggg\n", 0)[:-11],
    ],
    ids=["between cells", "in quotes", "compressed"],  # Gzip's bytes hold the time of day.
)
def test_a_cut_row_needs_salvage(read, content):
    with pytest.raises(CutShortError, match="--salvage"):
        read(content)
    sink = Recording(salvage=True)
    assert read(content, sink) == [("f", 1)]
    assert sink.notes == {"truncated": 1}


def test_a_name_may_look_like_a_comment(read):
    assert read("Name,Time (ns)\n# a,1\n==== b,2\n") == [("# a", 1), ("==== b", 2)]


def test_stray_text_and_bad_bytes_are_noted(read):
    sink = Recording()
    assert read(b"Name,Time (ns)\nf\xff,1\nPASSED\ng,2\n", sink) == [("f\ufffd", 1), ("g", 2)]
    assert sink.notes == {"repaired_text": 1, "skipped_events": 1}
