"""The changes that `what_if` tries: the user's, or else a ladder of its own."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import median

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.group_by import sum_by
from gputrace.model.record import record
from gputrace.model.scales import Scale
from gputrace.reports.paths.runs import Run
from gputrace.reports.wording import brief
from gputrace.timeline.category_rules import OTHER
from gputrace.timeline.dependencies.edges import Dependency
from gputrace.timeline.dependencies.replay import Collectives
from gputrace.timeline.op_labels import COMMUNICATION, COMPUTE, MEMORY
from gputrace.timeline.texts import Texts

LEADERS = 3
_TWICE_AS_FAST = 0.5
_SLOWER = 1.02
"""Than the median, for a straggler's compute or host to be worth a change."""


@record
class Change:
    name: str
    description: str
    factors: Callable[[Run], Array]
    """By node."""
    dropped: Dependency | None = None


def scaling(scales: Sequence[Scale], description: str = "") -> Change:
    name = ", ".join(map(str, scales))
    return Change(name, description or name, partial(_factors, scales))


def ladder(runs: Sequence[Run], collectives: Collectives, is_unsplit: bool) -> Iterator[Change]:
    """For runs that are replayed together. Communication `is_unsplit` if much has no match."""
    for name in _leaders(runs, lambda run: run.names):
        scale = Scale("kernel", f"^{re.escape(name)}$", _TWICE_AS_FAST)
        yield scaling([scale], f"twice as fast: {brief(name)}")
    for name in _leaders(runs, _known_categories):
        scale = Scale("category", name, _TWICE_AS_FAST)
        yield scaling([scale], f"twice as fast: all {name} kernels")
    kinds = {part.kind for run in runs for part in run.graph.parts}
    if Dependency.LAUNCH in kinds:
        yield scaling([Scale("host", "", _TWICE_AS_FAST)], "twice as fast: the host")
    if any(COMMUNICATION in run.classes for run in runs):
        waits = ", and no waits for ranks" if is_unsplit else ""
        yield scaling([Scale("communication", "", 0)], f"free communication{waits}")
    if any(MEMORY in run.classes for run in runs):
        yield scaling([Scale("memory", "", 0)], "free copies and memsets")
    if Dependency.HOST_WAIT in kinds:
        name = "no synchronisation"
        yield Change(name, name, partial(_factors, ()), Dependency.HOST_WAIT)
    yield from _without_straggler(runs, collectives)


def _factors(scales: Sequence[Scale], run: Run) -> Array:
    factors = np.ones(len(run.graph))
    of_ops = factors[: len(run.graph.ops)]
    for scale in scales:
        if scale.target == "host":
            factors[run.graph.first_moment :] *= scale.factor
        else:
            np.multiply(of_ops, scale.factor, out=of_ops, where=run.scaled_ops(scale))
    return factors


def _known_categories(run: Run) -> Texts:
    return run.categories.renamed(lambda name: None if name == OTHER else name)


def _leaders(runs: Sequence[Run], texts_of: Callable[[Run], Texts]) -> list[str]:
    totals: Counter[str] = Counter()
    for run in runs:
        texts = texts_of(run).trimmed()
        times = sum_by(texts.codes, run.compute_times, len(texts.dictionary))
        for text, time in zip(texts.dictionary.to_pylist(), times.tolist(), strict=True):
            totals[text] += time
    in_order = sorted(totals, key=lambda text: (-totals[text], text))
    return [text for text in in_order[:LEADERS] if totals[text]]


def _without_straggler(runs: Sequence[Run], collectives: Collectives) -> Iterator[Change]:
    """The straggler is the rank that the others wait for most."""
    if len(runs) < 2 or not collectives.members:
        return
    members = collectives.members
    waits = sum_by(members["collective"], members["wait_ns"], len(collectives.lacks_last))
    late = members.where(members["wait_ns"] == 0)
    caused = sum_by(late["graph"], waits[late["collective"]], len(runs))
    straggler = runs[int(caused.argmax())]
    compute = _down_to_median(runs, straggler, lambda run: int(run.compute_times.sum()))
    host = _down_to_median(runs, straggler, lambda run: run.host_time)
    if compute == host == 1:
        return

    def factors(run: Run) -> Array:
        by_node = np.ones(len(run.graph))
        if run is straggler:
            by_node[np.flatnonzero(run.classes == COMPUTE)] = compute
            by_node[run.graph.first_moment :] = host
        return by_node

    who = "the straggler" if straggler.rank is None else f"rank {straggler.rank}"
    yield Change("no straggler", f"{who} as fast as the median", factors)


def _down_to_median(runs: Sequence[Run], straggler: Run, time_of: Callable[[Run], int]) -> float:
    """The median is of the other ranks, so that it means something for a pair."""
    usual = median(time_of(run) for run in runs if run is not straggler)
    return usual / time_of(straggler) if time_of(straggler) > _SLOWER * usual else 1.0
