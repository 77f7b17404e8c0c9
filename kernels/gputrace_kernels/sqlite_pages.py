"""Rows from the leaf pages of an SQLite table, after sqlite.org's "Database File Format".

`data` holds some pages of the file, and `numbers` says which, in ascending order. Nothing in them
is trusted: every offset is checked before it is read.
"""

from gputrace_kernels.arrays import NULL, Bytes, Longs, OutBytes, OutLongs, OutTable
from gputrace_kernels.jit import helper, kernel, large_helper
from gputrace_kernels.search import seek
from gputrace_kernels.words import (
    HIGH_BITS,
    VECTOR,
    copy_vector,
    first_bytes,
    load_big_endian,
    load_word,
    lowest_bit,
    mixed,
)

DONE, CORRUPT, UNUSUAL, NO_ROOM, TOO_LONG = range(5)
"""UNUSUAL: a value is not of its column's type. NO_ROOM: call again with a larger `text`."""

SKIP, TEXT = -1, -2
"""In `slots`, beside the rows of `values`."""

SPARE_BYTES = VECTOR
"""`data` and `whole` end with this many unused, so that a vector can be read anywhere."""

PLANS = 1024
"""A *plan* says where the values lie in records with one header. A table has few headers, so plans
are kept by the header's hash. After these fields, each row of `values` has two."""
_DIGEST, _LENGTH, _TEXT_OFFSET, _TEXT_SIZE, PLAN_FIELDS = range(5)
_STORED = -1
"""In place of the constant that a header may give for a value."""

_FLOAT, _CONSTANT_ZERO, _FIRST_STRING = 7, 8, 12
"""Serial types."""
_SIZE_DIGITS = 0x88643210
"""The size of each serial type below those of strings, from the last hexadecimal digit on."""

_LEAF = 13
_CACHE_LINE = 64


@helper
def _unsigned(data: Bytes, position: int, size: int) -> int:
    return (load_big_endian(data, position) >> (64 - 8 * size)) & ((1 << 8 * size) - 1)


@helper
def _varint(data: Bytes, position: int, stop: int) -> tuple[int, int]:
    """The value and the position after it, which is past `stop` if it does not fit."""
    if position < stop and data[position] < 128:
        return data[position] & 127, position + 1
    value = 0
    for i in range(min(9, stop - position)):
        byte = data[position + i]
        if i == 8:
            return value << 8 | byte, position + 9
        value = (value << 7) | (byte & 127)
        if byte < 128:
            return value, position + i + 1
    return 0, stop + 1


@helper
def _skip_varint(data: Bytes, position: int, stop: int) -> int:
    last_bytes = ~load_word(data, min(position, stop)) & HIGH_BITS
    return position + (lowest_bit(last_bytes) >> 3) + 1


@helper
def _prefetch(data: Bytes, start: int, stop: int) -> int:
    """Rows lie backwards in a page, so each would wait for memory by itself. These loads overlap.
    The caller stores the result, or the compiler would leave them out."""
    seen = 0
    for position in range(start, stop, _CACHE_LINE):
        seen ^= data[position]
    return seen


@helper
def _place_of(numbers: Longs, page: int) -> int:
    """Which page of `data` this is, or -1. They are often consecutive."""
    hint = max(0, min(page - numbers[0], len(numbers) - 1))
    place = seek(numbers, 0, len(numbers), hint, page)
    return place if place < len(numbers) and numbers[place] == page else -1


@kernel
def count_rows(data: Bytes, numbers: Longs, page_size: int, usable: int, leaves: Longs) -> int:
    """The rows on `leaves`, or minus the number of the first page that is no table leaf."""
    rows = 0
    for page in leaves:
        base = _place_of(numbers, page) * page_size
        if base < 0:
            return -max(page, 1)
        cells = _unsigned(data, base + 3, 2)
        if data[base] != _LEAF or 8 + 2 * cells > usable:
            return -int(page)
        rows += cells
    return rows


@large_helper
def _gather_payload(
    data: Bytes,
    numbers: Longs,
    page_size: int,
    usable: int,
    position: int,
    local: int,
    size: int,
    whole: OutBytes,
) -> int:
    """Copy as much of an overflowing payload as fits into `whole`. Returns 0; or the first of its
    pages that `data` lacks; or -1 if its chain of pages is broken."""
    for i in range(local):
        whole[i] = data[position + i]
    page, copied = _unsigned(data, position + local, 4), local
    wanted = min(size, len(whole) - SPARE_BYTES)
    while copied < wanted:
        if page < 2:
            return -1
        base = _place_of(numbers, page) * page_size
        if base < 0:
            return page
        for i in range(min(usable - 4, wanted - copied)):
            whole[copied + i] = data[base + 4 + i]
        copied += usable - 4
        page = _unsigned(data, base, 4)
    return -1 if page and copied >= size else 0  # A chain with a cycle never ends.


@helper
def _size_of(serial: int) -> int:
    """The bytes of a value with this serial type."""
    if serial >= _FIRST_STRING:
        return (serial - _FIRST_STRING) >> 1
    return (_SIZE_DIGITS >> (4 * serial)) & 15


@helper
def _constant_of(serial: int) -> int:
    """The value of a serial type that takes no bytes."""
    return NULL if serial == 0 else serial - _CONSTANT_ZERO


