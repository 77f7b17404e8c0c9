"""The op of another stream that a queued op waited for.

    stream 7   ....aaaaaaaaaaaa......
    stream 9   .bb..............cc...     c waited for a
    calls      b..a.w.c..............     w is a stream's wait for an event
                      |queued  |

Only an op that ended shortly before the waiter began can explain its delay. Those few are the
candidates, and the records, the calls and the timing then speak for or against each. The events are
read from the process, so the answer is the same in every slice, and under `--device`.
"""

from collections.abc import Iterator

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import NULL, Array, order_by
from gputrace.model.group_by import expand_ranges, number_rows, take_or
from gputrace.timeline.dependencies.records import places_of_ids
from gputrace.timeline.dependencies.sequences import Sequences
from gputrace.timeline.process import Process, issue_times, joined
from gputrace.timeline.rows import Rows
from gputrace.timeline.stored import no_rows
from gputrace.timeline.window import Window
from gputrace_kernels.arrays import FAR

HAND_OVER_NS = 20_000
"""The most that an op is taken to need to start, once what it waited for has ended."""
MOST_DELAY_NS = 5_000_000
"""An op that ended longer than this before the waiter began is no candidate."""
MOST_CANDIDATES = 16
LEAST_LENGTHS_OF_DELAY = 10
"""Where the timing is all there is, the awaited op must be this many times as long as the delay
after it. On a busy stream, some short op has always just ended."""

_LANE = ("device", "stream")
_AWAITED_LANE = ("awaited_device", "awaited_stream")
_NAME_COLUMNS = ("name_id", "base_name_id", "mangled_name_id")
_OP_COLUMNS = ("id", "start", "end", "correlation", "launch_start", *_LANE, *_NAME_COLUMNS)


def find_awaited(process: Process, waiters: Rows) -> Rows:
    """`waiters` are ops with a launch, each queued from `queued_from` to its start.

    Gives the ops that some of them waited for: each with its `waiter` (a place), the time
    `waited_until`, and whether the wait `is_recorded`.
    """
    waiters = waiters.shallow_copy()
    waiters["place"] = np.arange(len(waiters))
    waiters = waiters.where(
        waiters["start"] - waiters["queued_from"] >= conventions.LEAST_QUEUED_NS
    )
    if not waiters:
        return _none_awaited()
    waiters, ops = _candidates(process, waiters)
    if not ops:
        return _none_awaited()
    is_recorded, is_called_for = _check_calls(process, waiters, ops)
    is_inferred = _explains_delay(waiters, ops) & (is_called_for | _timing_suffices(waiters, ops))
    ops["waiter"] = waiters["place"]
    ops["waited_until"] = np.minimum(waiters["start"], ops["end"] + HAND_OVER_NS)
    ops["is_recorded"] = is_recorded
    ops = ops.where(is_recorded | is_inferred)
    ops = ops.take(order_by(ops["waiter"], ops["is_recorded"].view(np.int8), ops["end"], ops["id"]))
    is_last_of_waiter = np.diff(ops["waiter"], append=-1) != 0
    return ops.where(is_last_of_waiter)


def _none_awaited() -> Rows:
    ops = no_rows("ops").shallow_copy()
    ops["is_recorded"] = np.zeros(0, np.bool_)
    return ops


