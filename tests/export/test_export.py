"""An export holds what was selected, in a form that Perfetto keeps and gputrace reads back."""

import gzip
import json
import random
import shlex
import zlib
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

import gputrace
from gputrace.export import lines, writing
from gputrace.export.events import FIRST_HOST_TRACK, Track
from gputrace.export.tracks import nesting_order
from gputrace.model import exported
from gputrace.timeline.dependencies import memory
from gputrace.timeline.rows import Rows
from gputrace_kernels.nesting import assign_lanes
from support import cli
from support.forks import allow_forks, needs_forks
from support.seeds import seeds
from support.traces import cut_finely, draw, open_events, random_events

KEPT_REPORTS = ("devices", "kernels", "regions", "memory")


def lane_of(event):
    return event["pid"], event["tid"]


class Exported:
    """The file as a viewer sees it, with times in nanoseconds."""

    def __init__(self, path):
        content = path.read_bytes()
        text = gzip.decompress(content) if path.suffix == ".gz" else content
        self.events = json.loads(text, parse_float=lambda text: int(Decimal(text) * 1000))[
            "traceEvents"
        ]
        self.titles = {e["pid"]: e["args"]["name"] for e in self.named("process_name")}
        self.tracks = {lane_of(e): e["args"]["name"] for e in self.named("thread_name")}
        self.slices = [event for event in self.events if event["ph"] == "X"]

    def named(self, name):
        return [event for event in self.events if event["name"] == name]

    def of(self, category):
        return [event for event in self.slices if event["cat"] == category]

    def drawn(self, category):
        return [(self.tracks[lane_of(e)], e["name"], e["ts"], e["dur"]) for e in self.of(category)]

    def arrows(self):
        """Checks that slices nest, and gives the two slices that each arrow binds to."""
        stacks, tails, arrows = defaultdict(list), {}, []
        for event in sorted((e for e in self.events if "ts" in e), key=lambda e: e["ts"]):
            assert event["ts"] >= 0 and lane_of(event) in self.tracks
            stack = stacks[lane_of(event)]
            if event["ph"] == "X":
                while stack and stack[-1]["ts"] + stack[-1]["dur"] <= event["ts"]:
                    stack.pop()
                if stack:
                    assert event["cat"] != "ops"
                    assert event["ts"] + event["dur"] <= stack[-1]["ts"] + stack[-1]["dur"]
                stack.append(event)
            elif event["ph"] == "s":
                assert event["id"] not in tails
                tails[event["id"]] = stack[-1]
            else:
                arrows.append((tails.pop(event["id"]), stack[-1]))
        assert not tails
        return arrows


@pytest.fixture
def export(tmp_path):
    def export(trace, **options):
        trace.export(tmp_path / "out.json", **options)
        return Exported(tmp_path / "out.json")

    return export


def figures(trace, reports=KEPT_REPORTS, **options):
    tables = trace.aggregate(reports, **options).reports
    return {
        name: [row | {"source": None} for row in table.to_pylist()]
        for name, table in tables.items()
    }


def test_a_small_timeline_has_its_tracks_and_arrows(export):
    file = export(
        draw("""
            region step  .#########......
            calls 1      .a...bb.c.......
            stream 1     ...aa.....bbb.cc
        """)
    )
    assert file.drawn("regions") == [("thread 1 (host)", "step", 0, 9)]
    assert [name for _, name, _, _ in file.drawn("ops")] == ["a", "b", "c"]
    assert [row[1:] for row in file.drawn("idle")] == [
        ("idle: launch", 4, 2),
        ("idle: queued", 6, 3),
        ("idle: queued", 12, 1),
    ]
    assert [(call["ts"], op["name"]) for call, op in file.arrows()] == [
        (0, "a"),
        (4, "b"),
        (7, "c"),
    ]
    assert [row[1] for row in file.drawn("critical_path")][-3:] == ["b", "queued", "c"]


def test_ops_that_overlap_and_ranges_that_cross_get_lanes(export):
    def spans(*times, **common):
        return [{"start_ns": s, "end_ns": e, "name": f"{s}-{e}"} | common for s, e in times]

    ops = spans((1, 9), (2, 3), (4, 12), (10, 11), device=0, stream=7)
    regions = spans((1, 9), (2, 3), (4, 12), thread=5)
    file = export(open_events({"ops": ops, "regions": regions}))
    stream = "stream 7 (GPU 0)"
    assert [row[0] for row in file.drawn("ops")] == [stream, *[f"{stream} (lane 2)"] * 2, stream]
    thread = "thread 5 (host)"
    assert [row[0] for row in file.drawn("regions")] == [thread, thread, f"{thread} (lane 2)"]


