"""A file as lines of text, for the layouts that are not one table."""

import csv
import io
from collections.abc import Iterator
from typing import NamedTuple

from gputrace.readers.base import Sink
from gputrace.readers.plumbing.files import CutShortError, InputFile

MAX_LINE_BYTES = 16 << 20


class Line(NamedTuple):
    number: int
    text: str
    """With its line break, which only the last line can lack."""


def mentions(file: InputFile, *phrases: str) -> bool:
    """Whether the file's head has one of `phrases`: rules out other formats in a millisecond."""
    if b"\0" in file.head[:100]:
        return False
    head = file.head.lower()
    return any(phrase.lower().encode() in head for phrase in phrases)


def numbered_lines(file: InputFile, sink: Sink, *, among_output: bool = False) -> Iterator[Line]:
    """With `among_output`, the file also holds whatever a program printed: its damage is not
    noted, an overlong line comes in pieces, and the reader judges a last line that was cut."""
    with file.open(salvage=sink.salvage) as stream:
        text = io.TextIOWrapper(io.BufferedReader(stream), encoding="utf-8", errors="replace")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES), ""), 1):
            if not among_output:
                if len(line) >= MAX_LINE_BYTES:
                    raise line_too_long(file, number)
                if stream.cut_short and not line.endswith("\n"):
                    break
                if "\ufffd" in line:
                    sink.note("repaired_text", 1)
            yield Line(number, line)
        if stream.cut_short:
            sink.note("truncated", 1)


def line_too_long(file: InputFile, number: int) -> Exception:
    return file.error(f"line {number} is longer than the limit, {MAX_LINE_BYTES >> 20} MiB")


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
