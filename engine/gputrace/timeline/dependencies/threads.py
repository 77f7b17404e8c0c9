"""The order of each thread, and the hand-overs between threads that take turns.

main       a b c                 g h
autograd          d   e   f              d follows c, and g follows f
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from gputrace.model.arrays import Array, order_by
from gputrace.model.group_by import number_rows, take_or
from gputrace.runtime.threads import lazy
from gputrace.timeline.autograd import from_autograd
from gputrace.timeline.dependencies.edges import Dependency, Edges
from gputrace.timeline.dependencies.sequences import Sequences
from gputrace.timeline.dependencies.wake_ups import pauses_in_step
from gputrace.timeline.dependencies.work import Work
from gputrace.timeline.rows import Rows

_MOST_THREADS = 16
"""So many are compared in pairs, which finds their turns whatever the others do."""
_LEAST_TURN = 4
"""The launches and waits in a thread's turn, on average. Threads with fewer run side by side."""
_SIDE_THREAD_SHARE = 0.25
"""Of the ops of the thread that launches most. A *side thread* launches no more than that."""


class Threads:
    def __init__(self, work: Work, moments: Rows) -> None:
        """`moments` have a `thread`, their call's `start`, and a `finish`. The thread has done its
        part at `met`, and takes `latency` more."""
        self._work = work
        self._moments = moments
        self._places = dict(Sequences(moments["thread"], moments["finish"]))
        busiest = sorted(self._places, key=lambda thread: -len(self._places[thread]))
        self._busiest = busiest[:_MOST_THREADS]
        self.are_several = len(busiest) > 1
        self.engines = self._find_engines() if self.are_several else []
        """The threads of the autograd engine."""

    def edges(self, first_node: int, origin: int, origin_time: int) -> tuple[Edges, Edges]:
        """The hand-overs, and the order, in which a thread's first moment follows the origin."""
        moments = self._moments
        previous = self._previous
        hand_overs = self._hand_over_edges(first_node)
        takers = hand_overs.targets - first_node
        met, latencies = moments["met"].copy(), moments["latency"].copy()
        # Until the hand-over, the taker's thread only waited.
        met[takers] = take_or(moments["finish"], previous[takers], origin_time)
        latencies[takers] = 0
        sources = np.where(previous < 0, origin, previous + first_node)
        targets = np.arange(len(moments), dtype=np.int32) + first_node
        return hand_overs, Edges(Dependency.ORDER, sources, targets, met, latencies)

    @lazy
    def finishes(self) -> Array:
        """Of all moments, in ascending order."""
        return self._moments["finish"][self._by_finish]

    @lazy
    def pauses_in_step(self) -> Rows:
        return pauses_in_step(self._moments, self._previous)

    @lazy
    def _previous(self) -> Array:
        """The moment before each on its thread, or -1."""
        previous = np.full(len(self._moments), -1, np.int32)
        for places in self._places.values():
            previous[places[1:]] = places[:-1]
        return previous

    @lazy
    def _by_finish(self) -> Array:
        return order_by(self._moments["finish"])

    def _hand_over_edges(self, first_node: int) -> Edges:
        """Where several threads hand over to one moment, its work follows the last."""
        pairs = np.concatenate([np.empty((2, 0), np.int32), *self._hand_overs()], axis=1)
        _, distinct = number_rows(list(pairs), pairs.shape[1])
        pairs = pairs[:, distinct]
        givers, takers = pairs[:, order_by(self._moments["finish"][pairs[0]])]
        last_givers = np.empty(len(self._moments), np.int32)
        last_givers[takers] = givers
        is_last = last_givers[takers] == givers
        return Edges(
            Dependency.HAND_OVER,
            givers + first_node,
            takers + first_node,
            np.where(is_last, self._moments["met"][takers], self._moments["finish"][givers]),
            np.where(is_last, self._moments["latency"][takers], 0),
            is_inferred=True,
        )

    def _hand_overs(self) -> Iterator[Array]:
        """Each has two rows: the moments that give, and those that take."""
        if not self.are_several:
            return
        yield self._followers()
        woken = self.pauses_in_step.where(self.pauses_in_step["is_woken"])
        yield np.stack([woken["giver"], woken["taker"]])
        if self.engines and (main := self._main_thread()) is not None:
            for engine in self.engines:
                yield self._switches(main, engine)
                yield self._switches(engine, main)
        others = [thread for thread in self._busiest if thread not in self.engines]
        for one, other in combinations(others, 2):
            there, back = self._switches(one, other), self._switches(other, one)
            fewer, turns = sorted((there.shape[1], back.shape[1]))
            if turns <= fewer + 1 and _LEAST_TURN * turns <= len(self._places[other]):
                yield there
                yield back
        if len(self._places) > _MOST_THREADS:
            yield self._switches_among_all()

    def _followers(self) -> Array:
        """To a thread's first moment, and to each of a side thread, from the last one before it.

        Else a thread would be at work before it was made, and one that prefetches or logs would
        keep its recorded pace however fast the steps become.
        """
        launched = {thread: len(ops) for thread, ops in self._work.on_threads}
        most = max(launched.get(thread, 0) for thread in self._places)
        following = []
        for thread, places in self._places.items():
            is_side_thread = launched.get(thread, 0) <= _SIDE_THREAD_SHARE * most
            following.append(places if is_side_thread else places[:1])
        takers = np.concatenate(following)
        moments = self._moments
        numbers = self.finishes.searchsorted(moments["start"][takers]) - 1
        givers = self._by_finish[numbers]
        is_switch = (numbers >= 0) & (moments["thread"][givers] != moments["thread"][takers])
        return np.stack([givers[is_switch], takers[is_switch]])

    def _switches(self, giver: int, taker: int) -> Array:
        """From the last moment of each turn of one thread to the other's next."""
        giving, taking = self._places[giver], self._places[taker]
        finishes = self._moments["finish"]
        numbers = finishes[giving].searchsorted(self._moments["start"][taking], "right") - 1
        is_switch = numbers >= 0
        is_switch[1:] &= finishes[giving[numbers[1:]]] > finishes[taking[:-1]]
        return np.stack([giving[numbers[is_switch]], taking[is_switch]])

    def _switches_among_all(self) -> Array:
        """Between threads that take long turns, where a moment of any other thread ends a turn."""
        moments = self._moments
        order = self._by_finish
        threads, _ = number_rows([moments["thread"][order]], len(order))
        switches = np.flatnonzero(np.diff(threads))
        turns = np.bincount(threads[np.append(0, switches + 1)])
        has_long_turns = _LEAST_TURN * turns <= np.bincount(threads)
        givers, takers = order[switches], order[switches + 1]
        is_hand_over = has_long_turns[threads[switches]] & has_long_turns[threads[switches + 1]]
        is_hand_over &= moments["finish"][givers] <= moments["start"][takers]
        return np.stack([givers[is_hand_over], takers[is_hand_over]])

    def _main_thread(self) -> int | None:
        """The one that the engine works for: the busiest of those that last for half of the run,
        if any do. DataParallel's threads may be busier, but each makes one forward pass."""
        finishes = self._moments["finish"]
        whole = self.finishes[-1] - self.finishes[0]

        def likelihood(thread: int) -> tuple[bool, int]:
            places = self._places[thread]
            life = finishes[places[-1]] - finishes[places[0]]
            return 2 * life >= whole, len(places)

        others = (thread for thread in self._places if thread not in self.engines)
        return max(others, key=likelihood, default=None)

    def _find_engines(self) -> list[int]:
        """Each thread is judged by its first moment."""
        firsts = self._moments.take(np.array([self._places[each][0] for each in self._busiest]))
        firsts = firsts.take(order_by(firsts["start"]))
        is_engine = from_autograd(self._work.process, firsts)
        return list(firsts["thread"][is_engine].tolist())
