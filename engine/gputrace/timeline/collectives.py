"""What is on record of the collective that a communication op takes part in.

Each fact comes from the kernel, else from the operator that launched it, else from the range.
"""

import json
from collections.abc import Callable, Sequence

import numpy as np

from gputrace.metrics.kernel_names import base_name
from gputrace.model import collectives
from gputrace.model.arrays import NULL, Array
from gputrace.model.collectives import Record
from gputrace.model.group_by import take_or
from gputrace.timeline.names import Names
from gputrace.timeline.nesting import innermost_at
from gputrace.timeline.process import Process, launches_of
from gputrace.timeline.rows import Rows
from gputrace.timeline.stored import unknown_of
from gputrace.timeline.texts import Texts
from gputrace.timeline.window import Window

_FACTS = ("collective_id", "collective_in", "collective_out", "collective_seq")
_RECORDED = ("name_id", *_FACTS)
_PLACE = ("start", "end", "thread", "any_thread")


def find_recorded(process: Process, ops: Rows) -> dict[str, Array]:
    """Of ops with their launches: the ids and numbers that `describe` takes."""
    launches = launches_of(ops)
    name_ids = {"kernel_id": ops["name_id"]}
    layers = [ops]
    for column, table in (("operator_id", "operators"), ("region_id", "regions")):
        ranges = _open_at_launch(process, launches, len(ops), table)
        name_ids[column] = ranges["name_id"] if ranges else np.full(len(ops), -1, np.int32)
        if ranges:
            layers.append(ranges)
    return name_ids | {column: _first_known(layers, column) for column in _FACTS}


def describe(names: Names, recorded: Rows) -> dict[str, Array | Texts]:
    """Of ops of any processes of a source. Sizes are those that a rank gives and gets."""
    stored = Texts(recorded["collective_id"], names.details).trimmed()
    records = [Record(**json.loads(text)) for text in stored.dictionary.to_pylist()]

    def texts(read: Callable[[Record], str | None]) -> Texts:
        return Texts.of(list(map(read, records))).take_or_null(stored.codes)

    def numbers(read: Callable[[Record], int | None]) -> Array:
        values = np.array([read(record) or NULL for record in records], np.int64)
        return take_or(values, stored.codes, NULL)

    def in_bytes(column: str) -> Array:
        counts = recorded[column]
        sizes = numbers(lambda record: collectives.element_size(record.type))
        return np.where((counts >= 0) & (sizes > 0), counts * sizes, NULL)

    kinds = texts(lambda record: record.name).renamed(collectives.kind_of)
    # A kernel's own name comes last: NCCL runs many kinds in `SendRecv`, or in a generic kernel.
    for column in ("operator_id", "region_id", "kernel_id"):
        kinds = kinds.filled_from(Texts(recorded[column], names.texts).renamed(collectives.kind_of))
    return {
        "kernel": Texts(recorded["kernel_id"], names.texts).renamed(base_name),
        "kind": kinds,
        "group": texts(lambda record: record.group),
        "group_ranks": texts(lambda record: record.group_ranks),
        "group_size": numbers(lambda record: record.group_size),
        "in_bytes": in_bytes("collective_in"),
        "out_bytes": in_bytes("collective_out"),
        "sequence": recorded["collective_seq"],
    }


def _first_known(layers: Sequence[Rows], column: str) -> Array:
    values = layers[0][column]
    for layer in layers[1:]:
        values = np.where(values == unknown_of(values.dtype), layer[column], values)
    return values


def _open_at_launch(process: Process, launches: Rows, ops: int, table: str) -> Rows | None:
    """For each op, the `_RECORDED` of the innermost range of a collective around its launch.
    None if there is no such range near any."""
    found = []
    for run in process.touching(table, Window.of_instants(launches["start"])):
        is_named = process.names.satisfy(run["name_id"], collectives.names_collective)
        if wanted := run.where(is_named | (run["collective_id"] >= 0)):
            found.append(wanted.copy((*_PLACE, *_RECORDED)))
    if not found:
        return None
    ranges = Rows.concat(found)
    places = np.full(ops, -1, np.int32)
    places[launches["op"]] = innermost_at(ranges, launches)
    return Rows(ops, lambda name: take_or(ranges[name], places, unknown_of(ranges[name].dtype)))
