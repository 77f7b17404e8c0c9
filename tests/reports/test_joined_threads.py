"""Threads that work one after another are swept as one, which changes no answer."""

import random
from itertools import combinations

import numpy as np
import pytest

from gputrace.timeline import thread_ids
from gputrace.timeline.thread_ids import ANY_THREAD, OnThreads, join_threads
from support.seeds import seeds
from support.traces import open_events, random_events

REPORTS = ["findings", "devices", "regions", "operators", "gaps", "host", "steps", "categories"]


def random_table(rng):
    starts = np.array([rng.randrange(300) for _ in range(60)])
    ends = starts + [rng.choice((0, 0, 1, 5)) for _ in starts]
    threads = [rng.choice((start // 8, 100 + start // 20, ANY_THREAD)) for start in starts]
    return OnThreads(np.array(threads), starts, ends)


@pytest.mark.parametrize("seed", range(10))
def test_events_that_touch_share_an_id_only_if_they_did(seed):
    rng = random.Random(seed)
    tables = [random_table(rng), random_table(rng)]
    joined = np.concatenate(join_threads(*tables))
    threads, starts, ends = map(np.concatenate, zip(*tables, strict=True))
    for one, other in combinations(range(len(threads)), 2):
        if threads[one] == threads[other]:
            assert joined[one] == joined[other]
        elif starts[one] <= ends[other] and starts[other] <= ends[one]:
            assert joined[one] != joined[other]
    assert ((joined == ANY_THREAD) == (threads == ANY_THREAD)).all()
    assert len(set(joined)) <= 6 < len(set(threads))


@pytest.mark.parametrize("seed", seeds(4))
def test_reports_are_those_of_a_pass_for_each_thread(seed, monkeypatch):
    events = random_events(2000 + seed)
    for table in ("calls", "regions", "operators"):
        for event in events[table]:
            event["end_ns"] = min(event["end_ns"], event["start_ns"] + 25)
            event["thread"] = 10 * (event["start_ns"] // 30) + event["thread"] % 2
    options = {"step": "[p-u]", "attribute": ("auto", "thread")[seed % 2]}

    def answers(few_threads):
        monkeypatch.setattr(thread_ids, "FEW_THREADS", few_threads)
        with open_events(events) as trace:
            by_path = trace.aggregate(["kernels", "regions"], by="path")
            return trace.aggregate(REPORTS, **options).reports, by_path.reports

    assert answers(few_threads=0) == answers(few_threads=10**9)
