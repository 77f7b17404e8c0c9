"""Stores of version 2, which between them hold every table, keep every value.

They were converted from small inputs of `bench/inputs`. Never write them or their answers again.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import gputrace
from gputrace.reports.catalogue import REPORTS

FOLDER = Path(__file__).parents[1] / "fixtures/version-2-tables"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
"""For each store and view: its stored columns, and the count and digest of its rows."""


def count_and_digest(trace, view, columns):
    names = ", ".join(f'"{name}"' for name in columns.split())
    rows = trace.sql(f"SELECT {names} FROM {view}").to_pylist()
    lines = sorted(json.dumps(row) for row in rows)
    return len(lines), hashlib.sha256("\n".join(lines).encode()).hexdigest()


def open_copy(name, folder):
    return gputrace.open(shutil.copytree(FOLDER / f"{name}.gputrace", folder / "old"))


def test_they_hold_every_table():
    manifests = [json.loads(path.read_text()) for path in FOLDER.glob("*/manifest.json")]
    with_rows = {part["table"] for manifest in manifests for part in manifest["parts"]}
    assert len(manifests) == len(ANSWERS)
    assert with_rows == set(manifests[0]["captured"])


@pytest.mark.parametrize("name", ANSWERS)
def test_every_view_has_its_rows(tmp_path, name):
    with open_copy(name, tmp_path) as trace:
        for view, expected in ANSWERS[name].items():
            found = count_and_digest(trace, view, expected["columns"])
            assert found == (expected["rows"], expected["digest"]), view


@pytest.mark.parametrize("name", ANSWERS)
def test_every_report_runs(tmp_path, name):
    with open_copy(name, tmp_path) as trace:
        reports = trace.aggregate(REPORTS).reports
    assert reports.keys() == REPORTS.keys()
    assert any(rows.num_rows for rows in reports.values())


def test_links_which_have_no_view_give_backward_ops_their_modules(tmp_path):
    with open_copy("pytorch", tmp_path) as trace:
        modules = trace.sql("SELECT module FROM ops WHERE phase = 'backward'")["module"]
    assert modules.null_count < len(modules)