@pytest.mark.parametrize("seed", seeds(20))
def test_lanes_match_their_slow_twin(seed):
    rng, may_nest = random.Random(seed), seed % 2
    spans = [(start := rng.randrange(30), start + rng.randrange(12)) for _ in range(40)]
    spans.sort(key=lambda span: (span[0], -span[1]))
    expected = []
    for start, end in spans:
        taken = {
            lane
            for (_, other_end), lane in zip(spans, expected, strict=False)
            if other_end > start and not (may_nest and end <= other_end)
        }
        expected.append(min(set(range(len(spans))) - taken))
    starts, ends = np.array(spans).T.copy()
    lanes = np.array([*expected[:seed], *[-1] * (len(spans) - seed)], np.int32)
    count = assign_lanes(starts, ends, may_nest, *np.empty((2, len(spans)), np.int32), lanes)
    assert (lanes.tolist(), count) == (expected, max(expected) + 1)


@pytest.mark.parametrize("seed", range(4))
def test_untidy_events_nest_and_read_back_the_same(seed, export, tmp_path, monkeypatch):
    cut_finely(monkeypatch, 16, 30)
    monkeypatch.setattr(lines, "BATCH_EVENTS", 50)
    trace = open_events(random_events(seed))
    assert all(call["ts"] <= op["ts"] for call, op in export(trace).arrows())
    with gputrace.open(tmp_path / "out.json") as again:
        assert figures(again) == figures(trace)


@pytest.mark.parametrize("seed", range(8))
def test_a_selection_is_the_same_for_any_slice_size_and_its_tracks_add_up(
    seed, export, monkeypatch
):
    events = random_events(100 + seed)
    region = events["regions"][0]["name"] if events["regions"] else None
    options = [{"start": 40, "end": 150}, {"within": region}, {"owned_by": region}, {"device": 1}]
    options = options[seed % 4]

    def contents(file):
        file.arrows()
        timed = (event for event in file.events if "ts" in event)
        return Counter(str(event | {"tid": file.tracks[lane_of(event)]}) for event in timed)

    trace = open_events(events)
    whole = export(trace, **options)
    reports = figures(trace, ("devices", "critical_path"), **options)
    for cause in ("host", "launch", "queued", "unknown"):
        drawn = sum(event["dur"] for event in whole.named(f"idle: {cause}"))
        assert drawn == sum(row[f"idle_{cause}_ns"] for row in reports["devices"])
    on_path = Counter()
    for row in reports["critical_path"]:
        kind = {"call": "host"}.get(row["kind"], row["kind"])
        on_path[kind if kind in ("host", "queued", "unknown") else "op"] += row["total_ns"]
    for event in whole.of("critical_path"):
        on_path[event["name"] if event["name"] in on_path else "op"] -= event["dur"]
    assert not any(on_path.values())
    cut_finely(monkeypatch, 8, 20)
    assert contents(export(open_events(events, threads=2), **options)) == contents(whole)


def test_a_window_has_whole_ops_and_cut_host_events_and_says_so(export, tmp_path):
    trace = draw("""
        region all  ####################
        calls 1     a.b......c.....d....
        stream 1    .a...bbbb..cccc..dd.
    """)
    window = {"start": 7, "end": 13}
    file = export(trace, **window)
    assert [row[1:] for row in file.drawn("ops")] == [("b", 5, 4), ("c", 11, 4)]
    (region,) = file.of("regions")
    assert (region["ts"], region["dur"], region["args"]["whole_ns"]) == (7, 6, 20)
    assert [op["name"] for _, op in file.arrows()] == ["c"]
    with gputrace.open(tmp_path / "out.json") as again:
        assert figures(again, ["kernels"], **window) == figures(trace, ["kernels"], **window)
        again.export(tmp_path / "twice.json")
    with gputrace.open(tmp_path / "twice.json") as twice:
        assert "exported_part" in [note.code for note in twice.notes]


def _corpus_timelines(corpus):
    patterns = ("kineto/*", "jax/*", "xla/*", "nsys-sqlite/*", "nsys-more/*", "nsys-csv/*")
    patterns += ("nvprof/gpu-trace*", "rocprof/*trace.csv", "rocprof/*results.??*", "rocprof/omni*")
    paths = [path for pattern in patterns for path in sorted(corpus.glob(pattern))]
    return [path for path in (*paths, corpus / "dlrm-ranks") if ".stats." not in path.name]


def test_every_real_timeline_reads_back_the_same(corpus, tmp_path):
    for path in _corpus_timelines(corpus):
        output = tmp_path / f"{path.name}.json.gz"
        with gputrace.open(path, threads=1) as trace:
            trace.export(output)
            expected = figures(trace, KEPT_REPORTS[:3])
        with gputrace.open(output, threads=1) as again:
            assert figures(again, KEPT_REPORTS[:3]) == expected, path
            assert {note.code for note in again.notes} <= {note.code for note in trace.notes}


