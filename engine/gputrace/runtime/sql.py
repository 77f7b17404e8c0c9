"""SQL lives in files beside the module that runs it. A file starts by declaring what it needs:

-- reads: kernel_partials, percent
-- parameters: top
"""

import re
from functools import cache
from pathlib import Path

from gputrace.model.record import record


@record
class Sql:
    text: str
    reads: tuple[str, ...] = ()
    """Tables, views and macros."""
    parameters: tuple[str, ...] = ()


@record
class Macro:
    definition: Sql
    """A `CREATE TEMP MACRO` statement."""


@cache
def sql_file(module_file: str, name: str) -> Sql:
    """`NAME.sql` in the folder of `module_file`."""
    text = Path(module_file).with_name(f"{name}.sql").read_text(encoding="utf-8")
    return Sql(text, _declared(text, "-- reads:"), _declared(text, "-- parameters:"))


def alias(relation: str) -> Sql:
    return Sql(f"FROM {relation}", (relation,))


def words_of(query: str) -> frozenset[str]:
    """Among them is every view and column that it names."""
    return frozenset(re.findall(r"\w+", query.lower()))


def _declared(text: str, label: str) -> tuple[str, ...]:
    lists = (line.removeprefix(label) for line in text.splitlines() if line.startswith(label))
    return tuple(name.strip() for names in lists for name in names.split(","))
