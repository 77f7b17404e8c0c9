"""SQL lives in files beside the module that runs it."""

from functools import cache
from pathlib import Path


@cache
def sql_file(module_file: str, name: str) -> str:
    """The text of `sql/NAME.sql` in the folder of `module_file`."""
    return (Path(module_file).parent / "sql" / f"{name}.sql").read_text(encoding="utf-8")
