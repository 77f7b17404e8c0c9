"""Columns of text, as codes into a list."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow, to_numpy
from gputrace.model.group_by import number_rows, take_or
from gputrace.model.record import record

TEXT = pa.dictionary(pa.int32(), pa.large_string())

_WORTH_TRIMMING_BYTES = 16 << 10
_WORTH_SHARING_BYTES = 1 << 10
_FEW = 32
"""Looking these up one by one takes less time than one call of Arrow's `take`."""


@record
class Texts:
    codes: Array
    """Places in `dictionary`, or -1 for null."""
    dictionary: pa.Array

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, chosen: Array) -> "Texts":
        return Texts(self.codes.take(chosen), self.dictionary)

    @staticmethod
    def of(texts: pa.Array | Sequence[str | None]) -> "Texts":
        """Equal texts get equal codes."""
        if not isinstance(texts, pa.Array):
            return _of_list(texts)
        encoded = texts.dictionary_encode()
        return Texts(to_numpy(encoded.indices, -1), encoded.dictionary)

    @staticmethod
    def choices(texts: tuple[str, ...], codes: Array) -> "Texts":
        """Of a few distinct texts that are the same in every slice."""
        return Texts(codes.astype(np.int32), _dictionary_of(*texts))

    @staticmethod
    def repeat(text: str, length: int) -> "Texts":
        return Texts(np.zeros(length, np.int32), _dictionary_of(text))

    @staticmethod
    def nulls(length: int) -> "Texts":
        return Texts(np.full(length, -1, np.int32), _dictionary_of())

    @staticmethod
    def combined(combine: Callable[..., str | None], *columns: "Texts") -> "Texts":
        """`combine` is called once for each distinct row, with a text or None for each column."""
        numbers, firsts = number_rows([column.codes for column in columns], len(columns[0]))
        distinct = zip(*(column[firsts].to_list() for column in columns), strict=True)
        return Texts.of([combine(*row) for row in distinct])[numbers]

    @staticmethod
    def concat(parts: Sequence["Texts"]) -> "Texts":
        if all(part.dictionary is parts[0].dictionary for part in parts):
            return Texts(np.concatenate([part.codes for part in parts]), parts[0].dictionary)
        parts = [part.trimmed() if _is_large(part.dictionary) else part for part in parts]
        dictionaries = {id(part.dictionary): part.dictionary for part in parts}
        starts = accumulate(map(len, dictionaries.values()), initial=0)
        start_of = dict(zip(dictionaries, starts, strict=False))
        codes = np.concatenate([part.codes for part in parts])
        offsets = np.repeat(
            [start_of[id(part.dictionary)] for part in parts], list(map(len, parts))
        )
        places = np.where(codes < 0, -1, codes + offsets)
        return Texts.of(pa.concat_arrays(list(dictionaries.values()))).take_or_null(places)

    def take_or_null(self, places: Array) -> "Texts":
        """Null where a place is -1."""
        return Texts(take_or(self.codes, places, -1), self.dictionary)

    def where(self, mask: Array) -> "Texts":
        """Null elsewhere."""
        return Texts(np.where(mask, self.codes, np.int32(-1)), self.dictionary)

    def equals(self, text: str) -> Array:
        """Of texts with no nulls."""
        import pyarrow.compute as pc

        return self._by_row(pc.equal(self.dictionary, text))

    def contains(self, text: str) -> Array:
        """Of texts with no nulls."""
        import pyarrow.compute as pc

        return self._by_row(pc.match_substring(self.dictionary, text))

    def or_else(self, text: str) -> "Texts":
        """With `text` in place of null."""
        codes = np.where(self.codes < 0, np.int32(len(self.dictionary)), self.codes)
        return Texts(codes, pa.concat_arrays([self.dictionary, pa.array([text], TEXT.value_type)]))

    def filled_from(self, other: "Texts") -> "Texts":
        """With the texts of `other` in place of null."""
        takes_other = (self.codes < 0) & (other.codes >= 0)
        if not np.count_nonzero(takes_other):
            return self
        both = Texts.concat([self, other])
        own_codes, other_codes = np.split(both.codes, 2)
        return Texts(np.where(takes_other, other_codes, own_codes), both.dictionary)

    def trimmed(self) -> "Texts":
        """With only the texts that are used."""
        used = self._used()
        if len(used) == len(self.dictionary):
            return self
        if not len(used):
            return Texts(self.codes, _dictionary_of())
        codes = self._recoded(used, np.arange(len(used)))
        return Texts(codes, self.dictionary.take(to_arrow(used)))

    def renamed(self, rename: Callable[[str], str | None]) -> "Texts":
        used = self._used()
        names = Texts.of(list(map(rename, _looked_up(self.dictionary, used))))
        return Texts(self._recoded(used, names.codes), names.dictionary)

    def to_list(self) -> list[str | None]:
        return _looked_up(self.dictionary, self.codes)

    def to_arrow(self) -> pa.DictionaryArray:
        trimmed = self.trimmed()
        indices = to_arrow(trimmed.codes, trimmed.codes >= 0)
        return pa.DictionaryArray.from_arrays(indices, trimmed.dictionary, safe=False)

    def _by_row(self, flags_by_code: pa.Array) -> Array:
        flags: Array = to_numpy(flags_by_code).view(np.bool_)[self.codes]
        return flags

    def _used(self) -> Array:
        """The codes that occur, in ascending order."""
        is_used = np.zeros(len(self.dictionary) + 1, np.bool_)
        is_used[self.codes] = True
        return is_used[:-1].nonzero()[0]

    def _recoded(self, used: Array, new_codes: Array) -> Array:
        by_code = np.full(len(self.dictionary) + 1, -1, np.int32)
        by_code[used] = new_codes
        return by_code.take(self.codes)


def _of_list(texts: Sequence[str | None]) -> Texts:
    code_of: dict[str, int] = {}
    codes = [-1 if text is None else code_of.setdefault(text, len(code_of)) for text in texts]
    if sum(map(len, code_of)) <= _WORTH_SHARING_BYTES:
        return Texts(np.array(codes, np.int32), _dictionary_of(*code_of))
    return Texts(np.array(codes, np.int32), pa.array(list(code_of), pa.large_string()))


def _looked_up(dictionary: pa.Array, codes: Array) -> list[Any]:
    if len(codes) <= _FEW:
        return [None if code < 0 else dictionary[code].as_py() for code in codes.tolist()]
    return list(dictionary.take(to_arrow(codes, codes >= 0)).to_pylist())


@lru_cache(256)
def _dictionary_of(*texts: str) -> pa.Array:
    """Columns that share a dictionary are joined without a look at it."""
    return pa.array(texts, pa.large_string())


def _is_large(dictionary: pa.Array) -> bool:
    return bool(dictionary.get_total_buffer_size() > _WORTH_TRIMMING_BYTES)
