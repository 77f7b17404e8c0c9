"""Matching collectives across ranks, and the waits that follow from it."""

import random

import pytest

import gputrace
from gputrace.execution import runners
from gputrace.reports.collectives import clocks, matching
from gputrace.runtime.limits import Resources
from gputrace_datagen import generate
from support.forks import allow_forks, needs_forks
from support.ranks import is_collective, rewritten, simulated, without_groups
from support.traces import cut_finely, drawn_events, open_events, rows

WAITS = ("wait_ns", "caused_wait_ns")
MICROSECOND = 1000
STEP_NS = 100 * MICROSECOND


def reports_of(path, **options):
    """With the notes' counts."""
    with gputrace.open(path, threads=1) as trace:
        result = trace.aggregate(["collectives", "ranks"], **options)
    ranks = sorted(result.reports["ranks"].to_pylist(), key=lambda row: row["process"])
    ranks.sort(key=lambda row: row["rank"] or 0)
    notes = {note.code: note.count for note in result.notes}
    return result.reports["collectives"].to_pylist(), ranks, notes


def total(table, column):
    return sum(row[column] or 0 for row in table)


def picked(table, columns):
    return [[row[column] for column in columns] for row in table]


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    """Two tensor-parallel and two data-parallel groups, with clocks seconds apart."""
    folder = tmp_path_factory.mktemp("hybrid") / "job.json"
    return folder, simulated(folder, "mixed", seed=20, ranks=4)


def test_waits_offsets_and_sizes_are_the_simulated_ones(hybrid):
    folder, truth = hybrid
    collectives, ranks, notes = reports_of(folder)
    columns = (*WAITS, "clock_offset_ns")
    assert picked(ranks, columns) == picked(truth["ranks"], columns)
    assert len({row["group"] for row in collectives}) == 4
    for row in collectives:
        own = [c for c in truth["collectives"] if c["group"] == row["group"]]
        own = [c for c in own if c["bytes"] == row["bytes"]]
        assert row["count"] == row["matched"] == len(own)
        assert row["transfer_ns"] == total(own, "transfer_ns")
        assert row["total_ns"] == row["ranks"] * row["transfer_ns"] + row["wait_ns"]
        assert row["algorithm_bandwidth"] == pytest.approx(
            1e9 * total(own, "bytes") / row["transfer_ns"]
        )
    for rank in ranks:
        assert rank["exposed_wait_ns"] + rank["exposed_transfer_ns"] == rank["exposed_comm_ns"]
    assert not {"missing_ranks", "unmatched_collectives"} & set(notes)


def test_bus_bandwidth_counts_the_ranks_of_an_all_reduce(tmp_path):
    simulated(tmp_path / "job.json", "gpu-bound", seed=19, ranks=3, events_per_rank=700)
    row = reports_of(tmp_path / "job.json")[0][0]
    assert (row["name"], row["ranks"]) == ("all_reduce", 3)
    assert row["bus_bandwidth"] == pytest.approx(row["algorithm_bandwidth"] * 4 / 3)


@pytest.mark.parametrize("seed", [9, 12])
def test_groups_that_keep_in_step_are_told_apart_in_one_file(tmp_path, seed):
    """Nsight Systems records no groups."""
    truth = simulated(tmp_path / "job.sqlite", "host-bound", seed, ranks=8, events_per_rank=1200)
    collectives, found, _ = reports_of(tmp_path / "job.sqlite")
    assert total(collectives, "matched") == len(truth["collectives"])
    assert picked(found, WAITS) == picked(truth["ranks"], WAITS)


@pytest.mark.parametrize("has_groups", [True, False])
def test_ends_that_scatter_on_clocks_that_drift_are_matched(hybrid, tmp_path, has_groups):
    folder, truth = hybrid
    dice = random.Random(0)

    def blur(rank, events):
        first = min(event["ts"] for event in events if event["ph"] == "X")
        for event in events:
            if "ts" in event:
                event["ts"] += (event["ts"] - first) * 20e-6 * rank
            if is_collective(event):
                event["dur"] -= dice.uniform(0, 3)
        return events if has_groups else without_groups(events)

    collectives, ranks, _ = reports_of(rewritten(folder, tmp_path / "blurred", blur))
    assert total(collectives, "matched") == len(truth["collectives"])
    assert {row["ranks"] for row in collectives} == {2}
    error = 3 * MICROSECOND * len(truth["collectives"])
    assert total(ranks, "wait_ns") == pytest.approx(total(truth["ranks"], "wait_ns"), abs=error)


