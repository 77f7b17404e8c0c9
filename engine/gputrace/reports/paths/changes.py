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
from gputrace.reports.collectives.rank_names import named_together
from gputrace.reports.collectives.stragglers import least_waiting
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
    if len(runs) < 2 or not collectives.members:
        return
    late = [runs[place] for place in _late_places(len(runs), collectives)]
    compute = _down_to_median(runs, late, lambda run: int(run.compute_times.sum()))
    host = _down_to_median(runs, late, lambda run: run.host_time)
    slow = [run for run in late if run in compute or run in host]
    if not slow:
        return

    def factors(run: Run) -> Array:
        by_node = np.ones(len(run.graph))
        if run in compute:
            by_node[np.flatnonzero(run.classes == COMPUTE)] = compute[run]
        if run in host:
            by_node[run.graph.first_moment :] = host[run]
        return by_node

    yield Change("no straggler", f"{_named(slow)} as fast as the median", factors)


def _late_places(count: int, collectives: Collectives) -> list[int]:
    """Several that wait little, since speeding up one of them gains nothing. Or else the one that
    the others wait for most."""
    members = collectives.members
    if together := least_waiting(sum_by(members["graph"], members["wait_ns"], count).tolist()):
        return together
    waits = sum_by(members["collective"], members["wait_ns"], len(collectives.lacks_last))
    late = members.where(members["wait_ns"] == 0)
    caused = sum_by(late["graph"], waits[late["collective"]], count)
    return [int(caused.argmax())]


def _down_to_median(
    runs: Sequence[Run], late: Sequence[Run], time_of: Callable[[Run], int]
) -> dict[Run, float]:
    """The factors of the late that are slower. The median is of the other ranks, so that it means
    something for a pair."""
    usual = median(time_of(run) for run in set(runs).difference(late))
    return {run: usual / time_of(run) for run in late if time_of(run) > _SLOWER * usual}


def _named(runs: Sequence[Run]) -> str:
    if all(run.rank is not None for run in runs):
        return named_together([f"rank {run.rank}" for run in runs])
    return "the straggler" if len(runs) == 1 else f"{len(runs)} stragglers"
