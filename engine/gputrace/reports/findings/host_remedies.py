"""Work of the host that a framework names, and that has a remedy of its own."""

import re
from collections.abc import Sequence

from gputrace.model.frameworks import GARBAGE_COLLECTION
from gputrace.reports.spec import Row

_REMEDIES = {
    r"^enumerate\(DataLoader\)#_SingleProcess": (
        "The DataLoader makes each batch in this process: give it num_workers and pin_memory=True."
    ),
    r"^enumerate\(DataLoader\)#_MultiProcessing": (
        "The DataLoader's workers are behind: add workers, or do less for each sample. If only an "
        "epoch's first batch is late, set persistent_workers=True."
    ),
    r"\(dynamo_timed\)$": (
        "torch.compile is compiling, so warm up before measuring. If it had compiled already, "
        "TORCH_LOGS=recompiles says what changed."
    ),
    f"^{GARBAGE_COLLECTION}$": (
        "Call gc.freeze() after setting up, so that Python's garbage collector has less to walk."
    ),
    r"^gloo:": (
        "Gloo communicates on the host, where it also waits for the other ranks. Look for a late "
        "rank, or use NCCL for tensors on GPUs."
    ),
}
"""By the name of a region, an operator or a frame."""


def known_remedy(idle: int, regions: Sequence[Row], innermost: Sequence[Row]) -> str | None:
    """For work that holds half of the host's `idle` time. Both kinds of rows have a `name` and
    `idle_ns`. Regions may lie within each other, so only the `innermost` add up."""
    for pattern, remedy in _REMEDIES.items():
        in_region = max(_times(pattern, regions), default=0)
        if 2 * max(in_region, sum(_times(pattern, innermost))) >= idle:
            return remedy
    return None


def _times(pattern: str, rows: Sequence[Row]) -> list[int]:
    return [row["idle_ns"] for row in rows if re.search(pattern, row["name"])]
