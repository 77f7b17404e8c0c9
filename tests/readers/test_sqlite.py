"""The page reader against the `sqlite3` module."""

import random
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pyarrow as pa
import pytest

from gputrace import InputError
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.sqlite import open_database, pages, queries, views
from gputrace.runtime.threads import Workers

SINK = SimpleNamespace(workers=Workers(1), progress=lambda done, total: None)
COLUMNS = {"integers": ["late", "id", "a", "absent"], "texts": ["t", "u"]}


def fill(path, rng, table="t(id INTEGER PRIMARY KEY, skipped, a, t TEXT, u)", setup=""):
    def number():
        bits = rng.choice((1, 7, 8, 15, 23, 31, 47, 62))
        return rng.choice((None, rng.randrange(-(2**bits), 2**bits)))

    def text():
        return rng.choice(
            (None, "", "é" * rng.randrange(20), "x" * rng.choice((400, 500, 5000, 70_000)))
        )

    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"{setup}; CREATE TABLE {table}")
        ids = rng.sample(range(-(2**40), 2**40), 300)
        rows = [(i, rng.choice((1.5, b"\0" * 900)), number(), text(), text()) for i in ids]
        db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", rows)
        db.executescript(
            "ALTER TABLE t ADD late; UPDATE t SET late = 5 WHERE a > 0;"
            "DELETE FROM t WHERE id % 7 = 0"
        )


def read(path, **how):
    with open_database(InputFile(path, path.name), SINK, **how) as db:
        return pa.concat_tables(db.batches("t", **COLUMNS)).to_pylist()


def through_sqlite3(path):
    with closing(sqlite3.connect(path)) as db:
        rows = db.execute("SELECT late, id, a, NULL, t, u FROM t NOT INDEXED")
        return [
            dict(zip([*COLUMNS["integers"], *COLUMNS["texts"]], row, strict=True)) for row in rows
        ]


@pytest.mark.parametrize("page_size", [2**n for n in range(9, 17)])
@pytest.mark.parametrize("reserved", [0, 24])
def test_pages_give_what_the_module_gives(tmp_path, monkeypatch, page_size, reserved):
    path = tmp_path / "db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            f"PRAGMA page_size = {page_size}; PRAGMA auto_vacuum = {page_size % 3}; VACUUM"
        )
    empty = bytearray(path.read_bytes())
    empty[20], empty[105:107] = reserved, ((page_size - reserved) % 65536).to_bytes(2)
    path.write_bytes(empty)
    fill(path, random.Random(page_size))
    by_module = read(path, by_pages=False)
    monkeypatch.setattr(pages, "BATCH_BYTES", 1 << 14)
    monkeypatch.delattr(queries.Query, "fetch")
    assert read(path) == by_module == through_sqlite3(path)


@pytest.mark.parametrize(
    "variation",
    [
        {"setup": "PRAGMA encoding = 'UTF-16'"},
        {"setup": "PRAGMA journal_mode = WAL"},
        {"table": "t(id INTEGER PRIMARY KEY, skipped, a, t, u) WITHOUT ROWID"},
        {"table": "t(id INT PRIMARY KEY, skipped, a, t, u)"},
        {"table": "t(id INTEGER PRIMARY KEY DESC, skipped, a, t, u)"},
        {"table": "t(id, skipped, twice AS (a * 2), a, t, u)"},
    ],
)
def test_what_pages_do_not_cover_gives_the_same(tmp_path, variation):
    fill(tmp_path / "db", random.Random(1), **variation)
    assert read(tmp_path / "db") == through_sqlite3(tmp_path / "db")
    assert [path.name for path in tmp_path.iterdir()] == ["db"]


def test_rows_in_a_live_log_are_read(tmp_path):
    fill(tmp_path / "db", random.Random(1), setup="PRAGMA journal_mode = WAL")
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as writer:
        writer.execute("INSERT INTO t(id, t) VALUES (1, 'logged')")
        assert "logged" in [row["t"] for row in read(tmp_path / "db")]


def test_a_number_of_another_type_is_read_if_whole_and_else_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "BATCH_BYTES", 1 << 12)
    fill(path := tmp_path / "db", random.Random(1))
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("UPDATE t SET a = 3.0 WHERE id > 0")
        assert read(path) == through_sqlite3(path)
        db.execute("UPDATE t SET a = 3.5 WHERE id > 0")
    with pytest.raises(InputError, match="column a of t"):
        read(path)


def test_a_cycle_of_pages_is_refused(tmp_path):
    fill(path := tmp_path / "db", random.Random(1), setup="PRAGMA page_size = 1024")
    data = bytearray(path.read_bytes())
    data[1024 + 8 : 1024 + 12] = (2).to_bytes(4)  # The root becomes its own last child.
    path.write_bytes(data)
    with pytest.raises(InputError, match="cycle"):
        read(path)


def with_view(path, rng, view, ids=range(-40, 260)):
    """The view `t` of 300 rows, some of which refer to one of ten names."""
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE events(id INTEGER PRIMARY KEY, a, name_id)")
        db.execute("CREATE TABLE names(id INTEGER PRIMARY KEY, t)")
        names = [None, "", 7, "é", "x" * 70_000, *"abcde"]
        db.executemany("INSERT INTO names VALUES (?, ?)", enumerate(names))
        numbers = (None, 0, -1, 2**62)
        events = [(number, rng.choice(numbers), rng.randrange(14)) for number in ids]
        db.executemany("INSERT INTO events VALUES (?, ?, ?)", events)
        db.execute("DELETE FROM events WHERE id BETWEEN 100 AND 160")
        db.execute(f"CREATE VIEW t AS {view}")
    return path


JOINED = "SELECT e.id, a, 1 AS late, t, t AS u FROM events e JOIN names n ON n.id = name_id"


@pytest.mark.parametrize("seed", range(4))
def test_a_view_read_by_ranges_gives_what_the_module_gives(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    path = with_view(tmp_path / "db", rng, JOINED)
    by_module = read(path, by_pages=False)
    monkeypatch.setattr(views, "IDS_AT_ONCE", rng.randint(1, 50))
    monkeypatch.delattr(queries.Query, "fetch")
    assert read(path) == by_module
    assert len(by_module) > 100


@pytest.mark.parametrize(
    "view",
    [
        JOINED.replace("1 AS late", "e.id * 1.0 AS late"),
        JOINED.replace("e.id", "n.id").replace("JOIN", "LEFT JOIN"),
        JOINED.replace("e.id", "nullif(e.id, 5) AS id"),
        f"{JOINED} UNION ALL {JOINED}",
        f"{JOINED} LIMIT 70",
    ],
)
def test_other_views_lose_no_row(tmp_path, monkeypatch, view):
    path = with_view(tmp_path / "db", random.Random(1), view)
    monkeypatch.setattr(views, "IDS_AT_ONCE", 3)
    assert read(path) == read(path, by_pages=False)


def test_a_view_with_sparse_ids_is_not_read_by_ranges(tmp_path, monkeypatch):
    path = with_view(tmp_path / "db", random.Random(1), JOINED, range(0, 300 << 40, 1 << 40))
    monkeypatch.delattr(views, "rows_in")
    assert read(path) == read(path, by_pages=False)


def test_a_fraction_in_a_view_is_named(tmp_path, monkeypatch):
    path = with_view(tmp_path / "db", random.Random(1), JOINED.replace("1 AS", "0.5 AS"))
    monkeypatch.setattr(views, "IDS_AT_ONCE", 30)
    with pytest.raises(InputError, match="column late of t holds a value that is not a whole"):
        read(path)
