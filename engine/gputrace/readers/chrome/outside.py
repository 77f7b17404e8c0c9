"""The text around a trace's events: whether there are any, and what it says about the run."""

import json
import re
from dataclasses import dataclass, field

from gputrace.readers.plumbing.files import HEAD_BYTES, InputFile, as_text
from gputrace.readers.plumbing.gpus import Gpu, stated_properties, whole_number

MAX_OUTSIDE_BYTES = 128_000_000
"""The limit on text before or after the events."""

EVENTS_KEY = re.compile(rb'"traceEvents"\s*:\s*\[')
PHASE_KEY = re.compile(rb'"ph"\s*:')

_BARE_ARRAY = re.compile(rb"\s*\[(?=\s*(?:\{|\]\s*\Z))")
_LONGEST_KEY = 4096
_DISTRIBUTED = rb'"distributedInfo"\s*:\s*\{(?:[^{}]|\{[^{}]*\})*?"%b"\s*:\s*(\d{1,9})'
_RANK = re.compile(_DISTRIBUTED % b"rank")
_WORLD_SIZE = re.compile(_DISTRIBUTED % b"world_size")
_GPUS_KEY = re.compile(rb'"deviceProperties"\s*:\s*(?=\[)')
_GPU_PROPERTIES = {
    "numSms": "sms",
    "computeMajor": "compute_major",
    "computeMinor": "compute_minor",
    "totalGlobalMem": "memory_bytes",
    "warpSize": "warp_size",
    "maxThreadsPerMultiprocessor": "threads_per_sm",
    "regsPerMultiprocessor": "registers_per_sm",
    "sharedMemPerMultiprocessor": "shared_bytes_per_sm",
    "maxSharedMemoryPerMultiProcessor": "shared_bytes_per_sm",
}


@dataclass
class Header:
    """It may also follow the events."""

    rank: int | None = None
    world_size: int | None = None
    gpus: list[Gpu] = field(default_factory=list)
    has_zeros: bool = False

    def read(self, text: bytes) -> None:
        if found := _RANK.search(text):
            self.rank = int(found[1])
        if found := _WORLD_SIZE.search(text):
            self.world_size = int(found[1])
        if found := _GPUS_KEY.search(text):
            self.gpus = _gpus(text[found.end() :])
        if b"\0" in text:
            self.has_zeros = True


def _gpus(text: bytes) -> list[Gpu]:
    """Broken text outside the events is passed over, and the GPUs then have no names."""
    try:
        records, _ = json.JSONDecoder(strict=False).raw_decode(as_text(text))
    except (ValueError, RecursionError):
        return []
    gpus = []
    for record in records:
        if isinstance(record, dict):
            name = record.get("name")
            name = name.encode(errors="replace").decode() if isinstance(name, str) else None
            properties = stated_properties(record, _GPU_PROPERTIES)
            gpus.append(Gpu(whole_number(record.get("id")), name, properties=properties))
    return gpus


def bare_array(file: InputFile) -> re.Match[bytes] | None:
    """The opening bracket of a document that is only its events."""
    is_object = file.opening.lstrip().startswith(b"{")
    return None if is_object else _BARE_ARRAY.match(file.head)


def has_events(file: InputFile) -> bool:
    if bare_array(file):
        return bool(PHASE_KEY.search(file.head)) or b"{" not in file.head
    if EVENTS_KEY.search(file.opening) or EVENTS_KEY.search(file.head):
        return True
    head = file.head
    return len(head) == HEAD_BYTES and head.lstrip().startswith(b"{") and _has_late_events(file)


def _has_late_events(file: InputFile) -> bool:
    with file.open(salvage=True) as stream:
        text = b""
        for _ in range(0, MAX_OUTSIDE_BYTES, HEAD_BYTES):
            text = text[-_LONGEST_KEY:] + stream.read(HEAD_BYTES)
            if EVENTS_KEY.search(text):
                return True
    return False


def is_nested(before: bytes) -> bool:
    """Whether a key that follows this text is, for certain, not one of the document's own."""
    for depth in range(2, 5):
        try:
            json.loads(before + b'"": 0' + b"}" * depth)
        except (ValueError, RecursionError):
            continue
        return True
    return False
