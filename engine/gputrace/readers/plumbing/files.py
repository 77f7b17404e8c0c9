"""Input files as bytes: compression and encoding are told from the content."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from gputrace.errors import InputError
from gputrace.model.record import record
from gputrace.readers.plumbing import compression

HEAD_BYTES = 1 << 20
"""How much of a file is looked at to tell its format."""

MAX_VALUE_BYTES = 64_000_000
"""The limit on one database row or one JSON event."""

MAX_EXPANSION = 500
"""Real traces inflate 10 to 60 times; past this, and past `EXPANSION_GRACE`, it is a bomb."""
EXPANSION_GRACE = 256 << 20

CHANGED_MEANWHILE = "changed while it was being read. Wait until it is complete."

_STEP = 1 << 20
_SAVED_AS = "|".join(map(re.escape, (".csv", ".tsv", ".txt", ".db", *compression.SUFFIXES)))


def as_text(content: bytes) -> str:
    """Bytes from `InputFile.open` or a database. What is not UTF-8 is replaced."""
    return content.decode(errors="replace")


def last_bytes(path: Path, count: int) -> bytes:
    """The end of a file as it lies on disk, not inflated."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - count))
        return file.read()


class CutShortError(InputError):
    """The file ends in the middle of its content."""

    def __init__(self, label: str, cause: str) -> None:
        super().__init__(label, cause)

    def __str__(self) -> str:
        label, cause = self.args
        return (
            f"{label}: cut short ({cause}). Use --salvage to keep the whole events before the cut."
        )


@record
class InputFile:
    """A file or folder to read. `label` is what messages call it."""

    path: Path
    label: str

    def error(self, cause: str) -> InputError:
        """An error that names this file."""
        return InputError(f"{self.label}: {cause}")

    @cached_property
    def stem(self) -> str:
        """The file's name, without the suffixes that say only how it was saved."""
        return re.sub(f"({_SAVED_AS})+$", "", self.path.name, flags=re.IGNORECASE)

    @cached_property
    def head(self) -> bytes:
        """The first bytes of what `open` gives; empty for a folder."""
        return self._first(HEAD_BYTES)

    @cached_property
    def opening(self) -> bytes:
        """The start of `head`. It tells the commonest formats, and spares inflating the rest."""
        return self._first(compression.BLOCK_BYTES)

    def _first(self, count: int) -> bytes:
        if self.path.is_dir():
            return b""
        with self.open(salvage=True) as stream:
            return stream.read(count)

    @cached_property
    def head_text(self) -> str:
        """`head` as text."""
        return as_text(self.head)

    @cached_property
    def compressed(self) -> bool:
        with self.path.open("rb") as file:
            return compression.of_file(file) is not None

    @contextmanager
    def open(self, *, salvage: bool = False, binary: bool = False) -> Iterator["ContentStream"]:
        """The content: inflated, as UTF-8 if it was wider text, and without a byte order mark.

        A compressed stream that is cut short raises `CutShortError`. With `salvage` it just ends,
        and `cut_short` is set on the stream. With `binary`, the content is only inflated.
        """
        try:
            file = self.path.open("rb")
        except OSError as error:
            raise self.error(f"cannot be opened ({error.strerror})") from error
        with file, ContentStream(self, file, salvage=salvage, binary=binary) as stream:
            yield stream


class ContentStream(io.RawIOBase):
    """Reads fill their buffer, except at the end of the content."""

    def __init__(self, source: InputFile, file: BinaryIO, *, salvage: bool, binary: bool) -> None:
        self.cut_short = False
        self._source = source
        self._file = file
        self._salvage = salvage
        method = compression.of_file(file)
        blocks = self._inflated(method) if method else iter(lambda: file.read(_STEP), b"")
        first = b""
        while len(first) < 4 and (block := next(blocks, b"")):
            first += block
        encoding = json.detect_encoding(first)
        is_unchanged = binary or encoding.startswith("utf-8")
        self._direct = is_unchanged and not method
        if is_unchanged:
            self._blocks = blocks
            self._pending = memoryview(first if binary else first.removeprefix(codecs.BOM_UTF8))
        else:
            texts = codecs.iterdecode(chain([first], blocks), encoding, errors="replace")
            self._blocks = map(str.encode, texts)
            self._pending = memoryview(b"")

    @property
    def progress(self) -> tuple[int, int]:
        """Bytes of the file read so far, and in all."""
        return self._file.tell(), self._source.path.stat().st_size

    def close(self) -> None:
        """The generator refers back to us, so its buffers would wait for the garbage collector."""
        self._blocks = iter(())
        self._pending = memoryview(b"")
        super().close()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        filled = 0
        while filled < len(target):
            if not self._pending:
                if self._direct:
                    return filled + int(self._file.readinto(target[filled:]))  # type: ignore[attr-defined]
                block = next(self._blocks, None)
                if block is None:
                    break
                self._pending = memoryview(block)
            size = min(len(self._pending), len(target) - filled)
            target[filled : filled + size] = self._pending[:size]
            self._pending = self._pending[size:]
            filled += size
        return filled

    def _inflated(self, method: str) -> Iterator[bytes]:
        produced = 0
        try:
            for block in compression.inflate(method, self._file):
                produced += len(block)
                if produced > max(EXPANSION_GRACE, MAX_EXPANSION * self._file.tell()):
                    raise self._source.error(
                        f"inflates more than {MAX_EXPANSION} times, which no real trace does. "
                        "If it is one, decompress it first."
                    )
                if block:
                    yield block
        except EOFError:
            if not self._salvage:
                cause = f"the {method} stream ends early"
                raise CutShortError(self._source.label, cause) from None
            self.cut_short = True
        except compression.CorruptStreamError as error:
            raise self._source.error(f"the {method} stream is corrupt ({error})") from error
