"""Reports as views, what a query pays for, and what its errors say."""

import pytest

import gputrace
from gputrace.execution import sql_views
from gputrace.execution.session import Session
from gputrace.reports.catalogue import REPORTS
from gputrace.runtime import spill
from gputrace.timeline.op_columns import FOUND_INTEGERS, FOUND_TEXTS
from support.cli import reports, run
from support.traces import draw

FOUND = {*FOUND_TEXTS, *FOUND_INTEGERS}
PICTURE = """
    region load@2  .rrrr.....
    calls  1       .a.b......
    stream 7       ..aaa.bb..
"""


@pytest.fixture
def trace():
    with draw(PICTURE) as trace:
        yield trace


@pytest.fixture
def paid(monkeypatch):
    """The found columns and the reports that were worked out."""
    paid = set()
    find_op_rows, merged = sql_views.find_op_rows, Session.merged

    def finding(selection, wanted):
        paid.update(FOUND.intersection(wanted.names))
        return find_op_rows(selection, wanted)

    def merging(session, asked, options):
        paid.update(report.name for report in asked)
        return merged(session, asked, options)

    monkeypatch.setattr(sql_views, "find_op_rows", finding)
    monkeypatch.setattr(Session, "merged", merging)
    return paid


def column(trace, query):
    return trace.sql(query)[0].to_pylist()


def test_every_report_is_a_view_with_all_its_rows(generated, corpus, monkeypatch):
    monkeypatch.setattr(spill, "HELD_BYTES", 0)
    with gputrace.open([generated, corpus / "ncu" / "roofline-smsp-gemm.csv"]) as trace:
        for name in REPORTS:
            view, report = trace.sql(f"from report_{name}"), trace.report(name)
            assert view.column_names == report.column_names, name
            assert view.to_pylist() == report.to_pylist(), name


def test_a_report_has_its_own_name_where_that_is_free(trace):
    assert column(trace, "select total_ns from Kernels") == [3, 2]
    for name in ("regions", "operators"):
        assert "raw_name" in trace.sql(f"from {name}").column_names
    assert "record" in trace.sql("from metrics").column_names


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("select count(*) as kernels, max(name) as stack from ops", set()),
        ("with every as (from ops) select a.name from every a, every b", set()),
        ("describe ops", set()),
        ("show tables", set()),
        ("pivot ops on kind using count(*) group by name", set()),
        ("select name from ops where category = 'gemm'", {"category"}),
        ("pivot ops on launch_name using count(*) group by region", {"launch_name", "region"}),
        ("select * exclude (stack) from ops", FOUND - {"stack"}),
        ("explain analyze from ops", FOUND),
        ("select count(*) from kernels, report_api", {"kernels", "api"}),
        ("pivot kernels on name using sum(count)", {"kernels"}),
        ("select count(*) from query_table('ker' || 'nels'), ops", {"kernels"}),
        (
            "create temp view v as from ops; select phase from v; select frame from v",
            {"phase", "frame"},
        ),
    ],
)
def test_a_query_pays_for_what_it_reads(query, expected, trace, paid):
    trace.sql(query)
    assert paid == expected


def test_a_statement_with_no_plan_gets_the_same_values(trace):
    pivot = "pivot ops on launch_name using sum(launch_start_ns) group by name order by name"
    assert trace.sql(pivot).to_pydict() == {"name": ["a", "b"], "cudaLaunchKernel": [1, 3]}


@pytest.mark.parametrize(
    "query",
    [
        "with kernels as (select 7) from kernels",
        "with report_kernels as (select 7) from report_kernels",
        "select distinct steps.stream from ops as steps",
        "create temp table steps as select 7; from steps",
        "create table steps as select 7; from steps",
    ],
)
def test_a_users_own_names_come_first(query, trace, paid):
    assert column(trace, query) == [7]
    assert not paid


def test_a_users_view_lasts_from_one_query_to_the_next(trace):
    trace.sql("create view mine as select launch_start_ns from ops join kernels using (name)")
    assert column(trace, "select distinct mine.* from mine, calls order by all") == [1, 3]


def test_options_change_the_context_but_pick_no_rows(trace):
    assert column(trace, "select distinct region from ops") == [None]
    shared = trace.sql("select distinct region from ops", attribute="process")
    assert shared[0].to_pylist() == ["load"]
    with pytest.raises(gputrace.TraceError, match="device does not apply to SQL"):
        trace.sql("from ops", device=0)


@pytest.mark.parametrize(
    ("name", "nearest"), [("kernel", "kernels"), ("OP", "ops"), ("report_step", "report_steps")]
)
def test_an_unknown_view_lists_the_known_ones(name, nearest, trace):
    with pytest.raises(gputrace.TraceError, match=f"'{name}'.*nearest first: {nearest},") as error:
        trace.sql(f"from {name}")
    listed = str(error.value).partition("first: ")[2].removesuffix(".").split(", ")
    assert {*REPORTS, "calls", "report_regions"} <= set(listed)
    assert not [name for name in listed if name.startswith("stored_")]


@pytest.mark.parametrize(
    "query",
    [
        "select source, categry from ops",
        "select o.categry from ops o",
        "from ops join calls using (categry)",
        "select * exclude (categry) from ops",
        "select count(*) from ops group by categry",
    ],
)
def test_an_unknown_column_lists_those_of_the_views(query, trace):
    with pytest.raises(
        gputrace.TraceError, match=r"of ops, nearest first: category, .*block_z"
    ) as error:
        trace.sql(query)
    assert "columns of source" not in str(error.value)


def test_the_command_takes_options_and_shows_the_notes_of_reports(generated, tmp_path):
    query = "select distinct step from ops where step < 2 order by all"
    assert reports("sql", generated, query, "--step", "cudaLaunchKernel")["sql"]
    failed = run("sql", generated, "from steps", "--step", "nothing", status=2)
    assert "no region or call is named 'nothing'" in failed.stderr
    path = tmp_path / "no-steps.json"
    path.write_text('[{"ph": "X", "cat": "kernel", "name": "k", "ts": 1, "dur": 2, "pid": 0}]')
    assert "Name the step with --step" in run("sql", path, "from steps").stderr
