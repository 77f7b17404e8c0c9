"""The ops of one source as rows for SQL, with columns that only sweeps can find."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import to_arrow
from gputrace.model.group_by import take_or
from gputrace.model.record import record
from gputrace.model.tables import SCHEMAS
from gputrace.runtime.spill import Spill
from gputrace.store.store import Store
from gputrace.store.views import with_source_index
from gputrace.timeline.op_columns import op_columns
from gputrace.timeline.selection import Selection
from gputrace.timeline.steps import find_steps
from gputrace.timeline.texts import Texts


@record
class WantedColumns:
    source_index: int
    names: tuple[str, ...]
    enough_rows: float
    """No slice is taken after the one that reaches this."""


@record
class OpRows:
    rows: Spill
    """A text, which can run to kilobytes, is a `NAME_id` into `texts`."""
    texts: pa.Table
    """Like a store's `details`."""
    has_steps: bool


def wanted_of_sources(
    stores: Sequence[Store], names: Sequence[str], enough_rows: float
) -> dict[int, WantedColumns]:
    """By index, of the first sources that have so many ops between them."""
    wanted = {}
    for index, store in enumerate(stores):
        wanted[index] = WantedColumns(index, tuple(names), enough_rows)
        enough_rows -= store.op_count
        if enough_rows <= 0:
            break
    return wanted


def find_op_rows(selection: Selection, wanted: WantedColumns) -> OpRows:
    rows = Spill(selection.scratch)
    count = 0
    ids: dict[str, int] = {}
    steps = find_steps(selection)[0] if "step" in wanted.names else {}
    for found in selection.sweep(partial(op_columns, names=wanted.names, steps=steps)):
        columns = {}
        for name, values in found.items():
            if isinstance(values, Texts):
                columns[f"{name}_id"] = _interned(values, ids)
            else:
                columns[name] = values
        of_slice = pa.table(columns)
        rows.add(with_source_index(of_slice, wanted.source_index))
        count += len(of_slice)
        if count >= wanted.enough_rows:
            break
    texts = pa.table([range(len(ids)), list(ids)], schema=SCHEMAS["details"])
    return OpRows(rows, with_source_index(texts, wanted.source_index), bool(steps))


def _interned(texts: Texts, ids: dict[str, int]) -> pa.Array:
    texts = texts.trimmed()
    by_code = [ids.setdefault(text, len(ids)) for text in texts.dictionary.to_pylist()]
    return to_arrow(take_or(np.array(by_code, np.int32), texts.codes, -1), texts.codes >= 0)
