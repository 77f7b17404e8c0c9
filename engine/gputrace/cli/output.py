"""Where results go, and in which format."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from gputrace.cli.flags import Format
from gputrace.errors import TraceError, UsageError

if TYPE_CHECKING:
    import pyarrow as pa

_BY_SUFFIX = {f".{format}": format for format in Format} | {".md": Format.MARKDOWN}
TABULAR = (Format.CSV, Format.TSV, Format.PARQUET)


@dataclass
class Destination:
    format: Format
    path: Path | None
    inputs: set[Path]

    @classmethod
    def choose(
        cls, format: Format | None, path: Path | None, inputs: Iterable[Path]
    ) -> Destination:
        path = None if path == Path("-") else path
        format = format or _BY_SUFFIX.get(path.suffix.lower() if path else "", Format.TABLE)
        if format == Format.PARQUET and path is None:
            raise UsageError("-f parquet needs -o: a file, or a folder for several reports")
        destination = cls(format, path, set())
        destination.protect(inputs)
        return destination

    def protect(self, inputs: Iterable[Path | str]) -> None:
        """These files are never written to."""
        self.inputs |= {Path(path).resolve() for path in inputs if Path(path).is_file()}
        if self.path:
            self._check(self.path)

    @contextmanager
    def text(self, path: Path | None = None) -> Iterator[TextIO]:
        if (path := path or self.path) is None:
            yield sys.stdout
            return
        with self._replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            yield file

    def write_tables(self, tables: Mapping[str, pa.Table]) -> None:
        """In one of the `TABULAR` formats."""
        folder = self.path and (self.path.is_dir() or len(tables) > 1)
        if (
            folder
            and self.path
            and self.path.suffix == f".{self.format}"
            and not self.path.is_dir()
        ):
            if self.format == Format.PARQUET:
                raise UsageError(
                    "one Parquet file holds one report: pick it with -r, or name a folder"
                )
            folder = False
        if folder and self.path:
            for name, table in tables.items():
                self._write_tables({name: table}, self.path / f"{name}.{self.format}")
        else:
            self._write_tables(tables, self.path)

    def _write_tables(self, tables: Mapping[str, pa.Table], path: Path | None) -> None:
        from gputrace.render.data import write_delimited

        if self.format == Format.PARQUET and path:
            import pyarrow.parquet as pq

            with self._replacing(path) as draft, draft.open("wb") as file:
                pq.write_table(*tables.values(), file)
            return
        with self.text(path) as stream:
            for place, (name, table) in enumerate(tables.items()):
                if len(tables) > 1:
                    stream.write("\n" * bool(place) + f"# {name}\n")
                write_delimited(table, stream, "," if self.format == Format.CSV else "\t")

    @contextmanager
    def _replacing(self, path: Path) -> Iterator[Path]:
        """A failure leaves the file that was there."""
        self._check(path)
        in_place = path.is_symlink() or (path.exists() and not path.is_file())
        draft = path if in_place else path.with_name(f".{path.name}.{os.getpid()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                yield draft
                if not in_place:
                    draft.replace(path)
            finally:
                if not in_place:
                    draft.unlink(missing_ok=True)
        except OSError as error:
            raise TraceError(f"{path}: cannot be written ({error.strerror or error})") from error

    def _check(self, path: Path) -> None:
        if path.resolve() in self.inputs:
            raise UsageError(f"{path} is an input, and inputs are never written to")
