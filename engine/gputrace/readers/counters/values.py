"""The cells of a whole export as numbers, read by the one decimal mark that the file shows."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array, to_arrow, to_numpy
from gputrace.readers.base import Sink
from gputrace.readers.plumbing.delimited import BadNumberError, Numbers

# The count of a metric's instances, `27770 {929}`, or their values, `96 (32; 64)`.
_INSTANCES = r"\s*\{[\d,. ]+\}$|^([\d,.]+)\s+\(.*\)$"
_UNKNOWN = r"(?i)^(\(!\).*|<?(n/?a|nan|-?inf|no data|overflow|invalid)>?|-|)$"
_GROUPED_ONCE = r"^[1-9]\d{0,2}[.,]\d{3}$"
_EITHER_WAY = r"^-?\d+([.,]\d{3})?$"


@dataclass(frozen=True)
class Expectations:
    """What the metric of each cell allows: one flag per cell."""

    number: Array
    text: Array
    count: Array
    whole: Array


class Values:
    """Parses columns of cells. Raises `BadNumberError` with the row of the column."""

    def __init__(self, sink: Sink, expected: Expectations, decimal: str | None) -> None:
        self._sink = sink
        self._expected = expected
        self._numbers = Numbers(sink.options.decimal or decimal)

    def parse(self, cells: pa.Array) -> tuple[Array, pa.Array]:
        """Each cell's number, NaN where it has none, and the text of those that are words."""
        import pyarrow.compute as pc

        nothing = pa.scalar(None, pa.string())
        bare = _bare(cells)
        expected = self._expected
        filled = _flags(bare.is_valid()) & ~expected.text
        listed = filled & _flags(pc.match_substring(bare, "; "))
        single = filled & ~listed
        self._numbers.more_evidence = lambda: [bare.filter(to_arrow(single))]
        if self._numbers.decimal is None:
            self._settle_by_whole_counts(bare, single)

        values = np.full(len(cells), np.nan)
        at = np.flatnonzero(single & expected.number)
        values[at] = self._floats(bare.take(to_arrow(at)), at, lenient=False)
        at = np.flatnonzero(single & ~expected.number)
        values[at] = self._floats(bare.take(to_arrow(at)), at, lenient=True)
        # Before Volta the instances of a count are listed with no total.
        at = np.flatnonzero(listed & expected.count)
        lists = pc.split_pattern(bare.take(to_arrow(at)), "; ")
        owners = to_numpy(pc.list_parent_indices(lists))
        parts = self._floats(lists.flatten(), at[owners], lenient=True)
        values[at] = np.bincount(owners, parts, len(at))
        words = np.isnan(values) & _flags(bare.is_valid())
        return values, pc.if_else(to_arrow(words), bare, nothing)

    def _floats(self, texts: pa.Array, rows: Array, *, lenient: bool) -> Array:
        try:
            parsed = self._numbers.floats(texts, lenient=lenient)
        except BadNumberError as bad:
            raise BadNumberError(int(rows[bad.row]), bad.cause) from None
        return to_numpy(parsed.fill_null(np.nan))

    def _settle_by_whole_counts(self, texts: pa.Array, single: Array) -> None:
        """Where no value shows the mark, a count does: 65,536 sectors have no fraction."""
        import pyarrow.compute as pc

        measured = texts.filter(to_arrow(single & self._expected.number))
        if not pc.all(pc.match_substring_regex(measured, _EITHER_WAY)).as_py():
            return
        counts = texts.filter(to_arrow(single & self._expected.whole))
        grouped = counts.filter(pc.match_substring_regex(counts, _GROUPED_ONCE))
        if len(grouped):
            example = grouped[0].as_py()
            self._numbers.decimal = "." if "," in example else ","
            if self._numbers.decimal == ",":
                self._sink.note(
                    "assumed_decimal",
                    len(grouped),
                    f"Counts such as {example} have no fraction, so the point was read as a "
                    "thousands separator throughout. If that is wrong, use --decimal .",
                )


def _bare(cells: pa.Array) -> pa.Array:
    """Without their instances, and null where they say that there is no value."""
    import pyarrow.compute as pc

    distinct = cells.dictionary_encode()
    bare = pc.replace_substring_regex(distinct.dictionary, _INSTANCES, r"\1")
    return pc.if_else(pc.match_substring_regex(bare, _UNKNOWN), None, bare).take(distinct.indices)


def scaled(values: Array, factors: list[Fraction], which: Array) -> Array:
    """Each value times its factor. 741.86 us is 741860 ns, not a rounding error beside it."""
    product = values * np.array([float(factor) for factor in factors])[which]
    nearest = np.rint(product)
    with np.errstate(invalid="ignore"):
        whole = np.abs(product - nearest) <= np.abs(product) * 2**-51
    exact: Array = np.where(whole, nearest, product)
    return exact


def _flags(mask: pa.Array) -> Array:
    return to_numpy(mask, 0).astype(bool)
