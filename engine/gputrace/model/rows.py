"""Ordering and picking rows, in reports that are lists and in those that are trees."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, is_ascending, take_stretches, to_numpy

_WEIGHTS = ("total_ns", "elapsed_ns", "kernel_ns")


def depth_first(nodes: Sequence[Hashable], parents: Sequence[Hashable]) -> list[int]:
    """Row numbers with each row before its children. Siblings keep their order."""
    known = set(nodes)
    children = defaultdict(list)
    for row in reversed(range(len(nodes))):
        children[parents[row] if parents[row] in known else None].append(row)
    order = []
    stack = children.pop(None, [])
    while stack:
        row = stack.pop()
        order.append(row)
        stack += children.pop(nodes[row], [])
    return order


def as_tree(rows: pa.Table, path: str) -> pa.Table:
    """Each row before those whose `parent` is its `path`, in the same source and process."""
    owners = [name for name in rows.column_names if name in ("by_source", "by_process")]
    places = [tuple(place.values()) for place in rows.select(owners).to_pylist()]
    paths = list(zip(places, rows[path].to_pylist(), strict=True))
    parents = list(zip(places, rows["parent"].to_pylist(), strict=True))
    return rows.take(pa.array(depth_first(paths, parents), pa.int64()))


def is_tree(table: pa.Table) -> bool:
    return "level" in table.column_names


def matching_rows(table: pa.Table, columns: Sequence[str], pattern: str) -> pa.Table:
    """The rows in which any of `columns` matches; in a tree, with their ancestors."""
    compiled = re.compile(pattern)
    found = np.zeros(len(table), np.bool_)
    for name in columns:
        found |= _matches(table[name], compiled)
    return _with_ancestors(table, np.flatnonzero(found).tolist(), len(table))


def _matches(texts: pa.Array | pa.ChunkedArray, pattern: re.Pattern[str]) -> Array:
    if isinstance(texts, pa.ChunkedArray):
        by_chunk = [_matches(chunk, pattern) for chunk in texts.chunks]
        return np.concatenate([np.empty(0, np.bool_), *by_chunk])
    if isinstance(texts, pa.DictionaryArray):
        by_code = np.append(_matches(texts.dictionary, pattern), False)  # The last is for null.
        return by_code.take(to_numpy(texts.indices, -1))
    return np.array([bool(text and pattern.search(text)) for text in texts.to_pylist()], np.bool_)


def largest_first(table: pa.Table, column: str) -> pa.Table:
    """By a column of integers. Rows that tie keep their order."""
    places = np.argsort(~to_numpy(table[column]), kind="stable")
    return table if is_ascending(places) else take_stretches(table, places.tolist())


def top_rows(table: pa.Table, count: int) -> pa.Table:
    """The first rows; of a tree, the largest that stay connected to their roots."""
    if not is_tree(table) or len(table) <= count:
        return table[:count]
    weight = next(name for name in _WEIGHTS if name in table.column_names)
    weights = table[weight].to_pylist()
    by_weight = sorted(range(len(table)), key=lambda row: -(weights[row] or 0))
    return _with_ancestors(table, by_weight, count)


def _with_ancestors(table: pa.Table, rows: list[int], most: int) -> pa.Table:
    parents = _parents(table)
    chosen: dict[int, None] = {}  # A set that keeps its order.
    for row in rows:
        upwards = [row]
        parent = parents[row]
        while parent is not None and parent not in chosen:
            upwards.append(parent)
            parent = parents[parent]
        chosen |= dict.fromkeys(reversed(upwards))
    return take_stretches(table, sorted(list(chosen)[:most]))


def _parents(table: pa.Table) -> list[int | None]:
    levels = table["level"].to_pylist() if is_tree(table) else [0] * len(table)
    parents: list[int | None] = []
    ancestors: list[int] = []
    for row, level in enumerate(levels):
        del ancestors[level:]
        parents.append(ancestors[-1] if ancestors else None)
        ancestors.append(row)
    return parents
