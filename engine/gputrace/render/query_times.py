"""Times from a user's SQL that Python's own types cannot hold: too precise, or too far away."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from gputrace.errors import UsageError
from gputrace.model.results import Result, Section


def with_nanoseconds_as_text(result: Result) -> Result:
    """It can be rendered once."""
    if not result.drawn_as("exact"):
        return result
    (section,) = result.sections
    schema = pa.schema(_printable(section, field) for field in section.before_top.schema)
    if schema == section.before_top.schema:
        return result
    rows = section.before_top.cast(schema)
    later_rows = (each.cast(schema) for each in section.later_rows)
    section = replace(section, rows=rows[: section.top], before_top=rows, later_rows=later_rows)
    return replace(result, sections=[section])


@contextmanager
def explaining_far_dates(result: object) -> Iterator[None]:
    try:
        yield
    except OverflowError as error:
        if not isinstance(result, Result) or not result.drawn_as("exact"):
            raise
        raise UsageError(
            "a date of the result lies outside the years 1 to 9999; cast it to VARCHAR"
        ) from error


def _printable(section: Section, field: pa.Field) -> pa.Field:
    in_microseconds = _in_unit(field.type, "us")
    if in_microseconds == field.type:
        return field
    try:
        for rows in chain([section.before_top], section.later_rows):
            rows[field.name].cast(in_microseconds)
    except pa.ArrowInvalid:  # It would lose digits.
        return field.with_type(_in_unit(field.type, None))
    return field.with_type(in_microseconds)


def _in_unit(kind: pa.DataType, unit: str | None) -> pa.DataType:
    """With `unit` in place of nanoseconds, at any depth. None stands for text."""
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return pa.timestamp(unit, kind.tz) if unit else pa.string()
    if pa.types.is_time64(kind) and kind.unit == "ns":
        return pa.time64(unit) if unit else pa.string()
    fields = map(kind.field, range(kind.num_fields))
    inner = [field.with_type(_in_unit(field.type, unit)) for field in fields]
    if pa.types.is_struct(kind):
        return pa.struct(inner)
    if pa.types.is_map(kind):
        return pa.map_(*inner[0].type)
    if pa.types.is_list(kind):
        return pa.list_(inner[0])
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(inner[0], kind.list_size)
    return kind
