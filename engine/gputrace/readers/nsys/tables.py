"""What the reader needs of an export, whether it is a database or a folder."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

import pyarrow as pa

Result = TypeVar("Result")


class Tables(Protocol):
    def columns(self, table: str) -> list[str]:
        """Empty if there is no such table."""

    def scan(
        self,
        table: str,
        integers: Sequence[str],
        texts: Sequence[str],
        convert: Callable[[pa.Table], Result],
    ) -> Iterator[Result]:
        """`convert` of each batch of rows: int64 and bytes, null where a column is absent."""
