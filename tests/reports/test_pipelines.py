"""Stages that wait for each other in sends and receives."""

import pytest

import gputrace
from support.pipelines import Pipeline

with_and_without_kinds = pytest.mark.parametrize("has_kinds", [True, False])


def aggregate(path, report, **options):
    with gputrace.open(path) as trace:
        result = trace.aggregate([report], **options)
    return result.reports[report].to_pylist(), {note.code for note in result.notes}


def communication_finding(folder):
    findings, _ = aggregate(folder, "findings")
    (text,) = [row["text"] for row in findings if row["rule"] == "exposed_communication"]
    return text


@with_and_without_kinds
@pytest.mark.parametrize(
    ("scale", "change"),
    [
        ("communication=0", {"transfer": 0}),
        ("communication=5", {"transfer": 5}),
        ("kernel:gemm=0.5", {"compute": 0.5}),
    ],
)
def test_what_if_predicts_a_rerun(tmp_path, has_kinds, scale, change):
    rows, notes = aggregate(Pipeline(has_kinds=has_kinds).write(tmp_path), "what_if", scale=scale)
    assert rows[0]["predicted_ns"] == pytest.approx(Pipeline(**change).run_ns, rel=0.01)
    assert "unsplit_communication" not in notes


@with_and_without_kinds
def test_the_path_tells_waiting_for_a_stage_from_transfer(tmp_path, has_kinds):
    rows, notes = aggregate(Pipeline(has_kinds=has_kinds).write(tmp_path), "critical_path")
    first_stage = {row["kind"]: row for row in rows if row["source"].endswith("rank0.json")}
    assert first_stage["peer_wait"]["name"] == "rank 1"
    assert first_stage["peer_wait"]["pct_of_run"] > 35
    assert first_stage["communication"]["pct_of_run"] < 5
    assert "unsplit_communication" not in notes


def test_sends_and_receives_have_no_waits_among_the_collectives(tmp_path):
    rows, notes = aggregate(Pipeline().write(tmp_path), "collectives")
    assert {row["name"]: row["wait_ns"] for row in rows} == {"send": None, "recv": None}
    assert "unmatched_collectives" not in notes


@pytest.mark.parametrize("report", ["critical_path", "what_if"])
def test_one_stage_alone_cannot_tell_them_apart_and_says_so(tmp_path, report):
    _, notes = aggregate(Pipeline().write(tmp_path) / "rank1.json", report)
    assert "unsplit_communication" in notes


def test_free_communication_says_when_it_removes_waits_too(tmp_path):
    folder = Pipeline().write(tmp_path)
    for path, ending in ((folder, "communication"), (folder / "rank1.json", "waits for ranks")):
        rows, _ = aggregate(path, "what_if")
        descriptions = {row["change"]: row["description"] for row in rows}
        assert descriptions["communication=0"].endswith(ending)


@with_and_without_kinds
def test_an_even_pipeline_is_told_to_use_more_micro_batches(tmp_path, has_kinds):
    text = communication_finding(Pipeline(has_kinds=has_kinds).write(tmp_path))
    assert "micro-batches" in text
    assert "Take work off" not in text


@with_and_without_kinds
def test_a_slow_stage_is_named(tmp_path, has_kinds):
    text = communication_finding(Pipeline(slow_stage=2, has_kinds=has_kinds).write(tmp_path))
    assert "rank 2" in text
    assert "neither a slow rank" not in text
