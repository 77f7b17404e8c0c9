"""Tells apart the processes of PyTorch traces that were merged into one file.

A process is known here by its pid. Each counts its correlation ids for itself, and a GPU track
names no process, so an op's process is worked out from its place in the file, or else from the
launches that it could have.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, distinct_values, to_arrow, to_numpy
from gputrace.model.conventions import RANK_IN_FILE_NAME
from gputrace.model.record import record
from gputrace.readers.chrome.events import name_matches
from gputrace.readers.chrome.pytorch import Rows

_LABELLED = re.compile(r"(\D*\d.*?)[ _:/-]+(\d{1,18})")
"""A pid after a label with a number in it, as in `[TP01] 83` or `rank1_83`."""
_GIVES_WORK = re.compile(r"(?i)launch|memcpy|memset|copy|fill|enqueue|submit|exec")
_WAITS = re.compile(r"(?i)synchronize|wait|query")
_LEAST_SHARE_LINKED = 0.75
"""Below 1, since an op whose launch was not recorded may match another rank's by chance."""
_LATE = 1 << 50
"""Added to the distance of a call that starts after the op."""
_NO_CALL = 2 * _LATE
_PID, _ID, _START, _POSITION = range(4)
"""The rows of what `_key_figures` gives."""


def rank_label(pid: str) -> str:
    found = _LABELLED.fullmatch(pid)
    return found[1] if found else ""


@record
class _Fit:
    """How well a process explains the ops of a track."""

    track: int
    process: int
    launched: int
    """Ops whose id it used before they started."""
    nearest: int
    """Ops for which no other process's call is nearer in the file."""


