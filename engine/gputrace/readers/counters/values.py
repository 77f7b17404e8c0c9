"""The cells of an export as numbers, read by the one decimal mark that the file shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow, to_numpy
from gputrace.readers.base import Sink
from gputrace.readers.plumbing.delimited import BadNumberError, Numbers
from gputrace.readers.plumbing.delimited.numbers import first_mark_shown

# The count of a metric's instances, `27770 {929}`, or their values, `96 (32; 64)`.
_INSTANCES = r"\s*\{[\d,. ]+\}$|^([\d,.]+)\s+\(.*\)$"
_UNKNOWN = r"(?i)^(\(!\).*|<?(n/?a|nan|-?inf|no data|overflow|invalid)>?|-|)$"
_GROUPED_ONCE = r"^[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True)
class Expectations:
    """What the metric of each cell allows: one flag per cell."""

    number: Array
    text: Array
    count: Array
    whole: Array


class Values:
    """A column of cells. Each distinct text is looked at once."""

    def __init__(self, cells: pa.Array, expected: Expectations) -> None:
        import pyarrow.compute as pc

        encoded = cells.dictionary_encode(null_encoding="encode")
        self._distinct = _bare(encoded.dictionary)
        self._codes = to_numpy(encoded.indices)
        self._expected = expected
        filled = self._by_cell(self._distinct.is_valid()) & ~expected.text
        self._is_list = filled & self._by_cell(pc.match_substring(self._distinct, "; "))
        self._is_single = filled & ~self._is_list

    def numbers(self, mark: str | None) -> Array:
        """NaN where a cell has none. Raises `BadNumberError` with the row of the cell."""
        import pyarrow.compute as pc

        numbers = Numbers(mark)
        is_number = self._expected.number
        values = np.full(len(self._codes), np.nan)
        for chosen, lenient in ((is_number, False), (~is_number, True)):
            rows = np.flatnonzero(self._is_single & chosen)
            values[rows] = _floats(numbers, self._texts(rows), rows, lenient=lenient)
        # Before Volta the instances of a count are listed with no total.
        rows = np.flatnonzero(self._is_list & self._expected.count)
        lists = pc.split_pattern(self._texts(rows), "; ")
        owners = to_numpy(pc.list_parent_indices(lists))
        parts = _floats(numbers, lists.flatten(), rows[owners], lenient=True)
        values[rows] = np.bincount(owners, parts, len(rows))
        return values

    def words(self, numbers: Array) -> pa.Array:
        """The text of each cell that has none of `numbers`."""
        return self._distinct.take(to_arrow(self._codes, np.isnan(numbers)))

    def measured_mark(self) -> str | None:
        """The first decimal mark that a value shows which must be a number."""
        return first_mark_shown(self._singles(self._expected.number).unique())

    def other_mark(self) -> str | None:
        return first_mark_shown(self._singles(~self._expected.number).unique())

    def grouped_counts(self) -> pa.Array:
        """Counts such as 65,536, whose mark can only separate thousands."""
        import pyarrow.compute as pc

        is_grouped = self._by_cell(pc.match_substring_regex(self._distinct, _GROUPED_ONCE))
        return self._singles(self._expected.whole & is_grouped)

    def _singles(self, chosen: Array) -> pa.Array:
        return self._texts(np.flatnonzero(self._is_single & chosen))

    def _texts(self, rows: Array) -> pa.Array:
        return self._distinct.take(to_arrow(self._codes[rows]))

    def _by_cell(self, by_text: pa.Array) -> Array:
        flags: Array = to_numpy(by_text, 0).view(np.bool_)[self._codes]
        return flags


def find_decimal_mark(columns: Iterable[Values], sink: Sink) -> str | None:
    """By a measured value if one shows it, else by a whole count, else by any other value."""
    other_mark = None
    example = None
    grouped = 0
    for values in columns:
        if mark := values.measured_mark():
            return mark
        other_mark = other_mark or values.other_mark()
        if len(counts := values.grouped_counts()):
            example = example or counts[0].as_py()
            grouped += len(counts)
    if example is None:
        return other_mark
    if "," in example:
        return "."
    sink.note(
        "assumed_decimal",
        grouped,
        f"Counts such as {example} have no fraction, so the point was read as a thousands "
        "separator throughout. If that is wrong, use --decimal .",
    )
    return ","


def _floats(numbers: Numbers, texts: pa.Array, rows: Array, *, lenient: bool) -> Array:
    try:
        parsed = numbers.floats(texts, lenient=lenient)
    except BadNumberError as bad:
        raise BadNumberError(int(rows[bad.row]), bad.cause) from None
    return to_numpy(parsed.fill_null(np.nan))


def _bare(texts: pa.Array) -> pa.Array:
    """Without their instances, and null where they say that there is no value."""
    import pyarrow.compute as pc

    bare = pc.replace_substring_regex(texts, _INSTANCES, r"\1")
    return pc.if_else(pc.match_substring_regex(bare, _UNKNOWN), None, bare)


def scaled(values: Array, factors: list[Fraction], which: Array) -> Array:
    """Each value times its factor. 741.86 us is 741860 ns, not a rounding error beside it."""
    product = values * np.array([float(factor) for factor in factors])[which]
    nearest = np.rint(product)
    with np.errstate(invalid="ignore"):
        whole = np.abs(product - nearest) <= np.abs(product) * 2**-51
    exact: Array = np.where(whole, nearest, product)
    return exact
