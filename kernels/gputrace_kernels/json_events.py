"""Trace events from JSON text, as rows of integers.

The caller's *vocabulary* says which keys and words matter, so no format's names appear here.
A damaged event is walked to its end like any other, and then dropped: nothing inside its strings
or its arguments is mistaken for the next one.
"""

import numpy as np

from gputrace_kernels.arrays import (
    NULL,
    Bytes,
    OutBytes,
    OutLongs,
    OutTable,
    Table,
)
from gputrace_kernels.jit import helper, kernel, large_helper
from gputrace_kernels.json_keys import recall_key, remember_key, slot_for
from gputrace_kernels.json_tokens import (
    BROKEN,
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COLON,
    COMMA,
    INTERRUPTED,
    LITERAL,
    MINUS,
    MULTILINE,
    NINE,
    NUL,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    REPAIRED,
    SPACE,
    TOO_DEEP,
    ZERO,
    at,
    read_number,
    skip_digits,
    skip_space,
    skip_string,
    skip_value,
)
from gputrace_kernels.words import (
    ONES,
    first_bytes,
    load_word,
    mixed,
    wrapped_product,
)

EVENT_KEYS, ARGUMENT_KEYS, PHASES, CATEGORIES, ID_PREFIXES = range(1, 6)
"""The sections of a vocabulary. The last two ignore letter case."""

TIME, INTEGER, IDENTITY, IDENTITY_WORD, TRIPLE = range(1, 6)
TEXT, PHASE_WORD, CATEGORY_WORD, ARGUMENTS, LIST = range(6, 11)
"""How a key's value is read. A key's code is `how << 8 | column`.

A text takes three columns: its start, its end and its flaws. A list takes two: its start and its
end. So does a word: its code, and where its text starts.
"""

PHASE, CATEGORY, START, NAME, FIRST_FREE_COLUMN = 0, 2, 4, 5, 8

UNKNOWN = 0
"""The code of a key that is not in the vocabulary, and of a word that the event lacks."""
STAND_INS = -(2**61)
"""A word that is not in the vocabulary gets a code of its own, which is at most this."""

SPAN, BEGIN, END, ASYNC_BEGIN, ASYNC_END, METADATA = range(1, 7)
FLOW_START, FLOW_END, INSTANT, POINT = range(7, 11)
"""Phases. A point gives no row."""
FIRST_LINKING, IGNORED = 250, 255
"""Categories. Only a flow whose category is from the one up to the other gives a row, and a span
that is ignored gives none."""

STOPPED, CLOSED, UNFINISHED, FULL, NESTED_TOO_DEEPLY = range(5)
TALLIES = 6
SKIPPED, FIRST_SKIPPED, REPAIRS, EARLIEST, TIMED, ZEROS = range(TALLIES)
"""The places of `tallies`."""

ROW_BLOCK = 40
"""Rows are cleared this many at a time. A power of two would make columns contend for a cache."""

_DAMAGED = 1 << 8
_ZEROED = 1 << 9
_PRIME = 0x100000001B3
_SLOT_BITS = 10


def make_vocabulary(sections: dict[int, dict[str, int]]) -> Table:
    """An open-addressed table of (hash, code); see `_look_up`."""
    table = np.zeros((1 << _SLOT_BITS, 2), np.int64)
    for section, codes in sections.items():
        for word, code in codes.items():
            text = bytes(byte | (SPACE if section >= CATEGORIES else 0) for byte in word.encode())
            digest = mixed(section << 32, len(text))
            for start in range(0, len(text), 8):
                digest = mixed(digest, int.from_bytes(text[start : start + 8], "little"))
            slot = (digest >> (64 - _SLOT_BITS)) & (len(table) - 1)
            while table[slot, 1] != UNKNOWN:
                slot = (slot + 1) % len(table)
            table[slot] = digest, code
    return table


