"""Where results go, and in which format."""

import io
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gputrace.cli.console import width_for
from gputrace.errors import UsageError
from gputrace.model.formats import Format
from gputrace.model.options import ReadOptions
from gputrace.render import pieces
from gputrace.runtime.limits import Resources
from gputrace.runtime.output import check_not_input, replacing

if TYPE_CHECKING:
    from gputrace.model.results import Result

_BY_SUFFIX = {f".{format}": format for format in Format} | {".md": Format.MARKDOWN}
_FILE_PER_REPORT = (Format.CSV, Format.TSV, Format.PARQUET)


def show(result: "Result | dict[str, Any]", format: Format, threads: int = 1) -> None:
    """On standard output."""
    stream = sys.stdout
    if format != Format.TABLE and isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8", errors="replace")  # As in a file, so no name is lost.
    width = width_for(stream)
    on_terminal = stream.isatty()
    stream.writelines(pieces(result, format, width=width, on_terminal=on_terminal, threads=threads))
    stream.flush()


@dataclass
class Destination:
    format: Format
    path: Path | None
    inputs: set[Path]

    @classmethod
    def choose(cls, format: Format | None, path: Path | None, inputs: Iterable[Path]) -> Self:
        path = None if path == Path("-") else path
        format = format or _BY_SUFFIX.get(path.suffix.lower() if path else "", Format.TABLE)
        if format == Format.PARQUET and path is None:
            raise UsageError("-f parquet needs -o: a file, or a folder for several reports")
        destination = cls(format, path, set())
        destination._protect(inputs)
        return destination

    def write(self, result: "Result", reading: ReadOptions) -> None:
        self._protect(source["path"] for source in result.sources)
        threads = Resources.allowed(reading.threads, reading.memory_limit).threads
        if self.path is None:
            show(result, self.format, threads)
        elif self._is_folder(self.path, len(result.sections)):
            for section in result.sections:
                one_report = replace(result, sections=[section])
                self._write_file(self.path / f"{section.name}.{self.format}", one_report, threads)
        else:
            self._write_file(self.path, result, threads)

    def _is_folder(self, path: Path, reports: int) -> bool:
        if self.format not in _FILE_PER_REPORT:
            return False
        if path.is_dir():
            return True
        names_a_file = path.suffix == f".{self.format}"
        if reports > 1 and names_a_file and self.format == Format.PARQUET:
            raise UsageError("one Parquet file holds one report: pick it with -r, or name a folder")
        return reports > 1 and not names_a_file

    def _write_file(self, path: Path, result: "Result", threads: int) -> None:
        check_not_input(path, self.inputs)
        with replacing(path) as stream:
            if self.format == Format.PARQUET:
                from gputrace.render.parquet import write_parquet

                write_parquet(result, stream)
            else:
                texts = pieces(result, self.format, on_terminal=stream.isatty(), threads=threads)
                stream.writelines(map(str.encode, texts))

    def _protect(self, inputs: Iterable[Path | str]) -> None:
        """These files are never written to."""
        self.inputs |= {Path(path).resolve() for path in inputs if Path(path).is_file()}
        if self.path:
            check_not_input(self.path, self.inputs)
