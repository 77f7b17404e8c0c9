"""What follows one branch of a CUDA graph from outside follows them all.

stream 1    aaaaaaaa cc      a and b are one launch, and c is the next.
stream 2    bbbb             c would have waited for a longer b.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gputrace.model.arrays import Array
from gputrace.model.group_by import expand_ranges, number_rows
from gputrace.timeline.dependencies.edges import Edges
from gputrace.timeline.dependencies.work import Work


def from_other_branches(
    work: Work, launches: Edges, parts: Sequence[Edges], begins: Array, finishes: Array
) -> Iterator[Edges]:
    """The edges that the `parts` imply, and lack. `launches` are in order."""
    branches = _last_of_branches(work, launches)
    if not branches:
        return
    last_ops, owners = branches.targets, branches.sources
    launch_of = np.arange(len(begins), dtype=np.int32)  # Any other node stands for itself.
    launch_of[launches.targets] = launches.sources
    is_last = np.zeros(len(begins), np.bool_)
    is_last[last_ops] = True
    for part in parts:
        given = part.where(is_last[part.sources])
        given = given.where(launch_of[given.sources] != launch_of[given.targets])
        # The first op of a later launch is enough, since its other ops follow that one.
        _, firsts = number_rows([launch_of[given.sources], launch_of[given.targets]], len(given))
        own = launch_of[given.sources[firsts]]
        numbers, places = expand_ranges(owners.searchsorted(own), owners.searchsorted(own, "right"))
        sources, targets = last_ops[places], given.targets[firsts[numbers]]
        implied = replace(given, sources=sources, targets=targets, met=finishes[sources])
        yield implied.where(_are_new(implied, given) & (implied.met <= begins[targets]))


def _last_of_branches(work: Work, launches: Edges) -> Edges:
    """From each launch with several branches, to their last ops."""
    graphs = _of_several(launches)
    previous = work.previous[graphs.targets]
    is_followed = np.zeros(len(work.ops) + 1, np.bool_)
    is_followed[previous[work.issues[previous] == work.issues[graphs.targets]]] = True
    return _of_several(graphs.where(~is_followed[graphs.targets]))


def _of_several(launches: Edges) -> Edges:
    """Those that share their launch with another."""
    as_next = launches.sources[1:] == launches.sources[:-1]
    is_shared = np.zeros(len(launches), np.bool_)
    is_shared[1:] |= as_next
    is_shared[:-1] |= as_next
    return launches.where(is_shared)


def _are_new(edges: Edges, known: Edges) -> Array:
    columns = [np.append(known.sources, edges.sources), np.append(known.targets, edges.targets)]
    numbers, firsts = number_rows(columns, len(known) + len(edges))
    are_new: Array = firsts[numbers[len(known) :]] >= len(known)
    return are_new