@large_helper
def _last_bytes(text: Bytes, position: int) -> int:
    """Fewer than eight, as a word."""
    word = 0
    for place in range(position, len(text)):
        word |= text[place] << 8 * (place - position)
    return word


@helper
def _look_up(vocabulary: Table, text: Bytes, start: int, stop: int, section: int) -> int:
    fold = SPACE * ONES if section >= CATEGORIES else 0
    digest = mixed(section << 32, max(0, stop - start))
    for position in range(start, stop, 8):
        is_whole = position + 8 <= len(text)
        word = load_word(text, position) if is_whole else _last_bytes(text, position)
        digest = mixed(digest, first_bytes(word | fold, stop - position))
    slot = (digest >> (64 - _SLOT_BITS)) & (len(vocabulary) - 1)
    while vocabulary[slot, 1] != UNKNOWN and vocabulary[slot, 0] != digest:
        slot = (slot + 1) & (len(vocabulary) - 1)
    return vocabulary[slot, 1]  # type: ignore[no-any-return]


@large_helper
def _stand_in(text: Bytes, start: int, stop: int, section: int) -> int:
    """Stores hold these as the ids of threads and processes, so the hash must stay as it is."""
    digest = section * _PRIME
    fold = SPACE if section >= CATEGORIES else 0
    for position in range(start, stop):
        digest = wrapped_product(digest ^ (text[position] | fold), _PRIME)
    return STAND_INS - (digest & 2**60 - 1)


@large_helper
def _unlisted_word(vocabulary: Table, text: Bytes, start: int, stop: int, section: int) -> int:
    """It may be a list with commas, which takes the least code of its words."""
    least = UNKNOWN
    first = start
    for position in range(start, stop + 1):
        if position == stop or text[position] == COMMA:
            last = position
            while last > first and text[last - 1] == SPACE:
                last -= 1
            code = _look_up(vocabulary, text, skip_space(text, first), last, section)
            if code != UNKNOWN and (least == UNKNOWN or code < least):
                least = code
            first = position + 1
    return _stand_in(text, start, stop, section) if least == UNKNOWN else least


@large_helper
def _identity(vocabulary: Table, text: Bytes, start: int, stop: int) -> int:
    """The number in an id such as "7" or "stream 7"; else a stand-in for the text."""
    position = start
    while position < stop and text[position] != MINUS and not ZERO <= text[position] <= NINE:
        position += 1
    value, end = read_number(text, position, 0)
    known = _look_up(vocabulary, text, start, position, ID_PREFIXES) != UNKNOWN
    if known and value != NULL and (end == stop or at(text, end) == SPACE):
        return value
    return _stand_in(text, start, stop, EVENT_KEYS)


@helper
def _read_value(
    vocabulary: Table,
    text: Bytes,
    start: int,
    code: int,
    table: OutTable,
    row: int,
    closers: OutBytes,
) -> tuple[int, int]:
    """Put the value here where `code` says; what makes no sense is null."""
    how, column = code >> 8, code & 255
    places = 3 if how == TIME else 0
    byte = at(text, start)
    if byte == QUOTE:
        position, flaws = skip_string(text, start + 1)
        start, stop = start + 1, position - 1
        if how == TEXT:
            table[column, row] = start
            table[column + 1, row] = stop
            table[column + 2, row] = flaws
            if column == NAME and flaws & MULTILINE:
                flaws |= _DAMAGED
        elif how in (PHASE_WORD, CATEGORY_WORD):
            section = PHASES if how == PHASE_WORD else CATEGORIES
            word = _look_up(vocabulary, text, start, stop, section)
            if word == UNKNOWN:
                word = _unlisted_word(vocabulary, text, start, stop, section)
            table[column, row], table[column + 1, row] = word, start
        elif how in (IDENTITY, IDENTITY_WORD):
            table[column, row] = _identity(vocabulary, text, start, stop)
            if how == IDENTITY_WORD:
                table[column + 1, row] = start
        elif how in (TIME, INTEGER):
            value, end = read_number(text, start, places)
            table[column, row] = value if end == stop else NULL
        return position, flaws
    if how == UNKNOWN:  # Most values that we do not need are counts.
        position = skip_digits(text, start)
        if position > start and at(text, position) in (COMMA, CLOSE_OBJECT):
            return position, 0
    elif how <= TRIPLE:
        listed = how == TRIPLE and byte == OPEN_ARRAY
        position = start if listed else start - 1  # Just before a number.
        for i in range(3 if listed else 1):
            value, position = read_number(text, skip_space(text, position + 1), places)
            position = skip_space(text, position)
            byte = at(text, position)
            whole = byte in (COMMA, CLOSE_OBJECT, CLOSE_ARRAY)
            table[column + i, row] = value if whole else NULL
            if byte != COMMA:
                break
        if not listed and byte in (COMMA, CLOSE_OBJECT):
            return position, 0
    position, flaws = skip_value(text, start, COLON, closers)
    if how == LIST and byte == OPEN_ARRAY and not flaws & (BROKEN | LITERAL):
        table[column, row], table[column + 1, row] = start, position
    return position, flaws


