"""From a launch of the backward pass to the forward operator that it belongs to."""

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import NULL, Array, order_by
from gputrace.model.group_by import take_or
from gputrace.timeline.nesting import innermost_at
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.window import Window


def forward_moments(process: Process, operators: Rows, moments: Rows) -> Rows:
    """For the `moments` that have one: the `start` and `thread` of their forward operator, sorted,
    and the moment's `place`. `operators` holds at least those that are open at the moments."""
    is_engine = process.names.match(operators["name_id"], conventions.AUTOGRAD_OPERATOR)
    nodes = operators.where(is_engine if is_engine.any() else operators["backward"] == 1)
    node_of_moment = innermost_at(nodes, moments)
    starts, threads = _forward_ends(process, _keys(process, nodes), nodes["start"])
    starts = take_or(starts, node_of_moment, NULL)
    places = np.flatnonzero(starts != NULL)
    places = places[order_by(starts[places])]
    return Rows.of(start=starts[places], thread=threads[node_of_moment[places]], place=places)


def _keys(process: Process, nodes: Rows) -> Array:
    """The key of the link in each node of the autograd graph. A flow is exact, so it comes first:
    two threads may use one sequence number."""
    links = process.events_in("links", Window.of_events(nodes))
    links = links.where(links["backward"] == 1)
    holders = innermost_at(nodes, links)
    keys = np.full(len(nodes), NULL)
    for is_chosen in (links["correlation"] > 0, links["correlation"] < 0):
        chosen = np.flatnonzero(is_chosen & (holders >= 0))
        linked_nodes, firsts = np.unique(holders[chosen], return_index=True)
        keys[linked_nodes] = links["correlation"][chosen[firsts]]
    return keys


def _forward_ends(process: Process, keys: Array, times: Array) -> tuple[Array, Array]:
    """The start and thread of the last forward link with each key that precedes each time."""
    starts = np.full(len(keys), NULL)
    threads = np.full(len(keys), NULL)
    runs = process.runs["links"]
    for number in reversed(process.runs_with_ids("links", keys)):
        first_start = runs.facts["first_start_ns"][number]
        sought = np.flatnonzero((keys != NULL) & (starts == NULL) & (times >= first_start))
        if not len(sought):
            continue
        links = runs[number].once("forward", lambda run: run.where(run["backward"] != 1))
        found = _last_before(links, keys[sought], times[sought])
        starts[sought] = take_or(links["start"], found, NULL)
        threads[sought] = take_or(links["thread"], found, NULL)
    return starts, threads


def _last_before(links: Rows, keys: Array, times: Array) -> Array:
    """The place of the last link with each key that does not start after each time, or -1."""
    all_keys = np.append(links["correlation"], keys)
    order = order_by(all_keys, np.append(links["start"], times))
    is_link = order < len(links)
    last_link = np.maximum.accumulate(np.where(is_link, np.arange(len(order)), -1))
    candidates = take_or(order, last_link[~is_link], -1)
    sought = order[~is_link] - len(links)
    found = np.empty(len(keys), np.int64)
    has_key = take_or(links["correlation"], candidates, NULL) == keys[sought]
    found[sought] = np.where(has_key, candidates, -1)
    return found
