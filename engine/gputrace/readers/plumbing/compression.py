"""Telling a compressed stream, and inflating it in bounded steps.

The libraries' file objects lose the last block of a stream that is cut short (gzip) or do not
report the cut (zstd), so all are driven through their incremental decoders.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

SUFFIXES = (".gz", ".zst", ".xz", ".bz2")

BLOCK_BYTES = 1 << 17
"""Inflated at a time, except by zstd. One block must hold what tells the commonest formats."""

_INPUT_BYTES = 1 << 18
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"  # It may open with a skippable frame.
    rb"|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17\x72\x45\x38\x50\x90))"
)
_LONGEST_MAGIC = 10


class CorruptStreamError(Exception):
    """The compressed bytes make no sense, or fail their checksum."""


def of_file(file: BinaryIO) -> str | None:
    """The method that `file` is compressed with. The file is left at its start."""
    found = _MAGIC.match(file.read(_LONGEST_MAGIC))
    file.seek(0)
    return found.lastgroup if found else None


def inflate(method: str, file: BinaryIO) -> Iterator[bytes]:
    """Blocks of the content, some empty. Raises EOFError where the stream is cut short."""
    if method == "gzip":
        from isal import igzip_lib

        return _members(
            file,
            lambda: igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP),
            igzip_lib.IsalError,
        )
    if method == "xz":
        import lzma

        return _members(file, lzma.LZMADecompressor, lzma.LZMAError)
    if method == "bzip2":
        import bz2

        return _members(file, bz2.BZ2Decompressor, OSError)
    return _zstd_frames(file)


def _members(file: BinaryIO, new_decoder: Callable[[], Any], failure: Any) -> Iterator[bytes]:
    """A file may hold several streams, one after another."""
    data = file.read(_INPUT_BYTES)
    while data:
        member = new_decoder()
        while not member.eof:
            try:
                block = member.decompress(data, BLOCK_BYTES)
            except failure as error:
                raise CorruptStreamError(error) from error
            yield block
            needs_more = member.needs_input and not member.eof
            data = file.read(_INPUT_BYTES) if needs_more else b""
            if needs_more and not data and not block:
                raise EOFError
        data = (member.unused_data + file.read(_INPUT_BYTES)).lstrip(b"\0")


def _zstd_frames(file: BinaryIO) -> Iterator[bytes]:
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
                raise CorruptStreamError(error) from error
            data = b"" if frame.eof else file.read(step)
        data = frame.unused_data or file.read(step)