@pytest.mark.parametrize("has_groups", [True, False])
def test_a_rank_that_lacks_its_first_collectives_mismatches_none(tmp_path, has_groups):
    truth = simulated(tmp_path / "job.json", "gpu-bound", seed=19, ranks=3, events_per_rank=3000)

    def drop(rank, events):
        lost = sorted(filter(is_collective, events), key=lambda event: event["ts"])[:3]
        kept = [event for event in events if rank != 1 or event not in lost]
        return kept if has_groups else without_groups(kept)

    collectives, ranks, notes = reports_of(rewritten(tmp_path / "job.json", tmp_path / "cut", drop))
    whole = truth["collectives"][3:]
    assert total(collectives, "matched") == len(whole)
    assert total(collectives, "count") == len(truth["collectives"])
    assert notes["unmatched_collectives"] == 6
    for rank in ranks:
        assert rank["wait_ns"] == sum(each["waits_ns"][rank["rank"]] for each in whole)


def test_among_many_ranks_those_that_wait_are_matched_and_no_others(tmp_path, monkeypatch):
    for module in (clocks, matching):
        monkeypatch.setattr(module, "MANY_RANKS", 2)
    answers = simulated(tmp_path / "job.sqlite", "mixed", seed=20, ranks=4)
    _, ranks, notes = reports_of(tmp_path / "job.sqlite")
    assert picked(ranks, WAITS) == picked(answers["ranks"], WAITS)
    assert "unmatched_collectives" not in notes
    generate(tmp_path / "independent.sqlite", events=8000, processes=8)
    collectives, _, _ = reports_of(tmp_path / "independent.sqlite")
    assert total(collectives, "matched") == 0


@needs_forks
@pytest.mark.parametrize("has_groups", [True, False])
def test_links_that_children_search_ahead_change_no_match(tmp_path, monkeypatch, has_groups):
    """Of two jobs, so that some links that are needed were not searched ahead."""

    def change(_, events):
        return events if has_groups else without_groups(events)

    jobs = []
    for seed in (20, 21):
        simulated(tmp_path / f"{seed}.json", "mixed", seed=seed, ranks=4)
        jobs.append(rewritten(tmp_path / f"{seed}.json", tmp_path / f"job{seed}", change))

    def reports(threads):
        with gputrace.open(jobs, store=tmp_path / str(threads), threads=threads) as trace:
            pools.clear()
            return trace.report("collectives")

    pools = allow_forks(monkeypatch)
    monkeypatch.setattr(runners, "SOURCES_WORTH_A_CHILD", 100)
    monkeypatch.setattr(clocks, "SOURCES_WORTH_FORKING", 2)
    alone = reports(threads=1)
    assert reports(threads=2) == alone
    assert pools == [2]
    assert total(alone.to_pylist(), "matched") > 0


def on_gpu(device, picture):
    return [op | {"device": device} for op in drawn_events(picture, STEP_NS)["ops"]]


@pytest.mark.parametrize("slice_events", [1, 1000])
@pytest.mark.parametrize(
    ("options", "wait", "transfer", "unmatched"),
    [
        ({}, 4, 5, 3),
        ({"start": 5 * STEP_NS, "end": 21 * STEP_NS}, 3, 2, 2),
        ({"owned_by": "step"}, 7, 5, 0),
        ({"end": 2 * STEP_NS}, 0, 0, 0),
    ],
)
def test_an_exposed_instant_is_transfer_or_else_unmatched_or_else_waiting(
    monkeypatch, slice_events, options, wait, transfer, unmatched
):
    """`b` is a broadcast, which is never matched, and is launched outside the region."""
    cut_finely(monkeypatch, 2, slice_events)
    early = """
        region step  rr......................
        calls 1      ncb.....................
        stream 1     aannnnaaannnnnaaaannnnnn
        stream 2     ...c.......cc...........
        stream 3     ...................bbbb.
    """
    events = drawn_events(early, STEP_NS)
    for op in events["ops"]:
        if op["name"] == "b":
            op["name"] = "ncclBroadcast"
    events["ops"] += on_gpu(1, "stream 1  aaaannaaaaaannaaaaaaaann")
    parts = ("exposed_wait_ns", "exposed_transfer_ns", "exposed_unmatched_ns")
    with open_events(events) as trace:
        found = rows(trace, "ranks", *parts, device=0, **options)
    assert found == [(wait * STEP_NS, transfer * STEP_NS, unmatched * STEP_NS)]


