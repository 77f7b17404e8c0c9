"""The instances of a region that a user names."""

import re
from collections.abc import Callable

import numpy as np

from gputrace.model import conventions
from gputrace.model.arrays import Array
from gputrace.model.options import ReportOptions
from gputrace.timeline.process import Process, joined
from gputrace.timeline.rows import Rows
from gputrace.timeline.texts import Texts

_INDEXED = re.compile(r"(.+)/(-?\d{1,9})", re.DOTALL)
_COLUMNS = ("id", "start", "end", "name_id", "counter_1", "counter_2")


def instances_named(process: Process, name: str, options: ReportOptions) -> Rows:
    """By start. The name may be as recorded, without counters, or without numbers."""
    names = process.names
    if re.search(conventions.COUNTER, name):
        return _instances(process, lambda regions: Texts.of(names.raw(regions)).equals(name))
    recorded = Texts(np.arange(len(names.texts)), names.texts)
    by_id = recorded.equals(name) | names.plain.equals(name)
    if options.merge_numbered or not by_id.any():
        by_id |= names.folded.equals(name)
    return instances_of(process, by_id)


def instances_indexed(process: Process, name: str, options: ReportOptions) -> Rows:
    """As `instances_named`, but `NAME/INDEX` picks one."""
    found = instances_named(process, name, options)
    indexed = _INDEXED.fullmatch(name)
    if found or not indexed:
        return found
    found = instances_named(process, indexed[1], options)
    index = int(indexed[2])
    return found.take(np.array([index] if -len(found) <= index < len(found) else [], np.int64))


def instances_of(process: Process, by_id: Array) -> Rows:
    """By start: the regions whose name's id is set in `by_id`."""
    return _instances(process, lambda regions: by_id[regions["name_id"]])


def places_among(instances: Rows, regions: Rows) -> Array:
    """Which of `instances` each region is, or -1."""
    places = np.full(len(regions), -1, np.int32)
    if regions:
        first = instances["start"].searchsorted(regions["start"][0])
        stop = instances["start"].searchsorted(regions["start"][-1], "right")
        _, among_regions, among_instances = np.intersect1d(
            regions["id"], instances["id"][first:stop], assume_unique=True, return_indices=True
        )
        places[among_regions] = first + among_instances
    return places


def _instances(process: Process, is_wanted: Callable[[Rows], Array]) -> Rows:
    found = []
    for regions in process.scan("regions"):
        if wanted := regions.where(is_wanted(regions)):
            found.append(wanted.copy(_COLUMNS))
    return joined("regions", found)
