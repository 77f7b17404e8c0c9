"""The partial tables that the reports of durations share."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array
from gputrace.model.groupings import CATEGORY, Keys
from gputrace.model.options import ReportOptions
from gputrace.model.tables import DIRECTIONS, PLAIN_TABLES, Kind
from gputrace.reports.spec import Extract, Sweep
from gputrace.timeline.categories import category_of_total
from gputrace.timeline.context import context_texts, op_keys, process_keys
from gputrace.timeline.migrations import migrated_bytes
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.texts import Texts

_MEMORY_NAMES = (*DIRECTIONS, "memset")
_SHARE = ("share_wholes", "share_parts")


def memory_names(ops: Rows) -> Texts:
    """The direction of each copy, or `memset`."""
    codes = ops["direction"].astype(np.int32)
    codes[(codes < 0) | (codes >= len(DIRECTIONS))] = _MEMORY_NAMES.index("unknown")
    codes[ops["kind"] == Kind.MEMSET] = _MEMORY_NAMES.index("memset")
    return Texts(codes, _memory_dictionary())


@cache
def _memory_dictionary() -> pa.Array:
    return pa.array(_MEMORY_NAMES, pa.large_string())


def durations(events: Rows) -> Array:
    lengths: Array = events["end"] - events["start"]
    return lengths


def _reaching_in(piece: Slice, chosen: Array) -> Rows:
    """An op that only reaches into the slice has a share of it, but is not counted."""
    starts, ends = piece.op_clocks
    return piece.ops.where(chosen & (piece.counted | (starts < ends)))


def _shares(piece: Slice, places: Array) -> dict[str, Array]:
    return {name: values.take(places) for name, values in zip(_SHARE, piece.shares, strict=True)}


def _kernels(piece: Slice, keys: Keys) -> Iterator[Tally]:
    ops = _reaching_in(piece, piece.ops["kind"] == Kind.KERNEL)
    places = ops["place"]
    row_keys = op_keys(piece, keys, places) | {"name": piece.op_names[places]}
    sums = _shares(piece, places) | {"migrated_bytes": migrated_bytes(piece).take(places)}
    yield Tally.of(row_keys, sums, durations(ops), piece.counted.take(places))


def _memory(piece: Slice, keys: Keys) -> Iterator[Tally]:
    ops = _reaching_in(piece, piece.ops["kind"] != Kind.KERNEL)
    places = ops["place"]
    counted = piece.counted[places]
    lengths = durations(ops)
    is_sized = counted & (ops["bytes"] != NULL)
    states_paging = counted & (ops["pageable"] >= 0)
    is_memset = ops["kind"] == Kind.MEMSET
    is_pageable = states_paging & (ops["pageable"] == 1) & ~is_memset
    sums = _shares(piece, places) | {
        "sized_ns": np.where(is_sized, lengths, 0),
        "pageable_bytes": np.where(is_pageable & is_sized, ops["bytes"], 0),
        "pageable_ns": np.where(is_pageable, lengths, 0),
        # Unless some op states these, the two sums above are unknown.
        "stating_bytes": (states_paging & is_sized) | is_memset,
        "stating_paging": states_paging | is_memset,
    }
    yield Tally.of(
        op_keys(piece, keys, places) | {"name": memory_names(ops)}, sums, lengths, counted
    )


def _categories(piece: Slice, keys: Keys) -> Iterator[Tally]:
    ops = _reaching_in(piece, np.ones(len(piece.ops), np.bool_))
    places = ops["place"]
    counted = piece.counted[places]
    lengths = np.where(counted, durations(ops), 0)
    sums = _shares(piece, places) | {
        "count": counted,
        "total_ns": lengths,
        "kernel_ns": np.where(ops["kind"] == Kind.KERNEL, lengths, 0),
    }
    names = context_texts(piece, CATEGORY.name)[places]
    yield Tally.of(op_keys(piece, keys, places) | {"name": names}, sums)


def _sizes(piece: Slice, keys: Keys) -> Iterator[Tally]:
    ops = piece.ops.where((piece.ops["kind"] != Kind.KERNEL) & piece.counted)
    ops = ops.where(ops["bytes"] != NULL)
    row_keys = op_keys(piece, keys, ops["place"]) | {"name": memory_names(ops)}
    yield Tally.of(row_keys, {}, ops["bytes"])


def _calls(piece: Slice, keys: Keys) -> Iterator[Tally]:
    calls = piece.calls.where(piece.holds(piece.calls["start"]))
    names = Texts(calls["name_id"], piece.names.texts)
    yield Tally.of({**process_keys(piece, keys), "name": names}, {}, durations(calls))


def _spans(piece: Slice, keys: Keys) -> Iterator[Tally]:
    devices = np.array([ops["device"][0] for ops in piece.devices], np.int64)
    spans = np.array([piece.span(ops) for ops in piece.devices], np.int64)
    yield Tally.of({"process": piece.process.key, "device": devices}, {"span_ns": spans})


def with_categories(totals: pa.Table, options: ReportOptions) -> pa.Table:
    """Adds `op_category` to rows of totals. A summary's own `category` says what a row lists."""
    categories = [
        category_of_total(row["name"], options, is_copy=row.get("category") == "memory")
        for row in totals.to_pylist()
    ]
    return totals.append_column("op_category", pa.array(categories, pa.string()))


def with_keys(totals: pa.Table, keys: Keys) -> pa.Table:
    """Adds `by_KEY` for the keys that rows of totals state."""
    for key in keys:
        column = "op_category" if key is CATEGORY else key.name
        if column in totals.column_names:
            totals = totals.append_column(f"by_{key.name}", totals[column])
    return totals


def schema_of_totals(table: str, keys: Keys) -> pa.Schema:
    no_rows = with_categories(PLAIN_TABLES[table].empty_table(), ReportOptions())
    return with_keys(no_rows, keys).schema


def _kernel_totals(selection: Selection) -> pa.Table:
    totals = with_categories(selection.totals("kernel_totals"), selection.options)
    return with_keys(totals, selection.options.keys)


KERNEL_PARTIALS = Sweep(
    "kernel_partials", _kernels, (*_SHARE, "migrated_bytes"), ("name",), histogram_by=("name",)
)
MEMORY_PARTIALS = Sweep(
    "memory_partials",
    _memory,
    (*_SHARE, "sized_ns", "pageable_bytes", "pageable_ns", "stating_bytes", "stating_paging"),
    ("name",),
    histogram_by=("name",),
)
CATEGORY_PARTIALS = Sweep(
    "category_partials", _categories, (*_SHARE, "count", "total_ns", "kernel_ns"), ("name",)
)
SIZE_PARTIALS = Sweep("size_partials", _sizes, texts=("name",), histogram_by=("name",))
CALL_PARTIALS = Sweep("call_partials", _calls, texts=("name",), histogram_by=("name",))
SPANS = Sweep("spans", _spans, ("process", "device", "span_ns"), grouped=False)
KERNEL_TOTALS = Extract(
    "kernel_totals",
    _kernel_totals,
    reads="totals",
    schema=partial(schema_of_totals, "kernel_totals"),
)
