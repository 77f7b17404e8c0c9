"""Hardware metrics: the layouts of Nsight Compute, and nvprof's metric CSV."""

from gputrace.readers.base import Reader
from gputrace.readers.counters import by_launch, by_metric, nvprof, source_page, text, transposed

READERS: tuple[Reader, ...] = (
    by_metric.DETAILS,
    by_metric.SUMMARY,
    by_launch.READER,
    transposed.READER,
    source_page.READER,
    text.READER,
    nvprof.READER,
)