def _rank_file(folder, rank, offset, name="ncclKernel_AllReduce"):
    rng = random.Random(1)
    ends = np.cumsum([rng.randrange(500, 5000) for _ in range(12)]).tolist()
    events = [
        {"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7}
        | {"ts": offset + end - 100 * (1 + rank), "dur": 100 * (1 + rank)}
        for end in ends
    ]
    header = {"schemaVersion": 1, "distributedInfo": {"rank": rank, "world_size": 3}}
    (folder / f"rank{rank}.json").write_text(json.dumps(header | {"traceEvents": events}))
    return folder / f"rank{rank}.json"


def test_ranks_are_aligned_by_their_collectives_or_marked(tmp_path):
    paths = [_rank_file(tmp_path, 0, 10**6), _rank_file(tmp_path, 1, 7 * 10**9)]
    paths.append(_rank_file(tmp_path, 2, 10**12, name="gemm"))
    with gputrace.open(paths) as trace:
        notes = {note.code: note for note in trace.export(tmp_path / "out.json.gz")}
    file = Exported(tmp_path / "out.json.gz")
    ends = [[op["ts"] + op["dur"] for op in file.of("ops") if op["pid"] == pid] for pid in (1, 2)]
    assert len(ends[0]) == 12 and ends[0] == ends[1]
    assert [title.startswith("(unaligned)") for title in file.titles.values()] == [0, 0, 1]
    assert notes["unaligned_ranks"].count == 1 and "rank2" in notes["unaligned_ranks"].message


def test_a_straggler_is_shown_on_every_rank_whenever_its_capture_began(tmp_path):
    paths = [_rank_file(tmp_path, rank, 10**6) for rank in (0, 20)]
    content = json.loads(paths[1].read_text())
    content["distributedInfo"]["rank"] = 1
    content["traceEvents"].append({"ph": "X", "cat": "cpu_op", "name": "x", "ts": 1, "dur": 1})
    paths[1].write_text(json.dumps(content))
    with gputrace.open(paths) as trace:
        found = {row["rule"]: row for row in trace.report("findings").to_pylist()}
        late = found["straggler"]
        assert (late["source"], late["end_ns"] - late["start_ns"]) == (str(paths[0]), 2_100_000)
        end = late["export_command"].split("--end ")[1].split()[0]
        trace.export(tmp_path / "out.json", end=end)
    ops = Exported(tmp_path / "out.json").of("ops")
    first_ends = [min(op["ts"] + op["dur"] for op in ops if op["pid"] == pid) for pid in (1, 2)]
    assert first_ends[0] == first_ends[1]


def test_a_path_that_does_not_fit_in_memory_is_noted(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "BYTES_PER_OP", 10**15)
    notes = draw("calls 1 a..b. \n stream 1 .a..b").export(tmp_path / "out.json")
    assert "--memory-limit" in {note.code: note.message for note in notes}["no_critical_path"]
    assert len(Exported(tmp_path / "out.json").of("ops")) == 2


@needs_forks
def test_children_write_many_sources_as_one_thread_does(tmp_path, monkeypatch):
    paths = [_rank_file(tmp_path, rank, 10**6 * (1 + rank)) for rank in range(3)]
    paths += [_rank_file(tmp_path, rank, 10**9, f"gemm{rank}") for rank in range(3, 10)]
    with gputrace.open(paths, threads=1) as trace:
        notes = trace.export(tmp_path / "in-turn.json")
    monkeypatch.setattr(lines, "BATCH_EVENTS", 5)
    with gputrace.open(paths, threads=2, memory_limit="2GB") as trace:
        trace.export(tmp_path / "threads.json")
        pools = allow_forks(monkeypatch)
        assert trace.export(tmp_path / "children.json") == notes
    assert pools == [2]
    assert {note.code: note.count for note in notes}["unaligned_ranks"] == 7
    expected = (tmp_path / "in-turn.json").read_bytes()
    assert (tmp_path / "threads.json").read_bytes() == expected
    assert (tmp_path / "children.json").read_bytes() == expected


def test_sources_take_turns_if_a_path_needs_more_than_its_share_of_memory(tmp_path, monkeypatch):
    paths = [_rank_file(tmp_path, rank, 10**6, "gemm") for rank in range(2)]
    monkeypatch.setattr(memory, "BYTES_PER_OP", 10**8)
    with gputrace.open(paths, threads=2, memory_limit="2GB") as trace:
        notes = trace.export(tmp_path / "out.json")
    assert "no_critical_path" not in {note.code for note in notes}
    path = Exported(tmp_path / "out.json").of(exported.CRITICAL_PATH)
    assert {event["pid"] for event in path} == {1, 2}


def test_a_failure_leaves_the_file_that_was_there(tmp_path, monkeypatch):
    path = tmp_path / "out.json"
    path.write_text("earlier")
    trace = draw("calls 1 a..b. \n stream 1 .a..b")
    with pytest.raises(gputrace.TraceError, match="select no events"):
        trace.export(path, start="1s")
    with pytest.raises(gputrace.TraceError, match="no region is named"):
        trace.export(path, within="step")
    with pytest.raises(gputrace.TraceError, match="top does not apply"):
        trace.export(path, top=1)
    with pytest.raises(gputrace.TraceError, match=r"NAME\.json"):
        trace.export(tmp_path / "out.csv")
    monkeypatch.setattr(writing, "path_events", lambda graph: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        trace.export(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_inputs_are_not_overwritten_and_need_a_timeline(tmp_path):
    path = _rank_file(tmp_path, 0, 1000)
    content = path.read_bytes()
    with gputrace.open(tmp_path) as trace:
        for output in (path, trace.stores[0] / "manifest.json"):
            with pytest.raises(gputrace.TraceError, match="never written to"):
                trace.export(output)
    assert path.read_bytes() == content
    log = tmp_path / "stats.csv"
    log.write_text(
        "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name\n"
        "100.0,10,1,10.0,10.0,10,10,0.0,gemm\n"
    )
    with gputrace.open(log) as trace, pytest.raises(gputrace.TraceError, match="no timeline"):
        trace.export(tmp_path / "out.json")
    with gputrace.open([path, log]) as trace:
        assert "no_timeline" in [note.code for note in trace.export(tmp_path / "out.json")]


def test_a_damaged_or_newer_export_is_refused(tmp_path):
    path = tmp_path / "out.json"
    draw("calls 1 a..b. \n stream 1 .a..b").export(path)
    text = path.read_text()
    for old, new, message in (
        ('"pid"', '"x"', "damaged"),
        ('"version": 1', '"version": 9', "newer"),
    ):
        path.write_text(text.replace(old, new, 1))
        with pytest.raises(gputrace.TraceError, match=message):
            gputrace.open(path)


def test_the_command_that_a_finding_prints_shows_its_moment(generated, tmp_path):
    with gputrace.open(generated) as trace:
        rows = trace.report("findings").to_pylist()
        finding = next(row for row in rows if row["rule"] == "host_starves_gpu")
    cli.run(*shlex.split(finding["export_command"])[1:], cwd=tmp_path)
    ops = Exported(tmp_path / "moment.json.gz").of("ops")
    assert finding["start_ns"] in [op["ts"] + op["dur"] for op in ops]
    assert finding["end_ns"] in [op["ts"] for op in ops]


@pytest.mark.parametrize("seed", seeds(20))
def test_the_nesting_order_matches_its_slow_twin(seed):
    rng = np.random.default_rng(seed)
    starts, lengths = rng.integers(0, 12, (2, 3 * seed))
    tracks = rng.choice(list(Track), len(starts))
    keys = [
        (start, -length if track >= FIRST_HOST_TRACK else 0)
        for start, length, track in zip(starts, lengths, tracks, strict=True)
    ]
    order = nesting_order(Rows.of(start=starts, end=starts + lengths, track=tracks))
    assert order.tolist() == sorted(range(len(keys)), key=keys.__getitem__)


@pytest.mark.parametrize("threads", [1, 9])
def test_a_compressed_export_is_one_gzip_member_on_any_number_of_threads(threads, tmp_path):
    source = tmp_path / "run.sqlite"
    cli.run("generate", source, "--events", "30000")
    with gputrace.open(source, threads=threads, memory_limit="8GB") as trace:
        trace.export(tmp_path / "out.json")
        trace.export(tmp_path / "out.json.gz")
    first_member = zlib.decompress((tmp_path / "out.json.gz").read_bytes(), wbits=31)
    assert len(first_member) > 3 << 20  # Several of the compressors' blocks.
    assert first_member == (tmp_path / "out.json").read_bytes()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
@pytest.mark.parametrize("threads", [1, 9])
def test_a_full_disk_is_told_by_any_compressor(threads, tmp_path):
    source = tmp_path / "run.sqlite"
    cli.run("generate", source, "--events", "30000")
    (tmp_path / "out.json.gz").symlink_to("/dev/full")
    done = cli.run("export", source, "-o", tmp_path / "out.json.gz", "--threads", threads, status=3)
    assert "out.json.gz: cannot be written (No space left on device)" in done.stderr
