"""Rows as lines of JSON. Arrow's joins copy each text several times, and take three times as long.

A line is a row's *fields*, and then an ending. Every text is given as its place among `texts`.
"""

from gputrace_kernels.arrays import NULL, Bytes, Longs, OutBytes, OutLongs, Table
from gputrace_kernels.jit import helper, kernel, large_helper
from gputrace_kernels.json_tokens import COMMA, MINUS, OPEN_OBJECT, POINT, ZERO
from gputrace_kernels.words import VECTOR, copy_vector

TEXT, INTEGER, THOUSANDTHS = range(3)
"""The forms of a value. `THOUSANDTHS` writes 1500 as 1.500."""

FORM, BEFORE, AFTER = range(3)
"""The columns of `fields`. The last two are texts."""

LONGEST_NUMBER = 21


@helper
def _write_text(texts: Bytes, start: int, stop: int, lines: OutBytes, used: int) -> int:
    for copied in range(0, stop - start, VECTOR):
        copy_vector(lines, used + copied, texts, start + copied)
    return used + stop - start


@helper
def _write_digits(value: int, count: int, lines: OutBytes, used: int) -> int:
    for place in range(used + count - 1, used - 1, -1):
        lines[place] = ZERO + value % 10
        value //= 10
    return used + count


@large_helper
def _write_number(value: int, form: int, lines: OutBytes, used: int) -> int:
    if value < 0:
        lines[used] = MINUS
        used += 1
        value = -value
    whole = value // 1000 if form == THOUSANDTHS else value
    count = 1
    power = 1
    while power <= whole // 10:
        power *= 10
        count += 1
    used = _write_digits(whole, count, lines, used)
    if form == THOUSANDTHS:
        lines[used] = POINT
        used = _write_digits(value % 1000, 3, lines, used + 1)
    return used


@kernel
def write_lines(
    texts: Bytes,
    text_ends: Longs,
    fields: Table,
    values: Table,
    ending: int,
    lines: OutBytes,
    line_ends: OutLongs,
) -> None:
    """`values` has a row for each field. A field whose value is NULL is left out, and so is the
    comma with which a field would follow an opening brace.

    `texts` and `lines` end with a `VECTOR` to spare.
    """
    used = line_ends[0] = 0
    for row in range(values.shape[1]):
        for field in range(len(fields)):
            value = values[field, row]
            if value == NULL:
                continue
            before, after = fields[field, BEFORE], fields[field, AFTER]
            start, stop = text_ends[before], text_ends[before + 1]
            opens_object = used > line_ends[row] and lines[used - 1] == OPEN_OBJECT
            if opens_object and start < stop and texts[start] == COMMA:
                start += 1
            used = _write_text(texts, start, stop, lines, used)
            if fields[field, FORM] == TEXT:
                used = _write_text(texts, text_ends[value], text_ends[value + 1], lines, used)
            else:
                used = _write_number(value, fields[field, FORM], lines, used)
            used = _write_text(texts, text_ends[after], text_ends[after + 1], lines, used)
        used = _write_text(texts, text_ends[ending], text_ends[ending + 1], lines, used)
        line_ends[row + 1] = used
