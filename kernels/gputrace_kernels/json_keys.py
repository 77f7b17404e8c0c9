"""The keys that earlier events had. Events of one kind repeat them in one order, so comparing the
text with the key that came here last time takes a quarter off the time of tokenising.

A *slot* of `known` holds the text of a key up to its value, and then its length and its code.
"""

from gputrace_kernels.arrays import Bytes, OutBytes
from gputrace_kernels.jit import helper
from gputrace_kernels.words import (
    VECTOR,
    copy_vector,
    flag_different,
    load_word,
    lowest_bit,
    store_word,
)

_SLOTS = 1024
_LENGTH = VECTOR
_CODE = VECTOR + 8
_SLOT_BYTES = VECTOR + 16
KNOWN_KEYS_BYTES = _SLOTS * _SLOT_BYTES


@helper
def slot_for(phase: int, category: int, keys_read: int, in_arguments: bool) -> int:
    """Any would do, but one key can have two codes: so arguments have slots of their own."""
    place = (phase & 255) * 259 + (category & 255) * 37 + keys_read
    return (2 * place + in_arguments) % _SLOTS * _SLOT_BYTES


@helper
def recall_key(known: OutBytes, slot: int, text: Bytes, position: int) -> tuple[int, int]:
    """The length and the code of the key here. The length is 0 if the slot holds another."""
    if position + VECTOR > len(text):
        return 0, 0
    length = load_word(known, slot + _LENGTH)
    if lowest_bit(flag_different(text, position, known, slot)) < length:
        return 0, 0
    return length, load_word(known, slot + _CODE)


@helper
def remember_key(known: OutBytes, slot: int, text: Bytes, start: int, stop: int, code: int) -> None:
    if stop - start <= VECTOR and start + VECTOR <= len(text):
        copy_vector(known, slot, text, start)
        store_word(known, slot + _LENGTH, stop - start)
        store_word(known, slot + _CODE, code)
