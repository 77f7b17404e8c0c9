"""What ranks are called in notes and findings."""

import re
from collections import Counter
from pathlib import PurePath

from gputrace.model.units import counted
from gputrace.reports.spec import Row
from gputrace.reports.wording import joined_with_and

_MOST_NAMED = 3


def rank_names(ranks: list[Row]) -> list[str]:
    """For rows of `ranks_present`. Each is as short as tells it from the rest."""
    processes = {(rank["source_index"], rank["process"]): rank["rank"] for rank in ranks}
    stated = Counter(processes.values())
    in_source = Counter(source for source, _ in processes)
    gpus = Counter((rank["source_index"], rank["process"]) for rank in ranks)
    paths = {rank["source"] for rank in ranks}
    file_names_differ = len({PurePath(path).name for path in paths}) == len(paths)
    names = []
    for rank in ranks:
        parts = []
        if rank["rank"] is not None and stated[rank["rank"]] == 1:
            parts.append(f"rank {rank['rank']}")
        else:
            if len(in_source) > 1:
                parts.append(PurePath(rank["source"]).name if file_names_differ else rank["source"])
            if in_source[rank["source_index"]] > 1:
                parts.append(f"process {rank['process']}")
        if gpus[rank["source_index"], rank["process"]] > 1 or not parts:
            parts.append(f"GPU {rank['device']}")
        names.append(" ".join(parts))
    return names


def named_together(names: list[str]) -> str:
    """A run of neighbours is named by its ends, since they may be one machine."""
    numbers = [int(found[1]) for name in names if (found := re.fullmatch(r"rank (\d+)", name))]
    if len(names) == len(numbers) > 2 and max(numbers) - min(numbers) == len(numbers) - 1:
        return f"ranks {min(numbers)} to {max(numbers)}"
    named = names[:_MOST_NAMED]
    if more := len(names) - len(named):
        named.append(counted(more, "other"))
    return joined_with_and(named)