class Survey:
    """Keeps four numbers in memory for each op, launch and waiting call."""

    def __init__(self) -> None:
        self._texts: dict[int, str] = {}
        self._extents: dict[int, tuple[int, int]] = {}
        """The first and last position of each pid."""
        self._callers: set[int] = set()
        self._launches: dict[int, list[Array]] = defaultdict(list)
        self._waits: dict[int, list[Array]] = defaultdict(list)
        self._ops: list[Array] = []
        self._host_pids: set[int] = set()
        self.count = 0
        """The position after the last event so far."""

    def add(self, batch: list[Rows], pids: Mapping[int, str]) -> None:
        self._texts.update(pids)
        before = self.count
        for part in batch:
            codes = to_numpy(part.rows["pid"])
            positions = before + to_numpy(part.rows["position"])
            self.count = max(self.count, int(positions.max(initial=0)) + 1)
            for pid in distinct_values(codes).tolist():
                self._extend(pid, positions[codes == pid])
                if part.table != "ops":
                    self._host_pids.add(pid)
            if part.table == "ops":
                self._ops.append(_key_figures(part.rows, positions))
            elif part.table == "calls":
                self._add_calls(part.rows, positions)

    def hosts(self) -> dict[int, int]:
        """The process of each pid. One that makes no calls joins the nearest that does, of those
        with its label. Where none does, the first pid stands for all."""
        processes: dict[str, list[int]] = defaultdict(list)
        for pid in sorted(self._callers):
            processes[self._label(pid)].append(pid)
        unlabelled = list(processes[""])
        hosts = {}
        for pid in sorted(self._extents, key=self._extents.__getitem__):
            label = self._label(pid)
            if not processes[label]:
                processes[label] = (unlabelled if label else sorted(self._callers)) or [pid]
            hosts[pid] = pid if pid in self._callers else self._nearest(pid, processes[label])
        return hosts

    def numbers(self, processes: Iterable[int]) -> dict[int, int]:
        """The number in each pid. Where those do not tell them apart, their places in order."""
        numbers = {pid: self._number(pid) for pid in processes}
        distinct = set(numbers.values())
        if len(numbers) == 1 or len(distinct - {NULL}) == len(numbers):
            return numbers
        in_order = sorted(numbers, key=lambda pid: (_natural_order(self._texts.get(pid, "")), pid))
        return {pid: place for place, pid in enumerate(in_order)}

    def ranks(self, processes: Iterable[int]) -> dict[int, int]:
        """Of those whose label says `rank`. One such as `TP01` counts within a group."""
        labels = {pid: re.search(RANK_IN_FILE_NAME, self._label(pid)) for pid in processes}
        return {pid: int(found[1]) for pid, found in labels.items() if found}

    def launchers(self, hosts: Mapping[int, int]) -> Array:
        """The process of each op, in the order in which they came."""
        if not self._ops:
            return np.empty(0, np.int64)
        ops = np.concatenate(self._ops, axis=1)
        launches = {pid: np.concatenate(parts, axis=1) for pid, parts in self._launches.items()}
        by_launches = self._by_launches(ops, launches, hosts)
        by_order = self._by_order(ops)
        if by_order is None:
            return by_launches
        needed = _LEAST_SHARE_LINKED * _count_linked(ops, launches, by_launches)
        return by_order if _count_linked(ops, launches, by_order) >= needed else by_launches

    def recorders(self, evidence: pa.Table, hosts: Mapping[int, int]) -> Array:
        """The process of rows that had no say in which processes there are.

        Some frames have pid 0 in every rank. They join the nearest process in the file, of those
        that their label allows.
        """
        pids = to_numpy(evidence["pid"])
        positions = to_numpy(evidence["position"])
        processes = sorted(set(hosts.values()), key=self._extents.__getitem__)
        owners = np.full(len(pids), NULL)
        for pid in distinct_values(pids).tolist():
            rows = pids == pid
            if pid in self._host_pids:
                owners[rows] = hosts[pid]
            elif processes:
                allowed = [process for process in processes if self._labels_agree(pid, process)]
                owners[rows] = self._nearest_to_each(positions[rows], allowed or processes)
        return owners

    def waiters(self, synchronisations: pa.Table, hosts: Mapping[int, int]) -> Array:
        """The process of the call that has each one's id, and started nearest to it in time."""
        nearest_in_file = self.recorders(synchronisations, hosts)
        owners = nearest_in_file.copy()
        positions = to_numpy(synchronisations["position"])
        records = _key_figures(synchronisations, positions)
        tracks, track_places = np.unique(records[_PID], return_inverse=True)
        least = np.full(len(owners), _NO_CALL)
        for process, parts in self._waits.items():
            if len(parts) > 1:
                parts[:] = [np.concatenate(parts, axis=1)]
            _, ids, starts, _ = _first_with_id(records[_ID], parts[0])
            may_own = np.array([self._labels_agree(track, process) for track in tracks.tolist()])
            fits = (ids == records[_ID]) & may_own[track_places]
            distances = np.where(fits, np.abs(starts - records[_START]), _NO_CALL)
            # Where the clocks do not tell, the place in the file does.
            is_tied = (distances == least) & (nearest_in_file == process)
            owners[(distances < least) | is_tied] = process
            least = np.minimum(least, distances)
        return owners

    def _nearest_to_each(self, positions: Array, processes: list[int]) -> Array:
        nearest = np.full(len(positions), NULL)
        least = np.full(len(positions), _NO_CALL)
        for process in processes:
            first, last = self._extents[process]
            distances = np.abs(positions - positions.clip(first, last))
            nearest[distances < least] = process
            least = np.minimum(least, distances)
        return nearest

    def _by_order(self, ops: Array) -> Array | None:
        """Where whole traces follow each other, each begins with its host's events.

        None if the file is not laid out so, or if labels tell more.
        """
        processes = sorted(self._launches, key=self._extents.__getitem__)
        if not processes or any(map(self._label, processes)):
            return None
        firsts, lasts = np.array([self._extents[pid] for pid in processes]).T
        places = np.searchsorted(firsts[1:], ops[_POSITION])
        if (firsts[1:] < lasts[:-1]).any() or len(distinct_values(places)) < len(processes):
            return None
        by_majority = np.empty_like(places)
        for track in distinct_values(ops[_PID]):
            on_track = ops[_PID] == track
            by_majority[on_track] = np.bincount(places[on_track]).argmax()
        shares_tracks = len(distinct_values(by_majority)) < len(processes)
        owners: Array = np.array(processes).take(places if shares_tracks else by_majority)
        return owners

    def _by_launches(
        self, ops: Array, launches: Mapping[int, Array], hosts: Mapping[int, int]
    ) -> Array:
        distinct, places = np.unique(ops[_PID], return_inverse=True)
        tracks: list[int] = distinct.tolist()
        nearest = np.full(len(places), NULL)
        least = np.full(len(places), _NO_CALL)
        launched = {}
        for process, calls in launches.items():
            distances = _distances(ops, calls)
            may_own = [self._labels_agree(track, process) for track in tracks]
            distances[~np.array(may_own)[places]] = _NO_CALL
            launched[process] = np.bincount(places[distances < _LATE], minlength=len(tracks))
            nearest[distances < least] = process
            least = np.minimum(least, distances)
        fits = []
        for process, counts in launched.items():
            wins = np.bincount(places[nearest == process], minlength=len(tracks))
            for place in np.flatnonzero(counts + wins):
                fits.append(_Fit(tracks[place], process, int(counts[place]), int(wins[place])))
        owners = {track: hosts[track] for track in tracks} | _owners(fits)
        # Ranks on different machines all call their GPU 0, and so share one track.
        sharing = list(launches.keys() - set(owners.values()))
        by_track = np.array([owners[track] for track in tracks])[places]
        return np.where(np.isin(nearest, sharing), nearest, by_track)

    def _extend(self, pid: int, positions: Array) -> None:
        first = int(positions[0])
        last = int(positions[-1])
        earlier = self._extents.get(pid, (first, last))
        self._extents[pid] = min(first, earlier[0]), max(last, earlier[1])

    def _add_calls(self, calls: pa.Table, positions: Array) -> None:
        self._callers.update(distinct_values(to_numpy(calls["pid"])).tolist())
        has_id = to_numpy(calls["correlation"]) > 0
        for names, by_pid in ((_GIVES_WORK, self._launches), (_WAITS, self._waits)):
            chosen = name_matches(calls["name"], names) & has_id
            numbers = _key_figures(calls.filter(to_arrow(chosen)), positions[chosen])
            for pid in distinct_values(numbers[_PID]).tolist():
                by_pid[pid].append(numbers[:, numbers[_PID] == pid])

    def _label(self, pid: int) -> str:
        return rank_label(self._texts.get(pid, ""))

    def _labels_agree(self, pid: int, other: int) -> bool:
        label = self._label(pid)
        other_label = self._label(other)
        return not label or not other_label or label == other_label

    def _number(self, pid: int) -> int:
        if pid not in self._texts:
            return pid
        found = _LABELLED.fullmatch(self._texts[pid])
        return int(found[2]) if found else NULL

    def _nearest(self, pid: int, processes: list[int]) -> int:
        """In the file. Of two that are as near, the one that comes first."""
        first, last = self._extents[pid]

        def distance(process: int) -> tuple[int, int]:
            start, stop = self._extents[process]
            return max(start - last, first - stop, 0), start

        return min(processes, key=distance)


