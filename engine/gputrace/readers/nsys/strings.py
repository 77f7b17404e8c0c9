"""The `StringIds` table."""

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, in_one_chunk, to_arrow, to_numpy
from gputrace.model.conventions import PLACEHOLDERS
from gputrace.readers.nsys.tables import Tables
from gputrace.readers.plumbing.texts import decode_texts, split_counters
from gputrace.readers.plumbing.unread import Unread
from gputrace_kernels.arrays import NULL

UNKNOWN = "[unknown]"


class Strings:
    """Stored as patterns and counters, since a capture may hold millions that differ only there."""

    def __init__(self, tables: Tables, unread: Unread) -> None:
        self._unread = unread
        known = {UNKNOWN: 0}
        ids = [np.array([NULL])]
        patterns = [np.zeros(1, np.int32)]
        counters = [np.full((2, 1), NULL)]
        for batch_ids, names, lifted in tables.scan("StringIds", ["id"], ["value"], _split):
            codes = [known.setdefault(name, len(known)) for name in names.dictionary.to_pylist()]
            ids.append(batch_ids)
            patterns.append(np.array(codes, np.int32)[to_numpy(names.indices)])
            counters.append(lifted)
        self._texts = list(known)
        self._ids = np.concatenate(ids)
        self._patterns = np.concatenate(patterns)
        self._counters = np.concatenate(counters, axis=1)
        if (self._ids[1:] < self._ids[:-1]).any():
            order = np.argsort(self._ids, kind="stable")
            self._ids = self._ids[order]
            self._patterns = self._patterns[order]
            self._counters = self._counters[:, order]

    def names(self, ids: pa.ChunkedArray) -> pa.DictionaryArray:
        """The strings, whole. A null id gives null."""
        encoded = in_one_chunk(ids).dictionary_encode()
        distinct = to_numpy(encoded.dictionary)
        texts = [
            self._whole(row) if row else self._unread.missing_name(number)
            for number, row in zip(distinct.tolist(), self._rows(distinct).tolist(), strict=True)
        ]
        dictionary = pa.array(texts, pa.large_string())
        return pa.DictionaryArray.from_arrays(encoded.indices, dictionary, safe=False)

    def patterns(self, ids: Array) -> tuple[Array, list[str], Array]:
        """For each id its place in a list of patterns; that list; and two rows of counters."""
        rows = self._rows(ids)
        encoded = to_arrow(self._patterns[rows]).dictionary_encode()
        texts = [self._texts[code] for code in encoded.dictionary.to_pylist()]
        places = to_numpy(encoded.indices)
        if not rows.all():
            lacking = (rows == 0) & (ids != NULL)
            numbers, which = np.unique(ids[lacking], return_inverse=True)
            places = places.copy()
            places[lacking] = len(texts) + which
            texts += map(self._unread.missing_name, numbers.tolist())
        return places, texts, self._counters[:, rows]

    def _rows(self, ids: Array) -> Array:
        """Row 0 for an id that the table lacks."""
        rows = np.minimum(np.searchsorted(self._ids, ids), len(self._ids) - 1)
        return np.where(self._ids[rows] == ids, rows, 0)

    def _whole(self, row: int) -> str:
        text: str = self._texts[self._patterns[row]]
        for placeholder, counter in zip(PLACEHOLDERS, self._counters[:, row].tolist(), strict=True):
            if counter != NULL:
                text = text.replace(placeholder, str(counter))
        return text


def _split(rows: pa.Table) -> tuple[Array, pa.DictionaryArray, Array]:
    patterns, counters = split_counters(rows["value"])
    return to_numpy(rows["id"]).copy(), decode_texts(patterns), counters
