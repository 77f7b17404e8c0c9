"""Columns of numbers, read by the decimal mark that the file shows."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal

import pyarrow as pa

_MISSING = r"(?i)^(|-|none|null|n/?a|#n/a|(\(!\) *)?-?nan|\(!\) *n/a)$"
_SPACERS = "[ '\u2019\u00a0\u202f]"
_EXPONENT = r"([eE][-+]?\d{1,3})?"
_GROUPED = r"[1-9]\d{0,2}(G\d{2,3})*G\d{3}"  # Pairs occur in Indian locales.
_NUMBER = rf"^[-+]?((\d+|{_GROUPED})(D\d*)?|D\d+){_EXPONENT}$"
_PATTERNS = {
    ".": _NUMBER.replace("G", f"(,|{_SPACERS})").replace("D", r"\."),
    ",": _NUMBER.replace("G", rf"(\.|{_SPACERS})").replace("D", ","),
}
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_SPREADSHEET_ROUNDED = r"^[-+]?\d(\.\d{0,5})?[eE]\+?0*(9|[1-9]\d)$"
_FRACTION = r"\.\d{0,2}[1-9]\d*$"
_OTHER = {".": ",", ",": "."}
_TRIED_FIRST = 256
"""A cast that fails writes a message for every value, which takes longer than reading them."""


class BadNumberError(ValueError):
    """The value in `row` cannot be read. `cause` continues a sentence that starts with it."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(row, cause)
        self.row = row
        self.cause = cause


class Numbers:
    """Parses the text columns of one file, and remembers its decimal mark once that shows.

    `assumed` is the mark to take where nothing shows one; without it such a value is an error.
    """

    def __init__(self, decimal: str | None = None, assumed: str | None = None) -> None:
        self.decimal = decimal
        self._assumed = assumed
        self.more_evidence: Callable[[], Iterable[pa.Array]] = tuple
        """Gives other columns to look at when one column leaves the mark open."""

    def floats(self, texts: pa.Array, *, lenient: bool = False) -> pa.Array:
        """float64 values. With `lenient`, what is not a number is null rather than an error."""
        return _each_once(
            texts, lambda distinct: self._plain(distinct, lenient=lenient).cast(pa.float64())
        )

    def integers(self, texts: pa.Array, scale: int = 1, *, whole: bool = False) -> pa.Array:
        """The int64 nearest to each value times `scale`, by decimal arithmetic.

        `whole` says that the column holds counts, so that 1,234 and 1.234 can only be 1234.
        """
        import pyarrow.compute as pc

        with suppress(pa.ArrowInvalid):
            texts.drop_null()[:_TRIED_FIRST].cast(pa.int64())  # Only to fail early.
            return pc.multiply_checked(texts.cast(pa.int64()), scale)
        return _each_once(texts, lambda distinct: self._scaled(distinct, scale, whole))

    def _scaled(self, texts: pa.Array, scale: int, whole: bool) -> pa.Array:
        import pyarrow.compute as pc

        plain = self._unrounded(texts, whole)
        if whole:
            _refuse(pc.match_substring_regex(plain, _FRACTION), "is not a whole number")
        size = pc.abs(plain.cast(pa.float64()))
        _refuse(pc.greater_equal(size, 2.0**63 / scale), "is out of range")
        plain = pc.if_else(pc.less(size, 1e-15), "0", plain)
        exact = plain.cast(pa.decimal256(50, 24), safe=False)
        scaled = pc.multiply(exact, pa.scalar(Decimal(scale), pa.decimal256(19, 0)))
        return pc.round(scaled, round_mode="half_up").cast(pa.int64())

    def decimals(self, texts: pa.Array, *, whole: bool = False) -> list[Decimal | None]:
        """Values that cannot be negative, with the digits that were printed."""
        import pyarrow.compute as pc

        plain = self._unrounded(texts, whole)
        _refuse(pc.starts_with(plain, "-"), "is negative")
        _refuse(pc.greater_equal(plain.cast(pa.float64()), 2.0**63), "is out of range")
        return [None if text is None else Decimal(text) for text in plain.to_pylist()]

    def _unrounded(self, texts: pa.Array, whole: bool) -> pa.Array:
        import pyarrow.compute as pc

        plain = self._plain(texts, whole=whole)
        _refuse(
            pc.match_substring_regex(plain, _SPREADSHEET_ROUNDED),
            "has lost its last digits, as in a spreadsheet. Use the file that the profiler wrote",
        )
        return plain

    def _plain(self, texts: pa.Array, *, whole: bool = False, lenient: bool = False) -> pa.Array:
        """The values without grouping and with a decimal point; null where there is none."""
        import pyarrow.compute as pc

        nothing = pa.scalar(None, pa.string())
        texts = pc.replace_substring(pc.utf8_trim_whitespace(texts), "\u2212", "-")
        texts = pc.if_else(pc.match_substring_regex(texts, _MISSING), nothing, texts)
        mark = self._mark(texts, whole)
        wrong = pc.invert(pc.match_substring_regex(texts, _PATTERNS[mark]))
        if pc.any(wrong).as_py():
            _refuse(
                pc.and_(wrong, pc.match_substring_regex(texts, _PATTERNS[_OTHER[mark]])),
                f"does not fit the decimal mark '{mark}' that the file is read with "
                "(--decimal sets it)",
            )
            if not lenient:
                _refuse(wrong, "is not a number")
            texts = pc.if_else(wrong, nothing, texts)
        texts = pc.replace_substring_regex(texts, rf"^\+|[{_OTHER[mark]}]|{_SPACERS}", "")
        return pc.replace_substring(texts, ",", ".") if mark == "," else texts

    def _mark(self, texts: pa.Array, whole: bool) -> str:
        import pyarrow.compute as pc

        self.decimal = self.decimal or first_mark_shown(texts)
        if self.decimal:
            return self.decimal
        open_values = pc.match_substring_regex(texts, _EITHER_WAY)
        row = pc.index(open_values, True).as_py()
        if row < 0:
            return "."
        shown = {first_mark_shown(column) for column in self.more_evidence()} - {None}
        if len(shown) == 1 and (mark := shown.pop()):
            self.decimal = mark
            return mark
        if whole:
            return "." if "," in texts[row].as_py() else ","
        if self._assumed:
            return self._assumed
        raise BadNumberError(
            row,
            "may hold a decimal mark or a thousands separator, and the file does not show which. "
            "Name the decimal mark with --decimal . or --decimal ,",
        )


def first_mark_shown(texts: pa.Array) -> str | None:
    """The mark of the first value that is a number under one convention only."""
    import pyarrow.compute as pc

    point, comma = (pc.match_substring_regex(texts, _PATTERNS[mark]) for mark in ".,")
    row = pc.index(pc.xor(point, comma), True).as_py()
    if row < 0:
        return None
    return "." if point[row].as_py() else ","


def _each_once(texts: pa.Array, parse: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """`parse` is given the distinct texts. Its error comes to name the first row with that text."""
    import pyarrow.compute as pc

    encoded = texts.dictionary_encode()
    try:
        return parse(encoded.dictionary).take(encoded.indices)
    except BadNumberError as bad:
        raise BadNumberError(pc.index(encoded.indices, bad.row).as_py(), bad.cause) from None


def _refuse(wrong: pa.Array, cause: str) -> None:
    import pyarrow.compute as pc

    row = pc.index(wrong, True).as_py()
    if row >= 0:
        raise BadNumberError(row, cause)
