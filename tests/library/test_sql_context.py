"""The columns that `ops` and `operators` gain in SQL."""

import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

import gputrace
from gputrace.execution import op_rows
from gputrace.runtime import spill
from gputrace.timeline.op_columns import CONTEXT_TEXTS
from support.chrome import open_json, span
from support.seeds import seeds
from support.traces import cut_finely, draw, open_events, random_events, rows

FIXTURES = Path(__file__).parents[1] / "fixtures"
KEYS = [name for name in CONTEXT_TEXTS if name != "stack"]
RELEASED = (
    "start_ns, end_ns, name, duration_ns, kind, source, process, device, stream, correlation, "
    "base_name, mangled_name, direction, bytes, pageable, "
    "grid_x, grid_y, grid_z, block_x, block_y, block_z"
)


def tuples(trace, query, **options):
    return [tuple(row.values()) for row in trace.sql(query, **options).to_pylist()]


def assert_groups_like_kernels(trace, **options):
    for key in KEYS:
        query = f"""
            select coalesce({key}, '(no {key})'), name, count(*), sum(duration_ns)::bigint
            from ops where kind = 'kernel' group by all
        """
        reported = rows(trace, "kernels", key, "name", "count", "total_ns", by=key, **options)
        assert sorted(tuples(trace, query, **options)) == sorted(reported), key


def cut_at_random(monkeypatch, seed):
    rng = random.Random(seed)
    if seed % 3:
        cut_finely(monkeypatch, rng.choice((1, 3, 20)), rng.choice((1, 8, 40)))