@large_helper
def _read_key(
    vocabulary: Table, text: Bytes, start: int, section: int, known_keys: OutBytes, slot: int
) -> tuple[int, int, int]:
    """Its length up to the value, its code and its flaws. It is `BROKEN` if it is no key."""
    if text[start] != QUOTE:
        return 0, UNKNOWN, BROKEN
    end, flaws = skip_string(text, start + 1)
    colon = skip_space(text, end)
    if flaws & BROKEN or at(text, colon) != COLON:
        return 0, UNKNOWN, BROKEN
    code = _look_up(vocabulary, text, start + 1, end - 1, section)
    stop = skip_space(text, colon + 1)
    if not flaws:
        remember_key(known_keys, slot, text, start, stop, code)
    return stop - start, code, flaws


@helper
def _read_event(
    vocabulary: Table,
    text: Bytes,
    position: int,
    final: int,
    table: OutTable,
    row: int,
    closers: OutBytes,
    known_keys: OutBytes,
) -> tuple[int, int]:
    """Returns the position after the event, or -1 if the text ends first, and its flaws."""
    flaws = _DAMAGED
    if text[position] == OPEN_OBJECT:
        flaws = 0
        position += 1
    in_arguments = False
    keys_read = 0
    while True:
        position = skip_space(text, position)
        byte = at(text, position)
        if byte == COMMA:
            position += 1
            continue
        if byte <= NUL:
            return (position, _DAMAGED | _ZEROED) if byte == NUL else (-1, flaws)
        if byte == OPEN_OBJECT:
            return position, _DAMAGED
        if byte == CLOSE_OBJECT and in_arguments:
            in_arguments = False
            position += 1
            continue
        if byte == CLOSE_OBJECT:
            position += 1
            if not flaws & _DAMAGED and table[START, row] != NULL:
                return position, flaws
            # The brace may belong to a name with bare quotes, so see what follows.
            following = skip_space(text, position)
            if at(text, following) == COMMA:
                following = skip_space(text, following + 1)
            if following == len(text):
                return position if final else -1, flaws
            if at(text, following) in (OPEN_OBJECT, CLOSE_ARRAY, NUL):
                return position, flaws
            flaws |= _DAMAGED
            continue
        slot = slot_for(table[PHASE, row], table[CATEGORY, row], keys_read, in_arguments)
        keys_read += 1
        length, code = recall_key(known_keys, slot, text, position)
        found = 0
        if not length:
            section = ARGUMENT_KEYS if in_arguments else EVENT_KEYS
            length, code, found = _read_key(vocabulary, text, position, section, known_keys, slot)
        if found & BROKEN:
            position, found = skip_value(text, position + 1, byte, closers)
            if not in_arguments:
                found |= BROKEN
        else:
            flaws |= found & REPAIRED
            position = skip_space(text, position + length)
            if code >> 8 == ARGUMENTS and at(text, position) == OPEN_OBJECT:
                in_arguments = True
                position += 1
                continue
            position, found = _read_value(vocabulary, text, position, code, table, row, closers)
        if found & (INTERRUPTED | TOO_DEEP):
            return position, found | _DAMAGED
        flaws |= found & (REPAIRED | _DAMAGED)
        if found & BROKEN:
            flaws |= REPAIRED if in_arguments else _DAMAGED


