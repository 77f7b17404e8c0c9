"""The ops of one source as rows for SQL, with columns that only sweeps can find."""

from functools import partial

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import to_arrow
from gputrace.model.group_by import take_or
from gputrace.model.record import record
from gputrace.model.tables import SCHEMAS
from gputrace.runtime.spill import Spill
from gputrace.store.views import with_source_index
from gputrace.timeline.op_columns import op_columns
from gputrace.timeline.selection import Selection
from gputrace.timeline.steps import find_steps
from gputrace.timeline.texts import Texts


@record
class WantedColumns:
    source_index: int
    names: tuple[str, ...]


@record
class OpRows:
    rows: Spill
    """A text, which can run to kilobytes, is a `NAME_id` into `texts`."""
    texts: pa.Table
    """Like a store's `details`."""
    has_steps: bool


def find_op_rows(selection: Selection, wanted: WantedColumns) -> OpRows:
    rows = Spill(selection.scratch)
    ids: dict[str, int] = {}
    steps = find_steps(selection)[0] if "step" in wanted.names else {}
    for found in selection.sweep(partial(op_columns, names=wanted.names, steps=steps)):
        columns = {}
        for name, values in found.items():
            if isinstance(values, Texts):
                columns[f"{name}_id"] = _interned(values, ids)
            else:
                columns[name] = values
        rows.add(with_source_index(pa.table(columns), wanted.source_index))
    texts = pa.table([range(len(ids)), list(ids)], schema=SCHEMAS["details"])
    return OpRows(rows, with_source_index(texts, wanted.source_index), bool(steps))


def _interned(texts: Texts, ids: dict[str, int]) -> pa.Array:
    texts = texts.trimmed()
    by_code = [ids.setdefault(text, len(ids)) for text in texts.dictionary.to_pylist()]
    return to_arrow(take_or(np.array(by_code, np.int32), texts.codes, -1), texts.codes >= 0)