@pytest.mark.parametrize("seed", [0, 4, 8])  # Each attribution, whole and in slices.
def test_grouping_the_view_equals_by(seed, monkeypatch):
    cut_at_random(monkeypatch, seed)
    with open_events(random_events(seed)) as trace:
        attribute = ("auto", "thread", "process")[seed // 3]
        assert_groups_like_kernels(trace, attribute=attribute, category="mine=^a$")


@pytest.mark.parametrize("name", ["h100-bert", "mi300-resnet-autograd"])
def test_grouping_the_view_equals_by_on_real_traces(name, corpus, tmp_path, monkeypatch):
    cut_finely(monkeypatch, 4096, 8000)
    with gputrace.open(corpus / "kineto" / f"{name}.json.gz", store=tmp_path) as trace:
        assert_groups_like_kernels(trace)
        assert tuples(trace, "select count(operator) > 0 from ops") == [(True,)]


@pytest.mark.parametrize("seed", range(4))
def test_released_columns_are_the_same_beside_swept_ones(seed, monkeypatch):
    cut_at_random(monkeypatch, seed)
    monkeypatch.setattr(spill, "HELD_BYTES", seed % 2 * 10**6)
    with open_events(random_events(seed)) as trace:
        every = trace.sql("from ops")
        assert ", ".join(every.column_names[:21]) == RELEASED
        swept = Counter(tuple(row.values())[:21] for row in every.to_pylist())
        assert swept == Counter(tuples(trace, f"select {RELEASED} from ops"))


@pytest.mark.parametrize("seed", range(6))
def test_launch_and_step_are_those_found_by_looking_at_every_event(seed, monkeypatch):
    cut_at_random(monkeypatch, seed)
    events = random_events(seed)
    ids = random.Random(seed).sample(range(80), len(events["calls"]))
    events["calls"] = [c | {"correlation": n} for c, n in zip(events["calls"], ids, strict=True)]
    events["regions"] = [
        {"name": "turn", "start_ns": 1 + 50 * n, "end_ns": 40 + 50 * n, "process": p, "thread": 1}
        for n in range(4)
        for p in (7, 8)
    ]
    calls = {(c["process"], c["correlation"]): c for c in events["calls"] if c["correlation"]}
    expected = []
    for op in events["ops"]:
        call = calls.get((op["process"], op["correlation"]), {})
        launch = [call.get(name) for name in ("name", "start_ns", "end_ns", "thread")]
        step = None
        if call.get("thread") == 1 and (call["start_ns"] - 1) % 50 < 39:
            step = (call["start_ns"] - 1) // 50
        expected.append((op["start_ns"], op["correlation"], *launch, step))
    query = """
        select start_ns, correlation, columns('^launch_'), step
        from ops
    """
    with open_events(events) as trace:
        assert Counter(tuples(trace, query, step="turn", attribute="thread")) == Counter(expected)


def test_steps_own_as_many_ops_as_their_report_says(generated, tmp_path, monkeypatch):
    cut_finely(monkeypatch, 128, 300)
    with gputrace.open(generated, store=tmp_path) as trace:
        counted = "select process, step, count(*) from ops where step is not null group by all"
        reported = rows(trace, "steps", "process", "index", "ops")
        assert len(reported) > 2
        assert sorted(tuples(trace, counted)) == reported


def test_a_step_that_is_not_there_is_told():
    with draw("calls 1 .a..\nstream 7 ..a.") as trace:
        assert [note.code for note in trace.query("select step from ops").notes] == ["no_steps"]
        assert trace.query("from ops").notes == []
        with pytest.raises(gputrace.TraceError, match="no region or call is named 'turn'"):
            trace.sql("select step from ops", step="turn")


def test_context_that_is_named_but_not_recorded_is_told():
    with draw("calls 1 .a..\nstream 7 ..a.") as trace:
        (note,) = trace.query("select module, stack from ops").notes
        assert "with_stack=True" in note.message
        (note,) = trace.query("select dims from operators").notes
        assert "record_shapes=True" in note.message


def test_operators_frames_and_memory_events_show_what_was_recorded(tmp_path):
    inputs = {"Input Dims": [[2, 3], []], "Input type": ["float", "Scalar"]}
    inputs["Concrete Inputs"] = ["", "5"]
    allocation = {"Device Type": 1, "Device Id": 0, "Addr": 64, "Bytes": 512}
    allocation |= {"Total Allocated": 1024, "Total Reserved": 4096}
    events = [
        span("python_function", "train.py(3): main", 1, 1, 30),
        span("python_function", "nn.Module: Net_0", 1, 2, 20),
        span("cpu_op", "aten::mul", 1, 3, 9, **inputs),
        span("cpu_op", "aten::relu", 1, 14, **{"Input Dims": [[7]]}),
        span("cpu_op", "aten::item", 1, 18),
        span("cuda_runtime", "cudaLaunchKernel", 1, 4, correlation=1),
        span("kernel", "mul", 0, 8, correlation=1, device=0, stream=7),
        span("cpu_instant_event", "[memory]", 1, 5, **allocation) | {"ph": "i"},
    ]
    with open_json(tmp_path, events) as trace:
        operators = (
            "select name, shape, dims::json[], types::json[], arguments::json[] from operators"
        )
        assert tuples(trace, f"{operators} order by start_ns") == [
            ("aten::mul", "float[2, 3]", ["[2,3]", "[]"], ['"float"', '"Scalar"'], ['""', '"5"']),
            ("aten::relu", "[7]", ["[7]"], None, None),
            ("aten::item", None, None, None, None),
        ]
        assert tuples(trace, "select operator, shape, module, frame, stack from ops") == [
            (
                "aten::mul",
                "float[2, 3]",
                "Net_0",
                "train.py(3): main",
                "train.py(3): main > nn.Module: Net_0",
            )
        ]
        assert tuples(trace, "select name, duration_ns from frames order by start_ns") == [
            ("train.py(3): main", 30_000),
            ("nn.Module: Net_0", 20_000),
        ]
        memory = "select start_ns, * exclude (start_ns, source) from memory_events"
        assert tuples(trace, memory) == [(5000, 1, 1, 0, False, 512, 64, 1024, 4096)]


def test_each_source_has_its_own_texts(generated, tmp_path):
    stores = ("version-1.gputrace", "version-2.gputrace")
    paths = [generated, *(shutil.copytree(FIXTURES / name, tmp_path / name) for name in stores)]
    query = f"select {RELEASED}, operator, region, step, launch_name from ops"
    alone = Counter()
    for path in paths:
        with gputrace.open(path, store=tmp_path) as trace:
            assert_groups_like_kernels(trace)
            alone += Counter(row[:5] + row[6:] for row in tuples(trace, query))
    with gputrace.open(paths, store=tmp_path) as trace:
        assert Counter(row[:5] + row[6:] for row in tuples(trace, query)) == alone


def test_a_source_with_no_ops_has_no_rows(corpus):
    with gputrace.open(corpus / "ncu" / "roofline-smsp-gemm.csv") as trace:
        assert tuples(trace, "from ops") == tuples(trace, "from operators") == []


@pytest.mark.parametrize("seed", seeds(4))
def test_a_first_look_gives_as_many_whole_rows_as_it_asks_for(seed, monkeypatch):
    cut_at_random(monkeypatch, seed)
    trace, other = (open_events(random_events(2 * seed + number)) for number in range(2))
    in_first = len(trace.sql("select name from ops"))
    trace._session.stores += other._session.stores
    every = Counter(tuples(trace, "from ops"))
    for limit in (0, 1, in_first, in_first + 1, 1000):
        first = Counter(tuples(trace, f"from ops limit {limit}"))
        assert first.total() == min(limit, every.total())
        assert first <= every


@pytest.mark.parametrize(
    ("query", "sweeps_all"),
    [
        ("from ops limit 1", False),
        ("SELECT *\nFROM ops\nLIMIT 1;", False),
        ("from ops limit 1 offset 1", True),
        ("from ops limit 90%", True),
        ("from ops order by duration_ns limit 1", True),
        ("select distinct * from ops limit 1", True),
        ("select max(region) from ops limit 1", True),
    ],
)
def test_only_a_first_look_leaves_slices_out(query, sweeps_all, monkeypatch):
    cut_finely(monkeypatch, 2, 2)
    swept = set()
    op_columns = op_rows.op_columns

    def watched(piece, **wanted):
        swept.update(piece.ops["start"][piece.counted].tolist())
        return op_columns(piece, **wanted)

    monkeypatch.setattr(op_rows, "op_columns", watched)
    draw("stream 7 .aa.bb.cc.dd.ee.ff.gg.hh").sql(query)
    assert swept
    assert (len(swept) == 8) == sweeps_all


def test_a_first_look_takes_a_step_that_only_a_later_source_has():
    trace = draw("stream 7 .aa.bb")
    trace._session.stores += draw("region turn@1 .rrrr.\nstream 7 .aa.bb")._session.stores
    assert len(trace.sql("from ops limit 1", step="turn")) == 1
