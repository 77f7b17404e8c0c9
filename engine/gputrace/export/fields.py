"""Columns of numbers and texts as lines of JSON."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import NULL, Array, from_binary, to_binary
from gputrace.model.record import record
from gputrace.timeline.texts import Texts
from gputrace_kernels import json_lines
from gputrace_kernels.words import VECTOR


@record
class Field:
    """A value with the text around it. A line that has no value has none of the three."""

    before: str
    values: Array | Texts
    """Texts are escaped already. Numbers have 64 bits."""
    after: str = ""
    in_thousandths: bool = False


def lines_of(fields: Sequence[Field], ending: str) -> pa.Array:
    """A field's leading comma is left out where it would follow an opening brace."""
    count = len(fields[0].values)
    fixed = [ending, *(text for field in fields for text in (field.before, field.after))]
    pools = [pa.array(fixed, pa.large_string())]
    room = VECTOR + count * (pools[0].nbytes + json_lines.LONGEST_NUMBER * len(fields))
    described = np.empty((len(fields), 3), np.int64)
    values = np.empty((len(fields), count), np.int64)
    for number, field in enumerate(fields):
        if isinstance(field.values, Texts):
            form = json_lines.TEXT
            codes = field.values.codes
            values[number] = codes + sum(map(len, pools))
            values[number, codes < 0] = NULL
            pools.append(field.values.dictionary)
            room += _total_bytes(field.values)
        else:
            form = json_lines.THOUSANDTHS if field.in_thousandths else json_lines.INTEGER
            values[number] = field.values
        described[number] = form, 2 * number + 1, 2 * number + 2
    pools.append(pa.array([" " * VECTOR], pa.large_string()))
    texts, text_ends = from_binary(pa.concat_arrays(pools))
    lines = np.empty(room, np.uint8)
    line_ends = np.empty(count + 1, np.int64)
    json_lines.write_lines(texts, text_ends, described, values, 0, lines, line_ends)
    return to_binary(lines, line_ends)


def _total_bytes(texts: Texts) -> int:
    _, ends = from_binary(texts.dictionary)
    return int(np.diff(ends).take(texts.codes[texts.codes >= 0]).sum())