@large_helper
def _skip_zeros(text: Bytes, position: int) -> tuple[int, int]:
    """Where the next event starts or the array ends, or -1; and the number of zeros before that.

    The zeros may end inside a string, so quotes tell nothing.
    """
    zeros = 0
    between_events = True
    while position < len(text):
        byte = text[position]
        if byte == OPEN_OBJECT and between_events:
            return position, zeros
        if byte == CLOSE_OBJECT and at(text, skip_space(text, position + 1)) == CLOSE_ARRAY:
            return position + 1, zeros
        if byte in (NUL, CLOSE_OBJECT):
            between_events = True
        elif byte > SPACE and byte != COMMA:
            between_events = False
        if byte == NUL:
            zeros += 1
        position += 1
    return -1, zeros


@helper
def _gives_row(table: OutTable, row: int) -> bool:
    phase = table[PHASE, row]
    if phase == SPAN:
        return bool(table[CATEGORY, row] != IGNORED)
    if phase in (FLOW_START, FLOW_END):
        return bool(FIRST_LINKING <= table[CATEGORY, row] < IGNORED)
    if phase <= UNKNOWN:
        return bool(table[START, row] != NULL)
    return bool(phase != POINT)


@helper
def _clear(table: OutTable, first: int, count: int) -> None:
    for column in range(len(table)):
        for row in range(first, first + count):
            table[column, row] = NULL


@kernel
def read_events(
    vocabulary: Table,
    text: Bytes,
    position: int,
    stop: int,
    final: int,
    table: OutTable,
    closers: OutBytes,
    known_keys: OutBytes,
    tallies: OutLongs,
) -> tuple[int, int, int]:
    """Read the events of an array that start from `position` up to `stop`.

    Returns a status, the position to go on from, and the number of rows. `table` is by column, and
    has room for a multiple of `ROW_BLOCK`. `final` says that nothing follows the text. The
    length of `closers` limits the nesting inside a value. `known_keys` starts as zeros.
    """
    row = cleared = 0
    while True:
        while position < stop and (NUL < text[position] <= SPACE or text[position] == COMMA):
            position += 1
        if position >= stop:
            return STOPPED, position, row
        if text[position] == CLOSE_ARRAY:
            return CLOSED, position + 1, row
        if row == table.shape[1]:
            return FULL, position, row
        if row == cleared:
            _clear(table, row, ROW_BLOCK)
            cleared += ROW_BLOCK
        table[PHASE, row] = table[CATEGORY, row] = UNKNOWN
        end, flaws = _read_event(vocabulary, text, position, final, table, row, closers, known_keys)
        if flaws & TOO_DEEP:
            return NESTED_TOO_DEEPLY, position, row
        zeros = 0
        if flaws & _ZEROED:
            end, zeros = _skip_zeros(text, end)
        if end < 0:
            return UNFINISHED, position, row
        if flaws & _DAMAGED:
            tallies[ZEROS] += zeros
            tallies[SKIPPED] += 1
            tallies[FIRST_SKIPPED] = min(tallies[FIRST_SKIPPED], position)
        else:
            tallies[REPAIRS] += flaws & REPAIRED
            if table[PHASE, row] != METADATA and table[START, row] != NULL:
                tallies[TIMED] += 1
                if table[START, row] != 0:
                    tallies[EARLIEST] = min(tallies[EARLIEST], table[START, row])
        if not flaws & _DAMAGED and _gives_row(table, row):
            row += 1
        else:
            _clear(table, row, 1)
        position = end