def test_the_gpus_of_one_process_are_ranks():
    ops = [
        *on_gpu(0, "stream 1  aannnnaaannnnnaaaannnnnn"),
        *on_gpu(1, "stream 1  aaaannaaaaaannaaaaaaaann"),
    ]
    with open_events({"ops": ops}) as trace:
        (row,) = trace.aggregate().reports["collectives"].to_pylist()
    assert (row["name"], row["ranks"], row["matched"]) == ("all_reduce", 2, 3)
    assert (row["transfer_ns"], row["wait_ns"]) == (600 * MICROSECOND, 900 * MICROSECOND)
    with open_events({"ops": ops[:6]}) as trace:
        assert "collectives" not in trace.aggregate().reports
        assert rows(trace, "collectives", "count", "matched", "wait_ns") == [(3, 0, None)]


def test_ranks_that_do_not_fit_together_name_a_window_that_does(hybrid, monkeypatch):
    monkeypatch.setattr(Resources, "event_memory", 400_000)
    with gputrace.open(hybrid[0]) as trace:
        with pytest.raises(gputrace.UsageError, match="runs of 4 ranks") as refusal:
            trace.report("what_if", scale="host=0.5")
        *_, start, _, end = str(refusal.value).rstrip(".").split()
        assert trace.report("what_if", scale="host=0.5", start=start, end=end).num_rows == 4


def test_four_real_ranks_of_eight(corpus):
    with gputrace.open(corpus / "dlrm-ranks") as trace:
        result = trace.aggregate()
    collectives = result.reports["collectives"].to_pylist()
    assert total(collectives, "count") == total(collectives, "matched") == 8
    assert {row["bus_bandwidth"] for row in collectives} == {None}
    assert {note.code: note.count for note in result.notes}["missing_ranks"] == 4
    assert result.reports["ranks"]["rank"][0].as_py() == 2


def test_shifting_real_clocks_changes_no_wait(corpus, tmp_path):
    shifts_us = [1_000_000, -3_500_000, 0, 7_250_123]

    def shift(rank, events):
        return [e | {"ts": e["ts"] + shifts_us[rank]} if "ts" in e else e for e in events]

    collectives, ranks, _ = reports_of(corpus / "dlrm-ranks")
    shifted = reports_of(rewritten(corpus / "dlrm-ranks", tmp_path / "shifted", shift))
    assert shifted[0] == collectives
    assert picked(shifted[1], WAITS) == picked(ranks, WAITS)
    for rank, shift_us in zip(shifted[1], shifts_us, strict=True):
        offset = MICROSECOND * (shift_us - shifts_us[0])
        assert rank["clock_offset_ns"] == pytest.approx(offset, abs=20 * MICROSECOND)


def test_a_real_rank_that_lacks_its_first_collectives_mismatches_none(corpus, tmp_path):
    def drop(rank, events):
        lost = sorted(filter(is_collective, events), key=lambda event: event["ts"])[:2]
        return [event for event in events if rank != 3 or event not in lost]

    collectives, _, notes = reports_of(rewritten(corpus / "dlrm-ranks", tmp_path / "cut", drop))
    assert (total(collectives, "matched"), notes["unmatched_collectives"]) == (6, 6)
    assert total(collectives, "wait_ns") == (16 + 3 + 250 + 197 + 88 + 152) * MICROSECOND


def test_two_real_processes_of_one_file(corpus):
    (row,), _, notes = reports_of(corpus / "nsys-sqlite/nccl-2gpu-before.sqlite")
    assert (row["ranks"], row["count"], row["matched"]) == (2, 33, 33)
    assert "unmatched_collectives" not in notes


def test_of_thinned_real_ranks_only_those_that_end_together_are_paired(corpus):
    """Five pairs end within 0.4 ms, and all other ops are at least 13 ms apart."""
    collectives, _, notes = reports_of(corpus / "kineto/two-ranks")
    assert (total(collectives, "matched"), notes["unmatched_collectives"]) == (5, 10)
    assert total(collectives, "wait_ns") == (4859 + 3357 + 248 + 22320 + 1481) * MICROSECOND
