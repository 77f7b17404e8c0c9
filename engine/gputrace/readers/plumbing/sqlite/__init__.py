"""SQLite files as Arrow batches: by reading pages where possible, else through `sqlite3`."""

from gputrace.readers.plumbing.sqlite.database import (
    Database,
    is_sqlite,
    open_database,
    table_names,
)

__all__ = ["Database", "is_sqlite", "open_database", "table_names"]
