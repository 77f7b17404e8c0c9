"""Starting DuckDB ahead of its first query."""

import threading
import time

import duckdb
import pytest

from gputrace.errors import InputError
from gputrace.runtime.limits import Resources
from gputrace.runtime.machine import open_machine
from gputrace.runtime.processes import map_in_children
from gputrace.runtime.sql import Sql
from support.forks import needs_forks


@pytest.fixture
def database():
    with open_machine(Resources(2, 10**9)) as machine:
        yield machine.database


@pytest.fixture
def starters(monkeypatch):
    """Gets the thread of each start that is over. Starts are slow."""
    threads = []
    connect = duckdb.connect

    def slowly(**arguments):
        time.sleep(0.05)
        connection = connect(**arguments)
        threads.append(threading.current_thread())
        return connection

    monkeypatch.setattr(duckdb, "connect", slowly)
    return threads


def answer(database):
    return database.query(Sql("SELECT 42"), {}, {})[0][0].as_py()


def test_queries_use_the_database_that_another_thread_started(database, starters):
    database.start_ahead()
    database.start_ahead()
    assert answer(database) == 42
    assert len(starters) == 1


@needs_forks
def test_no_child_is_forked_in_the_middle_of_a_start(database, starters):
    database.start_ahead()
    (seen,) = map_in_children(lambda _: (len(starters), answer(database)), [None], 1)
    assert seen == (1, 42)
    assert starters != [threading.current_thread()]


def test_a_start_that_fails_is_told_by_the_first_query(database, monkeypatch):
    def fail(**_):
        raise duckdb.IOException("no room")

    monkeypatch.setattr(duckdb, "connect", fail)
    database.start_ahead()
    with pytest.raises(InputError, match="no room"):
        answer(database)
