"""The last step of a run: `match` and `top` pick a report's rows."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from gputrace.model.description import Description
from gputrace.model.options import ReportOptions
from gputrace.model.results import Section
from gputrace.model.rows import is_tree, matching_rows, top_rows

KEPT_BYTES = 32 << 20
"""Under `top`, rows beyond the top ones and this many bytes are only counted."""


def section_of(
    description: Description, batches: Iterable[pa.Table], options: ReportOptions
) -> Section:
    """There is at least one batch."""
    top = None if description.is_whole else options.top
    leading_batches = []
    leading_rows = leading_bytes = dropped_rows = 0
    dropped_share = 0.0
    for rows in _matching(description, iter(batches), options.match):
        if top is None or leading_rows < top or leading_bytes < KEPT_BYTES:
            leading_batches.append(rows)
            leading_rows += len(rows)
            leading_bytes += rows.nbytes
            continue
        dropped_rows += len(rows)
        if share := description.additive_share:
            dropped_share += sum(rows[share.name].drop_null().to_pylist())
    before_top = pa.concat_tables(leading_batches).unify_dictionaries()  # Or none could be grouped.
    picked = top_rows(before_top, top) if top else before_top
    is_filtered = bool(options.match and description.matched)
    return Section(
        description,
        picked,
        before_top,
        top=top,
        dropped_rows=dropped_rows,
        dropped_share=dropped_share,
        is_filtered=is_filtered,
    )


def _matching(
    description: Description, batches: Iterator[pa.Table], pattern: str | None
) -> Iterator[pa.Table]:
    for rows in batches:
        if is_tree(rows):  # Its rows are picked with their ancestors, so it must be whole.
            rows = pa.concat_tables([rows, *batches])
        if pattern is not None and description.matched:
            rows = matching_rows(rows, description.matched, pattern)
        yield rows
