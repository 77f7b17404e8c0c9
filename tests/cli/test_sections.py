"""Which sections and rows people are shown."""

import json

import pyarrow as pa
import pytest

from gputrace.render import layout, render
from support.cli import run
from support.traces import open_events

FOR_PEOPLE = ("table", "markdown", "html")


def kernel(start, end, **more):
    return {"start_ns": start, "end_ns": end, "name": "k", **more}


def titles(result, format):
    """In lower case."""
    text = render(result, format).lower()
    pattern = {"table": "\n{}\n", "markdown": "## {}\n", "html": "<h2>{}</h2>"}[format]
    names = ("findings", "kernels", "memory", "regions")
    return [name for name in names if pattern.format(name) in text]


@pytest.fixture(scope="module")
def one_kernel():
    with open_events({"ops": [kernel(1, 9)]}) as trace:
        yield trace


@pytest.fixture(scope="module")
def by_default(one_kernel):
    return one_kernel.aggregate()


@pytest.mark.parametrize("format", FOR_PEOPLE)
def test_empty_default_sections_are_left_out(by_default, format):
    assert titles(by_default, format) == ["findings", "kernels"]


def test_a_page_leaves_them_out_too(tmp_path):
    path = tmp_path / "trace.json"
    path.write_text(json.dumps([{"ph": "X", "cat": "kernel", "name": "k", "ts": 1, "dur": 5}]))
    assert "<h2>Memory</h2>" not in run("aggregate", path, "-f", "html").stdout
    assert "<h2>Memory</h2>" in run("aggregate", path, "-f", "html", "-r", "memory").stdout


def test_a_search_that_finds_nothing_says_so(one_kernel):
    result = one_kernel.aggregate(match="absent")
    for format in FOR_PEOPLE:
        assert "kernels" in titles(result, format), format


def test_programs_get_empty_default_reports(by_default):
    assert json.loads(render(by_default, "json"))["reports"]["memory"] == []
    assert "# memory\nname," in render(by_default, "csv")


@pytest.mark.parametrize("format", FOR_PEOPLE)
def test_a_report_that_was_asked_for_says_that_it_is_empty(one_kernel, format):
    result = one_kernel.aggregate(["kernels", "memory"])
    assert titles(result, format) == ["kernels", "memory"]
    assert "None." in render(result, format)


@pytest.mark.parametrize("format", FOR_PEOPLE)
def test_every_format_gives_the_same_reason_for_no_findings(format):
    with open_events({"regions": [kernel(1, 9)]}) as trace:
        result = trace.aggregate(["findings"])
    assert "Nothing stands out" not in render(result, format)
    assert "holds no GPU work" in render(result, format)


def test_no_row_limit_cuts_a_histogram():
    ends = [10**power for power in range(3, 9)]
    ops = [kernel(end - 1, end, device=device) for end in ends for device in range(8)]
    with open_events({"ops": ops}) as trace:
        whole = trace.report("gap_histogram", by=["device"])
        result = trace.aggregate(["gap_histogram", "gaps"], by=["device"], top=2)
        alone = trace.aggregate(["gap_histogram"], by=["device"])
    assert len(whole) == 40
    assert result.reports["gap_histogram"] == whole
    assert len(result.reports["gaps"]) == 2
    assert render(result, "table").count("rows not shown") == 1
    assert "not shown" not in str(alone) + alone._repr_markdown_()


@pytest.mark.parametrize(("last_device", "is_shown"), [(0, True), (1, False)])
def test_the_process_is_shown_if_only_the_last_row_needs_it(last_device, is_shown, monkeypatch):
    monkeypatch.setattr(layout, "_COMPARED_ROWS", 2)
    rows = pa.table({"process": [7, 7, 7, 7, 8], "device": [0, 0, 0, 0, last_device]})
    assert layout._tells_apart("process", rows) == is_shown
