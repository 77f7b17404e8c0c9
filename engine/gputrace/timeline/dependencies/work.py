"""The events of one process's run, as its dependencies are found from them."""

from dataclasses import dataclass

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import NULL, Array, order_by
from gputrace.model.group_by import number_rows, take_or
from gputrace.runtime.threads import lazy
from gputrace.timeline.dependencies.lane_order import previous_ops
from gputrace.timeline.dependencies.sequences import Sequences
from gputrace.timeline.migrations import is_caused_by_host
from gputrace.timeline.process import LAUNCH_COLUMNS, Process, issue_times
from gputrace.timeline.rows import Rows
from gputrace_kernels.arrays import FAR

OP_COLUMNS = (
    "start",
    "end",
    "kind",
    "device",
    "stream",
    "direction",
    "migration_cause",
    "pageable",
    *LAUNCH_COLUMNS,
)
CALL_COLUMNS = ("start", "end", "name_id", "thread", "correlation")
RECORD_COLUMNS = (
    "correlation",
    "device",
    "stream",
    "awaited_device",
    "awaited_stream",
    "record_correlation",
)
DEPENDENCY_CALL = "|".join(
    (
        conventions.WAITING_CALL,
        conventions.STREAM_WAIT_CALL,
        conventions.EVENT_RECORD_CALL,
        conventions.FREEING_CALL,
    )
)

_MOST_TRIES = 4


@dataclass(eq=False)
class Work:
    """A lane is a stream of a device."""

    process: Process
    ops: Rows
    """By start, with the `OP_COLUMNS`. An op's place here is its node."""
    calls: Rows
    """By start: those that match `DEPENDENCY_CALL`, and JAX's reads of arrays."""
    polls: Rows
    """By start: the calls that ask whether the GPU is done."""
    records: Rows
    """The rows of `synchronisations`."""

    def __post_init__(self) -> None:
        if self.process.faults.clocks_apart:
            self._drop_host_events()
        self._launch_migrations()

    @lazy
    def lanes(self) -> Array:
        return self._numbered_lanes[0]

    @property
    def lane_examples(self) -> Rows:
        """An op of each lane."""
        return self.ops.take(self._numbered_lanes[1])

    @property
    def lane_count(self) -> int:
        return len(self.lane_examples)

    @lazy
    def previous(self) -> Array:
        """The op that each follows on its lane, or -1."""
        return previous_ops(self.ops, self.lanes, self.lane_count)

    @lazy
    def previous_ends(self) -> Array:
        return take_or(self.ops["end"], self.previous, -FAR)

    @lazy
    def reaches(self) -> Array:
        """For each op, the last end of those that started before it."""
        return np.append(-FAR, np.maximum.accumulate(self.ops["end"]))[:-1]

    @lazy
    def issues(self) -> Array:
        """When each op was asked for. One with no launch was no later than those behind it, and
        before the capture if it precedes all that have one on its lane."""
        issues = issue_times(self.ops)
        is_unlaunched = self.ops["launch_start"] == NULL
        if is_unlaunched.all() or not is_unlaunched.any():
            return issues
        before_capture = min(issues.min(), self.calls["start"].min(initial=FAR)) - 1
        issues[: is_unlaunched.argmin()] = before_capture
        for _, places in Sequences(self.lanes, self.ops["start"]):
            issues[places[: is_unlaunched[places].argmin()]] = before_capture
            behind = np.minimum.accumulate(issues[places][::-1])[::-1]
            issues[places] = np.where(is_unlaunched[places], behind, issues[places])
        return issues

    @lazy
    def by_issue(self) -> Array:
        return order_by(self.issues).astype(np.int32)

    @lazy
    def backlog(self) -> Array:
        """The ops that were asked for before the capture."""
        is_launched = self.ops["launch_start"] != NULL
        first_launch = self.issues[is_launched].min(initial=FAR)
        return np.flatnonzero(self.issues < first_launch).astype(np.int32)

    @lazy
    def on_lanes(self) -> Sequences:
        """The ops of each lane, by when they were asked for."""
        return Sequences(self.lanes, self.issues)

    @lazy
    def on_threads(self) -> Sequences:
        """The ops that each thread launched."""
        return Sequences(self.ops["launch_thread"], self.issues)

    def last_in_groups(self, groups: Array) -> Array:
        """The ops that no other of their group follows on their lane. Group -1 is none."""
        is_last = np.append(groups >= 0, False)
        is_last[self.previous[groups[self.previous] == groups]] = False
        return np.flatnonzero(is_last)

    def calls_named(self, pattern: str) -> Rows:
        return self.process.names.named(self.calls, pattern)

    def last_ended(self, times: Array, issued_by: Array) -> Array:
        """For each time, the last op to end by then of those asked for by `issued_by`; or -1."""
        found = np.full(len(times), -1, np.int32)
        if not len(times) or not self.ops:
            return found
        order, ends = self._by_end
        numbers = ends.searchsorted(times, "right") - 1
        for step in range(_MOST_TRIES):
            candidates = order[np.maximum(0, numbers - step)]
            fits = (found < 0) & (numbers >= step) & (self.issues[candidates] <= issued_by)
            found[fits] = candidates[fits]
        return found

    def any_ends(self, after: Array, until: Array) -> Array:
        """For each of these intervals, whether an op ends in it."""
        if not len(after):
            return np.empty(0, np.bool_)
        _, ends = self._by_end
        found: Array = ends.searchsorted(until, "right") > ends.searchsorted(after, "right")
        return found

    @lazy
    def _by_end(self) -> tuple[Array, Array]:
        order = order_by(self.ops["end"])
        return order, self.ops["end"][order]

    @lazy
    def _numbered_lanes(self) -> tuple[Array, Array]:
        return number_rows([self.ops["device"], self.ops["stream"]], len(self.ops))

    def _drop_host_events(self) -> None:
        for name in LAUNCH_COLUMNS:
            self.ops[name] = np.full(len(self.ops), NULL)
        self.calls = self.calls.take(np.empty(0, np.int64))
        self.polls = self.polls.take(np.empty(0, np.int64))

    def _launch_migrations(self) -> None:
        """One that the host caused while the GPUs were idle counts as a copy that was launched by
        the thread of the op before it."""
        ops = self.ops
        is_launched = ops["launch_start"] != NULL
        migrations = np.flatnonzero(~is_launched & is_caused_by_host(ops))
        if not len(migrations) or not is_launched.any():
            return
        launched = np.flatnonzero(is_launched)
        migrations = migrations[self.reaches[migrations] <= ops["start"][migrations]]
        migrations = migrations[migrations > launched[0]]
        before = launched[launched.searchsorted(migrations) - 1]
        ops["launch_start"][migrations] = ops["start"][migrations]
        ops["launch_end"][migrations] = ops["end"][migrations]
        ops["launch_thread"][migrations] = ops["launch_thread"][before]
        ops["pageable"][migrations] = 1
