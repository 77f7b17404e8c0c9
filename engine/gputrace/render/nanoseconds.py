"""Times that a user's SQL gives to the nanosecond, which Python's own types cannot hold."""

from dataclasses import replace

import pyarrow as pa

from gputrace.model.results import Result


def with_nanoseconds_as_text(result: Result) -> Result:
    if not result.drawn_as("exact"):
        return result
    (section,) = result.sections
    columns = list(map(_printable, section.before_top.columns))
    rows = pa.table(columns, names=section.before_top.column_names)
    return replace(result, sections=[replace(section, rows=rows[: section.top], before_top=rows)])


def _printable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    in_microseconds = _in_unit(column.type, "us")
    if in_microseconds == column.type:
        return column
    try:
        return column.cast(in_microseconds)
    except pa.ArrowInvalid:  # It would lose digits.
        return column.cast(_in_unit(column.type, None))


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