def _candidates(process: Process, waiters: Rows) -> tuple[Rows, Rows]:
    """Pairs of a waiter and an op of another lane, which was asked for first and ended while the
    waiter was queued. The waiter gains `free`: when its launch and its own lane let it go."""
    starts = waiters["start"]
    delays = np.clip((starts - waiters["queued_from"]) // 2, HAND_OVER_NS, MOST_DELAY_NS)
    earliest_ends = np.maximum(waiters["queued_from"], starts - delays)
    # The waiter's own lane may have been busy until just before that.
    ended = _ops_ending(process, Window.union(earliest_ends - HAND_OVER_NS, starts + 1))
    stops = ended["end"].searchsorted(starts, "right")
    firsts = np.maximum(ended["end"].searchsorted(earliest_ends), stops - MOST_CANDIDATES)
    numbers, places = expand_ranges(firsts, stops)
    waiters, ops = waiters.take(numbers), ended.take(places)
    fits = ~_agree(waiters, ops, _LANE) & (issue_times(ops) <= waiters["launch_start"])
    waiters, ops = waiters.take(np.flatnonzero(fits)), ops.take(np.flatnonzero(fits))
    own_lane = _last_before(ended, _lanes(ended), "end", _lanes(waiters), waiters["start"] + 1)
    own_ends = take_or(ended["end"], own_lane, -FAR)
    # Earlier ends were loaded only if another waiter needed them.
    is_near = own_ends >= ops["end"] - HAND_OVER_NS
    waiters["free"] = np.maximum(waiters["launch_end"], np.where(is_near, own_ends, -FAR))
    delaying = np.flatnonzero(ops["end"] > waiters["free"])
    return waiters.take(delaying), ops.take(delaying)


def _ops_ending(process: Process, window: Window) -> Rows:
    """By end. Empty ops hold nothing up."""
    parts = []
    for number in _runs_touching(process, window):
        ops = process.ops_of_run(number)
        ends_inside = window.holds(ops["end"]) & (ops["start"] < ops["end"])
        parts.append(ops.where(ends_inside).copy(_OP_COLUMNS))
    ops = joined("ops", parts)
    return ops.take(order_by(ops["end"], ops["id"]))


def _explains_delay(waiters: Rows, ops: Rows) -> Array:
    """Whether the op ran for at least half of the time from the waiter's `free` to its start."""
    explains: Array = ops["end"] - waiters["free"] >= waiters["start"] - ops["end"]
    return explains


def _timing_suffices(waiters: Rows, ops: Rows) -> Array:
    """With no call to wait, an op can still be held by another of its graph, or by one that fills
    its GPU, uses its copy engine or runs on the default stream."""
    delays = waiters["start"] - ops["end"]
    is_in_graph = (ops["launch_start"] == waiters["launch_start"]) & (delays <= HAND_OVER_NS)
    is_no_chance = (
        _agree(waiters, ops, ("device",))
        & (ops["end"] - waiters["free"] >= HAND_OVER_NS)
        & (ops["end"] - ops["start"] >= LEAST_LENGTHS_OF_DELAY * delays)
    )
    suffices: Array = is_in_graph | is_no_chance
    return suffices


def _check_calls(process: Process, waiters: Rows, ops: Rows) -> tuple[Array, Array]:
    """For each pair: whether a record makes the waiter's lane wait for the op; and whether a call
    whose event is not recorded may have done so."""
    is_recorded = np.zeros(len(ops), np.bool_)
    if not process.names.any_matches(conventions.STREAM_WAIT_CALL):
        return is_recorded, np.zeros(len(ops), np.bool_)
    called_at = np.full(len(ops), -FAR)
    issues, launches = issue_times(ops), waiters["launch_start"]
    for waits in _stream_waits(process, Window.union(issues, launches)):
        has_event = (waits["awaited_stream"] != NULL) & (waits["record_correlation"] != NULL)
        is_recorded |= _is_behind_event(waits.where(has_event), waiters, ops)
        on_lanes = waits.where(~has_event & (waits["stream"] != NULL))
        on_threads = waits.where(waits["stream"] == NULL)
        for calls, keys, asked in (
            (on_lanes, _lanes(on_lanes), _lanes(waiters)),
            (on_threads, [on_threads["thread"]], [waiters["launch_thread"]]),
        ):
            places = _last_before(calls, keys, "start", asked, launches)
            called_at = np.maximum(called_at, take_or(calls["start"], places, -FAR))
    is_called_for = called_at > issues
    called = np.flatnonzero(is_called_for)
    is_called_for[called] = _is_next_on_lane(process, waiters.take(called), called_at[called])
    return is_recorded, is_called_for


def _stream_waits(process: Process, window: Window) -> Iterator[Rows]:
    """The calls, a run at a time, with what `synchronisations` says of each."""
    for calls in process.touching("calls", window):
        waits = process.names.named(calls, conventions.STREAM_WAIT_CALL)
        if not waits:
            continue
        during = Window.union(waits["start"], waits["end"] + 1)
        records = process.events_in("synchronisations", during)
        places = places_of_ids(waits["correlation"], records["correlation"])
        recorded = {
            name: take_or(records[name], places, NULL)
            for name in (*_LANE, *_AWAITED_LANE, "record_correlation")
        }
        yield Rows.of(start=waits["start"], thread=waits["thread"], **recorded)


def _is_behind_event(waits: Rows, waiters: Rows, ops: Rows) -> Array:
    """Whether the waiter's lane was told to wait for an event that followed the op on its lane.
    Correlation ids count the calls, so they say which came first."""
    is_behind = np.zeros(len(ops), np.bool_)
    if not waits:
        return is_behind
    for alike in waits.split(*_LANE, *_AWAITED_LANE):
        fits = ops["correlation"] > 0
        for own, awaited in zip(_LANE, _AWAITED_LANE, strict=True):
            fits &= (waiters[own] == alike[own][0]) & (ops[own] == alike[awaited][0])
        latest_records = np.maximum.accumulate(alike["record_correlation"])
        places = alike["start"].searchsorted(waiters["launch_start"][fits]) - 1
        is_behind[fits] = take_or(latest_records, places, NULL) > ops["correlation"][fits]
    return is_behind


def _is_next_on_lane(process: Process, waiters: Rows, times: Array) -> Array:
    """Whether each waiter is the first op that its lane was given after a time."""
    is_next = np.ones(len(waiters), np.bool_)
    for number in _runs_touching(process, Window.union(times, waiters["start"])):
        ops = process.ops_of_run(number)
        asked = waiters["launch_start"]
        places = _last_before(ops, _lanes(ops), "launch_start", _lanes(waiters), asked)
        is_next &= take_or(ops["launch_start"], places, NULL) < times
    return is_next


def _runs_touching(process: Process, window: Window) -> list[int]:
    facts = process.runs["ops"].facts
    overlaps = window.overlap(facts["first_start_ns"], facts["last_end_ns"] + 1)
    return list(np.flatnonzero(overlaps))


def _last_before(
    events: Rows, keys: list[Array], time: str, asked_keys: list[Array], asked_times: Array
) -> Array:
    """For each asked key and time, the last event with that key whose `time` is earlier, or -1."""
    if not len(asked_times) or not events:
        return np.full(len(asked_times), -1, np.int32)
    both = [np.append(own, asked) for own, asked in zip(keys, asked_keys, strict=True)]
    numbers, _ = number_rows(both, len(events) + len(asked_times))
    sequences = Sequences(numbers[: len(events)], events[time])
    return sequences.last_before(numbers[len(events) :], asked_times)


def _lanes(rows: Rows) -> list[Array]:
    return [rows[name] for name in _LANE]


def _agree(first: Rows, second: Rows, columns: tuple[str, ...]) -> Array:
    agree: Array = np.logical_and.reduce([first[name] == second[name] for name in columns])
    return agree
