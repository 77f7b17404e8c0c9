"""An export as plain text, for the layouts that are not one table."""

import csv
import io
from collections.abc import Iterator

from gputrace.readers.base import Sink
from gputrace.readers.plumbing.delimited import MAX_LINE_BYTES
from gputrace.readers.plumbing.files import CutShortError, InputFile


def mentions(file: InputFile, *phrases: str) -> bool:
    """Whether the file's head has one of `phrases`: rules out other formats in a millisecond."""
    if b"\0" in file.head[:100]:
        return False
    head = file.head.lower()
    return any(phrase.lower().encode() in head for phrase in phrases)


def numbered_lines(file: InputFile, sink: Sink) -> Iterator[tuple[int, str]]:
    """Lines with their line break, which only the last can lack."""
    with file.open(salvage=sink.salvage) as stream:
        text = io.TextIOWrapper(io.BufferedReader(stream), encoding="utf-8", errors="replace")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES), ""), 1):
            if len(line) >= MAX_LINE_BYTES:
                limit = f"{MAX_LINE_BYTES >> 20} MiB"
                raise file.error(f"line {number} is longer than the limit, {limit}")
            if stream.cut_short and not line.endswith("\n"):
                break
            if "\ufffd" in line:
                sink.note("repaired_text", 1)
            yield number, line
        if stream.cut_short:
            sink.note("truncated", 1)


def split_cells(file: InputFile, number: int, line: str, delimiter: str) -> list[str]:
    """The trimmed cells of one line."""
    try:
        cells = next(csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise file.error(f"line {number}: the row is malformed ({error})") from None
    return [cell.strip() for cell in cells]


def cut_short(file: InputFile, sink: Sink, number: int) -> None:
    """Refuse a file that ends inside a row, unless the user asked to salvage it."""
    if not sink.salvage:
        raise CutShortError(file.label, f"it ends inside the row on line {number}")
    sink.note("truncated", 1, f"{file.label} ends on line {number}.")