def _key_figures(rows: pa.Table, positions: Array) -> Array:
    """Four rows: pid, correlation id, start and position."""
    columns = [to_numpy(rows[name]) for name in ("pid", "correlation", "start_ns")]
    return np.stack([*columns, positions])


def _distances(ops: Array, launches: Array) -> Array:
    """How far each op is, in the file, from the first of these launches that has its id."""
    _, ids, starts, positions = ops
    _, launch_ids, launch_starts, launch_positions = _first_with_id(ids, launches)
    distances = np.abs(launch_positions - positions) + np.where(launch_starts > starts, _LATE, 0)
    return np.where(launch_ids == ids, distances, _NO_CALL)


def _first_with_id(ids: Array, calls: Array) -> Array:
    """The first of the calls that has each id, or else any."""
    known_ids, firsts = np.unique(calls[_ID], return_index=True)
    return calls[:, firsts[np.searchsorted(known_ids, ids).clip(max=len(firsts) - 1)]]


def _count_linked(ops: Array, launches: Mapping[int, Array], owners: Array) -> int:
    return sum(
        int(np.count_nonzero(_distances(ops[:, owners == process], calls) < _NO_CALL))
        for process, calls in launches.items()
    )


def _owners(fits: list[_Fit]) -> dict[int, int]:
    """Each track goes to the process that launched most of its ops. Ranks that run the same code
    can tie, and then one that has no track yet comes first."""
    by_track: dict[int, list[_Fit]] = defaultdict(list)
    for fit in sorted(fits, key=lambda fit: (-fit.nearest, fit.track, fit.process)):
        by_track[fit.track].append(fit)
    owners: dict[int, int] = {}
    for track, candidates in by_track.items():
        taken = set(owners.values())
        best = max(candidates, key=lambda fit: (fit.launched, fit.process not in taken))
        owners[track] = best.process
    return owners


def _natural_order(text: str) -> list[tuple[int, str]]:
    """A key by which `rank2` comes before `rank10`."""
    return [(len(part) if part.isdigit() else 0, part) for part in re.split(r"(\d+)", text)]
