"""`-f json`. It is printable ASCII."""

import json
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pyarrow as pa

from gputrace.model.results import ComparisonResult, Result, Section
from gputrace.render import row_texts
from gputrace.runtime.threads import Workers

SCHEMA_VERSION = 1

_SEPARATOR = ", "


def json_pieces(result: Result | dict[str, Any], workers: Workers) -> Iterator[str]:
    if isinstance(result, dict):
        yield f"{_spelled(result)}\n"
        return
    first_members = _inside({"schema": SCHEMA_VERSION, "sources": result.sources})
    yield f'{{{first_members}, "reports": {{'
    for number, section in enumerate(result.sections):
        if number:
            yield _SEPARATOR
        yield f"{_spelled(section.name)}: ["
        yield from _rows(section, workers)
        yield "]"
    yield f"}}, {_inside(_last_members(result))}}}\n"


def _last_members(result: Result) -> dict[str, Any]:
    members: dict[str, Any] = {"notes": [vars(note) for note in result.notes]}
    if isinstance(result, ComparisonResult):
        members |= {"per_step": result.per_step, "failed": result.failed}
        members["per_repeat"] = result.per_repeat
    return members


def _rows(section: Section, workers: Workers) -> Iterator[str]:
    batches = section.batches(row_texts.BATCH_ROWS)
    texts = workers.map(_objects, batches, is_small=row_texts.are_few)
    yield next(texts, "").removeprefix(_SEPARATOR)
    yield from texts


def _objects(rows: pa.Table) -> str:
    """Each after a separator."""
    if row_texts.are_few(rows):
        return _SEPARATOR + _inside(rows.to_pylist())
    first, *others = (f"{_spelled(name)}: " for name in rows.column_names)
    before_cells = [f"{_SEPARATOR}{{{first}", *(_SEPARATOR + key for key in others)]
    return row_texts.rows_as_text(rows, _spelled, before_cells, "}")


def _inside(items: dict[str, Any] | list[Any]) -> str:
    """Without the brackets."""
    return _spelled(items)[1:-1]


def _spelled(value: Any) -> str:
    if isinstance(value, float) and math.isfinite(value):  # In a third of the encoder's time.
        return repr(value)
    try:
        return _ENCODER.encode(value)
    except ValueError:
        return _ENCODER.encode(_finite(value))


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return str(value)


def _finite(value: Any) -> Any:
    """JSON has no infinity and no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


_ENCODER = json.JSONEncoder(default=_plain, allow_nan=False)
