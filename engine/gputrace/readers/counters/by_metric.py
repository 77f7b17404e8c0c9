"""Nsight Compute's CSV with one row per metric: the details page and the per-kernel summary."""

import pyarrow as pa

from gputrace.readers.base import Sink
from gputrace.readers.counters.cells import Cells
from gputrace.readers.counters.labels import KERNEL_COLUMN, TABLE_MARK
from gputrace.readers.counters.records import Records
from gputrace.readers.counters.rule_messages import messages_in_rows
from gputrace.readers.counters.storing import cell_reader
from gputrace.readers.plumbing.delimited import Batch, Header, find_header, read_batches
from gputrace.readers.plumbing.files import InputFile
from gputrace.readers.plumbing.lines import mentions


def _details_header(file: InputFile) -> Header | None:
    if not mentions(file, "metric name", "metric_name"):
        return None
    return find_header(file, ["Metric Value", "Metric Name", KERNEL_COLUMN])


def _summary_header(file: InputFile) -> Header | None:
    if not mentions(file, "invocations"):
        return None
    return find_header(file, ["Invocations", "Average", "Metric Name", KERNEL_COLUMN])


def _collect(file: InputFile, sink: Sink, cells: Cells) -> None:
    header = _details_header(file) or _summary_header(file)
    assert header is not None
    value = "Metric Value" if header.has("Metric Value") else "Average"
    if not header.has("Metric Unit") or not (header.has("ID") or header.has("Invocations")):
        raise file.error(
            f"line {header.line}: the header needs 'Metric Unit', and 'ID' or 'Invocations'. "
            "Use the file as ncu --csv wrote it."
        )
    records = Records(cells)
    for rows in read_batches(file, header, sink):
        batch = _without_rules(rows)
        if len(batch):
            labels = _labels(batch)
            _note_blanks(batch, batch.text(value), sink)
            cells.extend(
                record=records.of(batch),
                label=labels,
                unit=batch.text("Metric Unit"),
                value=batch.text(value),
                line=batch.lines,
                min=batch.text("Minimum"),
                max=batch.text("Maximum"),
            )
        rules = rows.filter(rows.text("Rule Name").is_valid())
        if len(rules):
            cells.messages += messages_in_rows(rules, records.of(rules).tolist())


def _without_rules(batch: Batch) -> Batch:
    import pyarrow.compute as pc

    is_metric = pc.or_(batch.text("Rule Name").is_null(), batch.text("Metric Name").is_valid())
    return batch.filter(is_metric) if is_metric.false_count else batch


def _labels(batch: Batch) -> pa.Array:
    import pyarrow.compute as pc

    names = batch.text("Metric Name", required=True)
    if not batch.header.has("Body Item Label"):
        return names
    return pc.binary_join_element_wise(
        batch.text("Body Item Label").fill_null(""), names, TABLE_MARK
    )


def _note_blanks(batch: Batch, values: pa.Array, sink: Sink) -> None:
    """A missing figure is printed as n/a, so a blank one suggests a damaged row."""
    import pyarrow.compute as pc

    may_be_blank = pc.match_substring_regex(batch.text("Metric Name"), "^(launch|device)__")
    blank = pc.and_not(values.is_null(), may_be_blank)
    if blank.true_count:
        line = batch.lines.filter(blank)[0].as_py()
        detail = f"Line {line} of {batch.file.label} has no value."
        sink.note("blank_values", blank.true_count, detail)


DETAILS = cell_reader("ncu-details", lambda file: _details_header(file) is not None, _collect)
SUMMARY = cell_reader("ncu-summary", lambda file: _summary_header(file) is not None, _collect)
