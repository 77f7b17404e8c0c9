"""Launches that Nsight Compute could not profile. It still prints their tables, with `nan`."""

import re
from collections.abc import Mapping

import pyarrow as pa

from gputrace.readers.base import Sink
from gputrace.readers.plumbing.files import InputFile

_FAILURE = re.compile(
    r'^[\s"]*==ERROR== *((?:Launch ?Failed|Failed to profile).*)', re.IGNORECASE | re.MULTILINE
)
_NO_QUOTIENT = r"time_duration|cycles_elapsed\.\w+$|\.sum$"
"""A quotient is also `nan` in a sound launch, where it is 0 / 0."""


def count_failed_launches(cells: Mapping[str, pa.Array], metrics: pa.Array) -> int:
    """`metrics` names the metric of each cell."""
    import pyarrow.compute as pc

    is_nan = pc.ends_with(pc.ascii_lower(cells["value"]), "nan").fill_null(False)
    shows_failure = pc.match_substring_regex(metrics.filter(is_nan).cast(pa.string()), _NO_QUOTIENT)
    return len(cells["record"].filter(is_nan).filter(shows_failure).unique())


def note_failed_launches(file: InputFile, sink: Sink, failed: int) -> None:
    # One failure may be reported in two lines, of which the second names the kernel.
    if errors := _FAILURE.findall(file.head_text):
        last = errors[-1].strip("\r\t ,;")
        sink.note("failed_launches", max(failed, 1), f"The profiler says: {last[:200]}")
    elif failed:
        sink.note("failed_launches", failed, "Their counters read nan.")
