"""The formats of output."""

from enum import StrEnum


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    TSV = "tsv"
    MARKDOWN = "markdown"
    PARQUET = "parquet"
    HTML = "html"


DATA_FORMATS = (Format.JSON, Format.CSV, Format.TSV, Format.PARQUET)
"""They are written a batch of rows at a time."""
