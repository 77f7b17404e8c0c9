"""The tables of a comparison that come from hardware metrics."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from gputrace.comparison.capture import Row
from gputrace.comparison.chosen_pairs import NamePair
from gputrace.comparison.described import VERDICTS
from gputrace.comparison.pairing import backwards, pair_names, respelled
from gputrace.comparison.profiles import VERDICT, Profiles
from gputrace.comparison.value_changes import figure_changes, metric_changes
from gputrace.metrics.kernel_names import KernelMatcher


def profile_tables(
    before: Profiles, after: Profiles, chosen: Sequence[NamePair]
) -> dict[str, pa.Table]:
    pairs = _pairs(before.names, after.names, chosen)
    verdicts = [
        {"name": new, "before_name": None if old == new else old} | row
        for old, new in pairs
        for row in _verdicts(before.verdicts.get(old, {}), after.verdicts.get(new, {}))
    ]
    verdicts.sort(key=lambda row: not row["changed"])
    return {
        "verdicts": VERDICTS.table(verdicts),
        "figures": figure_changes(before.figures, after.figures, pairs),
        "metrics": metric_changes(before.metrics, after.metrics, pairs),
    }


def _pairs(before: list[str], after: list[str], chosen: Sequence[NamePair]) -> list[NamePair]:
    """In the order of `after`."""
    if len(before) == len(after) == 1:
        return list(zip(before, after, strict=True))
    # Beside a timeline, the chosen names are spelled its way.
    olds, news = KernelMatcher(before), KernelMatcher(after)
    matches = [(olds.match(old).name, news.match(new).name) for old, new in chosen]
    given = [(old, new) for old, new in matches if old and new]
    groups = pair_names(before, after, respelled, backwards(respelled), given=given)
    pairs = [(old, new) for group in groups for old in group[0] for new in group[1]]
    places = {name: place for place, name in enumerate(after)}
    return sorted(pairs, key=lambda pair: places[pair[1]])


def _verdicts(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[Row]:
    """That a kernel is still bound by the same thing is news too."""
    for subject, now in after.items():
        was = before.get(subject)
        if was is not None and (was != now or subject == VERDICT):
            yield {"subject": subject, "before": was, "after": now, "changed": was != now}
