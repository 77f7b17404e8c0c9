"""What the findings and `what_if` say of ranks that wait, for each reason that they can have."""

import pytest

import gputrace
from gputrace.reports.collectives.rank_names import named_together
from gputrace.reports.collectives.stragglers import least_waiting
from gputrace.reports.findings.evidence import Evidence
from support.traces import cut_finely
from support.training import Training

LOADER = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"


def reports(folder):
    with gputrace.open(folder, threads=1) as trace:
        return trace.aggregate(["findings", "ranks", "what_if"]).reports


def told(found, rule):
    return "".join(row["text"] for row in found["findings"].to_pylist() if row["rule"] == rule)


def flagged(found):
    return sorted(row["rank"] for row in found["ranks"].to_pylist() if row["straggler"])


def without_straggler(found):
    rows = [row for row in found["what_if"].to_pylist() if row["change"] == "no straggler"]
    return max(rows, key=lambda row: row["predicted_ns"])


def stalls_in_turn():
    return Training(4, 8, stall=lambda rank, step: 5000 if rank == step % 4 else 0)


@pytest.mark.parametrize("layout", [{}, {"peers": 2, "buckets": 3}])
def test_a_slow_machine_is_named_whole_and_its_gain_is_that_of_a_rerun(tmp_path, layout):
    job = Training(8, 4, compute=lambda rank, step: 1.4 if rank >= 4 else 1, **layout)
    found = reports(job.write(tmp_path))
    assert flagged(found) == [4, 5, 6, 7]
    assert "Look at ranks 4 to 7." in told(found, "exposed_communication")
    assert "more in `gemm` kernels" in told(found, "straggler")
    assert "only one of them may gain little" in told(found, "straggler")
    assert "by chance" not in told(found, "straggler")
    change = without_straggler(found)
    assert change["description"] == "ranks 4 to 7 as fast as the median"
    assert change["predicted_ns"] == pytest.approx(Training(8, 4, **layout).run_ns, rel=0.02)


def test_slow_hosts_are_named_with_what_they_do_more_of(tmp_path):
    job = Training(6, 4, stall=lambda rank, _: 4000 if rank in (1, 4) else 100, stall_name=LOADER)
    found = reports(job.write(tmp_path))
    assert flagged(found) == [1, 4]
    assert f"in `{LOADER}` while the GPU waited" in told(found, "straggler")
    assert "add workers" in told(found, "straggler")


def test_hosts_that_stall_in_turn_are_blamed_and_no_rank_is(tmp_path):
    found = reports(stalls_in_turn().write(tmp_path))
    assert flagged(found) == []
    assert "Start with the hosts" in told(found, "exposed_communication")


def test_slices_do_not_change_how_late_the_hosts_are(tmp_path, monkeypatch):
    def delay(store):
        with gputrace.open(folder, store=tmp_path / store, threads=1) as trace:
            trace.aggregate(["findings"])
        return delays.pop()

    def keep(evidence, name, *conditions):
        rows = rows_of(evidence, name, *conditions)
        if name == "late_hosts":
            delays.append(rows[0]["delay_ns"])
        return rows

    delays = []
    rows_of = Evidence.rows
    monkeypatch.setattr(Evidence, "rows", keep)
    folder = tmp_path / "job"
    folder.mkdir()
    stalls_in_turn().write(folder)
    whole = delay("whole")
    # The first of the eight stalls is before any collective.
    assert whole == pytest.approx(7 * 5_000_000, rel=0.01)
    cut_finely(monkeypatch, part_rows=40, slice_events=40)
    assert delay("cut") == pytest.approx(whole, abs=1)


def test_long_inputs_that_come_to_each_rank_in_turn_are_not_blamed_on_hosts(tmp_path):
    job = Training(4, 8, compute=lambda rank, step: 1.6 if rank == step % 4 else 1)
    found = reports(job.write(tmp_path))
    assert flagged(found) == []
    assert "Even out the work of each step" in told(found, "exposed_communication")


def test_one_early_rank_does_not_make_stragglers_of_the_rest(tmp_path):
    job = Training(4, 4, compute=lambda rank, step: 0.4 if rank == 2 else 1)
    found = reports(job.write(tmp_path))
    assert flagged(found) == []
    assert "Most of it is on rank 2, with less work" in told(found, "exposed_communication")


def test_the_slowest_of_busy_hosts_has_no_more_at_stake_than_the_others_can_spare(tmp_path):
    job = Training(4, 4, peers=4, dispatch_us=lambda rank: 1700 if rank == 1 else 1500)
    rerun = Training(4, 4, peers=4, dispatch_us=lambda rank: 1500)
    found = reports(job.write(tmp_path))
    assert "All hosts are busy" in told(found, "straggler")
    assert "Start with the hosts" in told(found, "exposed_communication")
    stakes = {row["rule"]: row["at_stake_ns"] for row in found["findings"].to_pylist()}
    saved = job.run_ns - rerun.run_ns
    assert saved <= stakes["straggler"] / 3 <= 1.5 * saved


def test_a_rank_that_is_not_last_in_every_step_is_named_with_a_doubt(tmp_path):
    slow_in_step = [2, 0, 2, 2]
    job = Training(
        4, 4, buckets=4, compute=lambda rank, step: 1.5 if rank == slow_in_step[step] else 1
    )
    found = reports(job.write(tmp_path))
    assert flagged(found) == [2]
    assert "this may be by chance" in told(found, "straggler")


@pytest.mark.parametrize(
    ("waits", "places"),
    [
        ([90, 5, 100, 0], [1, 3]),
        ([90, 80, 100, 0], []),
        ([0, 5, 100, 0], []),
        ([100, 60, 100, 60], []),
        ([0, 0, 0, 0], []),
        ([7], []),
        ([], []),
    ],
)
def test_least_waiting(waits, places):
    assert least_waiting(waits) == places


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (["rank 3"], "rank 3"),
        (["rank 3", "rank 4"], "rank 3 and rank 4"),
        (["rank 10", "rank 8", "rank 9"], "ranks 8 to 10"),
        (["rank 1", "rank 2", "rank 3", "rank 5"], "rank 1, rank 2, rank 3 and 1 other"),
        (["rank 1", "rank 2", "GPU 3"], "rank 1, rank 2 and GPU 3"),
    ],
)
def test_named_together(names, text):
    assert named_together(names) == text
