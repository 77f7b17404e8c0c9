"""Opens an SQLite file so that it cannot be changed."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from gputrace.readers.plumbing.files import MAX_VALUE_BYTES, InputFile
from gputrace.readers.plumbing.sqlite.pages import Header, PageFile


@contextmanager
def connect(file: InputFile) -> Iterator[tuple[sqlite3.Connection, Callable[[], PageFile | None]]]:
    """A connection, and a function that gives the file's pages if they can be read directly."""
    path = file.path.resolve()
    logs = (path.with_name(path.name + suffix) for suffix in ("-wal", "-journal"))
    live_log = any(log.exists() and log.stat().st_size for log in logs)
    uri = f"{path.as_uri()}?{'mode=ro' if live_log else 'immutable=1'}"
    with path.open("rb") as raw:
        header = Header.read(file, raw, live_log=live_log)
        has_readable_pages = header.utf8 and not live_log
        reopen = partial(_open_unbuffered, path)
        try:
            with closing(sqlite3.connect(uri, uri=True)) as connection:
                connection.text_factory = bytes
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
                yield (
                    connection,
                    lambda: PageFile(file, raw, header, reopen) if has_readable_pages else None,
                )
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise file.error(f"corrupt or unreadable SQLite file: {error}") from error


def _open_unbuffered(path: Path) -> BinaryIO:
    return path.open("rb", buffering=0)