@large_helper
def _make_plan(
    data: Bytes, start: int, slots: Longs, plans: OutTable, plan: int, may_be_null: OutBytes
) -> int:
    """For the record at `start`, whose header is known to fit."""
    body, cursor = _varint(data, start, len(data))
    header_stop = start + body
    if cursor > header_stop:
        return CORRUPT
    status = DONE
    plans[plan, _TEXT_SIZE] = -1
    for slot in slots:
        serial = 0  # Columns added after the row was written are null.
        if cursor < header_stop:
            serial, cursor = _varint(data, cursor, header_stop)
        if cursor > header_stop or not 0 <= serial < 1 << 40 or serial in (10, 11):
            return CORRUPT
        size = _size_of(serial)
        if slot >= 0:
            if serial == _FLOAT or serial >= _FIRST_STRING:
                status = UNUSUAL
            if serial == 0 or size == 8:
                may_be_null[slot] = 1
            shift = (64 - 8 * size) & 63
            plans[plan, PLAN_FIELDS + 2 * slot] = (body << 6) | shift
            plans[plan, PLAN_FIELDS + 2 * slot + 1] = _STORED if size else _constant_of(serial)
        elif slot == TEXT and serial:
            if serial < _FIRST_STRING:
                status = UNUSUAL
            plans[plan, _TEXT_OFFSET] = body
            plans[plan, _TEXT_SIZE] = size
        body += size
    plans[plan, _LENGTH] = body
    return status


@helper
def _decode_record(
    data: Bytes,
    start: int,
    stop: int,
    slots: Longs,
    plans: OutTable,
    row: int,
    values: OutTable,
    may_be_null: OutBytes,
    text_ends: OutLongs,
    has_text: OutBytes,
    text: OutBytes,
) -> int:
    header_size, cursor = _varint(data, start, stop)
    if cursor > stop or not 0 < header_size <= stop - start:
        return CORRUPT
    digest = 0
    for offset in range(0, header_size, 8):
        digest = mixed(digest, first_bytes(load_word(data, start + offset), header_size - offset))
    plan = (digest >> 48) & (PLANS - 1)
    status = DONE
    if plans[plan, _DIGEST] != digest | 1:
        plans[plan, _DIGEST] = digest | 1
        status = _make_plan(data, start, slots, plans, plan, may_be_null)
    if status == CORRUPT or plans[plan, _LENGTH] > stop - start:
        return CORRUPT
    if status != DONE:
        return status
    for slot in range(len(values)):
        offset_and_shift = plans[plan, PLAN_FIELDS + 2 * slot]
        constant = plans[plan, PLAN_FIELDS + 2 * slot + 1]
        stored = load_big_endian(data, start + (offset_and_shift >> 6)) >> (offset_and_shift & 63)
        values[slot, row] = stored if constant == _STORED else constant
    size, used = plans[plan, _TEXT_SIZE], text_ends[row]
    if size >= 0:
        if size + SPARE_BYTES > len(text) - used:
            return NO_ROOM
        for copied in range(0, size, VECTOR):
            copy_vector(text, used + copied, data, start + plans[plan, _TEXT_OFFSET] + copied)
        text_ends[row + 1], has_text[row] = used + size, 1
    return DONE


@kernel
def decode_rows(
    data: Bytes,
    numbers: Longs,
    page_size: int,
    usable: int,
    file_size: int,
    leaves: Longs,
    slots: Longs,
    rowid_slot: int,
    plans: OutTable,
    values: OutTable,
    may_be_null: OutBytes,
    text_ends: OutLongs,
    has_text: OutBytes,
    text: OutBytes,
    whole: OutBytes,
    lacking: OutLongs,
) -> tuple[int, int]:
    """Decode the rows that `count_rows` counted. Returns a status, and the page it concerns.

    `slots` says where each leading column goes; `rowid_slot` is SKIP or a row of `values`.
    `text_ends` is one longer than the rows. `whole`, at least a page long, is scratch space.
    `plans`, `may_be_null` and `lacking` come zeroed. `may_be_null` stays so for the rows of
    `values` that have no NULL. A row that overflows to a page outside `data` is left undecoded, and
    gets that page's number in `lacking`.
    """
    row = text_ends[0] = 0
    overflow_left = file_size  # Rows that share one long chain must not make this quadratic.
    for page in leaves:
        base = _place_of(numbers, page) * page_size
        if base < 0:
            return CORRUPT, page
        stop = base + usable
        cells = _unsigned(data, base + 3, 2)
        if 8 + 2 * cells > usable or cells > len(has_text) - row:
            return CORRUPT, page
        whole[0] = _prefetch(data, base, stop)
        for cell in range(cells):
            offset = _unsigned(data, base + 8 + 2 * cell, 2)
            size, rowid_start = _varint(data, base + offset, stop)
            position = _skip_varint(data, rowid_start, stop)
            if offset < 8 + 2 * cells or position > stop or size < 0:
                return CORRUPT, page
            text_ends[row + 1], has_text[row] = text_ends[row], 0
            record, record_stop = data, position + size
            if size > usable - 35:
                least = (usable - 12) * 32 // 255 - 23
                local = least + (size - least) % (usable - 4)
                local = local if local <= usable - 35 else least
                overflow_left -= size - local
                if overflow_left < 0 or position + local + 4 > stop:
                    return CORRUPT, page
                lacking[row] = _gather_payload(
                    data, numbers, page_size, usable, position, local, size, whole
                )
                if lacking[row] < 0:
                    return CORRUPT, page
                if lacking[row]:
                    row += 1
                    continue
                record, position, record_stop = whole, 0, min(size, len(whole) - SPARE_BYTES)
            elif record_stop > stop:
                return CORRUPT, page
            status = _decode_record(
                record,
                position,
                record_stop,
                slots,
                plans,
                row,
                values,
                may_be_null,
                text_ends,
                has_text,
                text,
            )
            if status != DONE:
                is_cut = size > len(whole) - SPARE_BYTES
                return TOO_LONG if status == CORRUPT and is_cut else status, page
            if rowid_slot >= 0:
                values[rowid_slot, row] = _varint(data, rowid_start, stop)[0]
            row += 1
    return DONE, 0
