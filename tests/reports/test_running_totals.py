"""However tallies are added up on the way, their totals are the plain sums."""

import random
from collections import Counter

import numpy as np
import pytest

from gputrace.timeline import tally
from gputrace.timeline.tally import RunningTotal, Tally
from support.seeds import seeds


@pytest.mark.parametrize("seed", seeds(12))
def test_totals_are_the_plain_sums(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(tally, "MOST_SMALL_RESULTS", rng.choice((1, 2, 5)))
    monkeypatch.setattr(tally, "MOST_BYTES", rng.choice((200, 3000, 1 << 20)))
    in_one_piece = seed % 3 == 0
    running = RunningTotal(in_one_piece=in_one_piece)
    distinct_keys = rng.choice((3, 1000))
    expected, totals = Counter(), []
    for _ in range(100):
        tallies = []
        for _ in range(rng.randrange(3)):
            keys = rng.choices(range(distinct_keys), k=rng.randrange(1, 9))
            expected.update(keys)
            tallies.append(Tally.of({"key": np.array(keys)}, {"n": np.ones(len(keys), np.int64)}))
        totals += running.add(tallies)
    totals += running.finish()
    found = Counter()
    for total in totals:
        sums = dict(zip(total.integers("key").tolist(), total.sums["n"].tolist(), strict=True))
        assert len(sums) == total.length
        found.update(sums)
    assert found == expected
    assert len(totals) == 1 or not in_one_piece
