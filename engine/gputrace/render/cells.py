"""Values as people read them."""

from typing import Any

import pyarrow as pa

from gputrace.model.columns import Column, Unit
from gputrace.model.units import format_bytes, format_number, format_time

UNKNOWN = "-"


def format_cell(column: Column, value: Any) -> str:
    if value is None:
        return "" if column.unit in ("text", "prose") else UNKNOWN
    match column.unit:
        case "ns":
            return format_time(value)
        case "bytes":
            return format_bytes(value)
        case "bytes/s":
            return f"{format_bytes(value)}/s"
        case "percent":
            return f"{value:.1f}%"
        case "count":
            return f"{value:,}" if isinstance(value, int) else format_number(value)
        case "number":
            return format_number(value)
        case "flag":
            return "yes" if value else ""
    return str(value)


def is_text(column: Column) -> bool:
    return column.unit in ("text", "name", "prose", "flag")


def exact_columns(schema: pa.Schema) -> list[Column]:
    """For a table that nobody described, such as a query's: its values are shown as they are."""

    def unit(kind: pa.DataType) -> Unit:
        numeric = (
            pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        )
        return "id" if numeric else "name"

    return [Column(field.name, unit(field.type), "", field.name) for field in schema]
