"""Real traces against answers from an independent implementation."""

import json

import pytest

import gputrace

TIMELINES = {"nsys-sqlite": ".sqlite", "kineto": ".json.gz"}


def assert_rows_match(actual, expected, where):
    assert len(actual) == len(expected), where
    if expected and "name" in expected[0]:
        actual, expected = (sorted(rows, key=lambda r: r["name"]) for rows in (actual, expected))
    for ours, theirs in zip(actual, expected, strict=True):
        for column, value in theirs.items():
            wanted = pytest.approx(value, rel=1e-6, abs=1e-3) if isinstance(value, float) else value
            assert ours[column] == wanted, (where, column, theirs)


@pytest.mark.parametrize("folder", TIMELINES)
def test_every_timeline_gives_the_expected_answers(corpus, folder):
    answers = sorted((corpus / "expected" / folder).rglob("*.json"))
    assert answers
    for answer in answers:
        relative = str(answer.relative_to(corpus / "expected"))
        expected = json.loads(answer.read_text())
        with gputrace.open(corpus / (relative.removesuffix(".json") + TIMELINES[folder])) as trace:
            reports = trace.aggregate(expected, attribute="thread").reports
        for name, rows in expected.items():
            assert_rows_match(reports[name].to_pylist(), rows, (relative, name))
