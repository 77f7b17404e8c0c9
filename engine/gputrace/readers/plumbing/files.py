"""Input files as bytes: compression and encoding are told from the content."""

import codecs
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from gputrace.errors import InputError

HEAD_BYTES = 1 << 20
"""How much of a file is looked at to tell its format."""

MAX_VALUE_BYTES = 64_000_000
"""The limit on one database row or one JSON event."""

MAX_EXPANSION = 500
"""Real traces inflate 10 to 60 times; past this, and past `EXPANSION_GRACE`, it is a bomb."""
EXPANSION_GRACE = 256 << 20

CHANGED_MEANWHILE = "changed while it was being read. Wait until it is complete."

_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE = b"\x2a\x4d\x18"
_STEP = 1 << 20


def as_text(content: bytes) -> str:
    """Bytes from `InputFile.open` or a database. What is not UTF-8 is replaced."""
    return content.decode(errors="replace")


class CutShortError(InputError):
    """The file ends in the middle of its content."""

    def __init__(self, label: str, cause: str) -> None:
        super().__init__(label, cause)

    def __str__(self) -> str:
        label, cause = self.args
        return (
            f"{label}: cut short ({cause}). Use --salvage to keep the whole events before the cut."
        )


@dataclass(frozen=True)
class InputFile:
    """A file or folder to read. `label` is what messages call it."""

    path: Path
    label: str

    def error(self, cause: str) -> InputError:
        """An error that names this file."""
        return InputError(f"{self.label}: {cause}")

    @cached_property
    def head(self) -> bytes:
        """The first bytes of what `open` gives; empty for a folder."""
        if self.path.is_dir():
            return b""
        with self.open(salvage=True) as stream:
            return stream.read(HEAD_BYTES)

    @cached_property
    def head_text(self) -> str:
        """`head` as text."""
        return as_text(self.head)

    @cached_property
    def compressed(self) -> bool:
        with self.path.open("rb") as file:
            return _compression(file.read(4)) is not None

    @contextmanager
    def open(self, *, salvage: bool = False) -> Iterator["ContentStream"]:
        """The content: inflated, as UTF-8 if it was wider text, and without a byte order mark.

        A compressed stream that is cut short raises `CutShortError`. With `salvage` it just ends,
        and `cut_short` is set on the stream.
        """
        try:
            file = self.path.open("rb")
        except OSError as error:
            raise self.error(f"cannot be opened ({error.strerror})") from error
        with file, ContentStream(self, file, salvage) as stream:
            yield stream


class ContentStream(io.RawIOBase):
    """Reads fill their buffer, except at the end of the content."""

    def __init__(self, source: InputFile, file: BinaryIO, salvage: bool) -> None:
        self.cut_short = False
        self._source, self._file, self._salvage = source, file, salvage
        compression = _compression(file.read(4))
        file.seek(0)
        blocks = self._inflated(compression) if compression else iter(lambda: file.read(_STEP), b"")
        first = b""
        while len(first) < 4 and (block := next(blocks, b"")):
            first += block
        encoding = json.detect_encoding(first)
        is_utf8 = encoding.startswith("utf-8")
        self._direct = is_utf8 and not compression
        if is_utf8:
            self._blocks = blocks
            self._pending = memoryview(first.removeprefix(codecs.BOM_UTF8))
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

    def _inflated(self, compression: str) -> Iterator[bytes]:
        produced = 0
        try:
            for block in (_gunzip if compression == "gzip" else _unzstd)(self._file):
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
                cause = f"the {compression} stream ends early"
                raise CutShortError(self._source.label, cause) from None
            self.cut_short = True
        except zlib.error as error:
            raise self._source.error(f"the {compression} stream is corrupt ({error})") from error


def _compression(magic: bytes) -> str | None:
    if magic.startswith(_GZIP):
        return "gzip"
    skippable = magic[1:] == _ZSTD_SKIPPABLE and magic[0] >> 4 == 5
    return "zstd" if magic == _ZSTD or skippable else None


# The libraries' file objects lose the last block of a stream that is cut short (gzip) or do not
# report the cut (zstd), so both are driven through their incremental decoders.


def _gunzip(file: BinaryIO) -> Iterator[bytes]:
    from isal import igzip_lib

    data = file.read(_STEP >> 2)
    while data:
        member = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP)
        while not member.eof:
            try:
                block = member.decompress(data, _STEP)
            except igzip_lib.IsalError as error:  # type: ignore[misc]
                raise zlib.error(error) from error
            yield block
            starved = member.needs_input and not member.eof
            data = file.read(_STEP >> 2) if starved else b""
            if starved and not data and not block:
                raise EOFError
        data = (member.unused_data + file.read(_STEP >> 2)).lstrip(b"\0")


def _unzstd(file: BinaryIO) -> Iterator[bytes]:
    import zstandard

    step = 1 << 11  # This decoder has no output limit; 2 KiB cannot give more than 64 MiB.
    data = file.read(step)
    while data:
        frame = zstandard.ZstdDecompressor(max_window_size=1 << 30).decompressobj()
        while not frame.eof:
            if not data:
                raise EOFError
            try:
                yield frame.decompress(data)
            except zstandard.ZstdError as error:
                raise zlib.error(error) from error
            data = b"" if frame.eof else file.read(step)
        data = frame.unused_data or file.read(step)
