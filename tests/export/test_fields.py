"""Lines of JSON, against Python's own formatting."""

import random
from decimal import Decimal

import numpy as np
import pytest

from gputrace.export.fields import Field, lines_of
from gputrace.model.arrays import NULL
from gputrace.timeline.texts import Texts
from support.seeds import seeds

AROUND = ["", ",", "{", '{"a":', ',"args":{', ',"né":"', '"', "]", "," + "x" * 70]
NUMBERS = [NULL, 0, 9, 10, 999, 1000, 1001, -1, -1000, 10**18 - 1, 10**18, 2**63 - 1, 1 - 2**63]


def random_field(rng, count):
    before, after = rng.choice(AROUND), rng.choice(AROUND)
    if rng.random() < 0.4:
        choices = [None, "", "{", *("é" * rng.randrange(100) for _ in range(3))]
        return Field(before, Texts.of(rng.choices(choices, k=count)), after)
    choices = [*NUMBERS, *(rng.randrange(10**digits) for digits in range(1, 19))]
    numbers = np.array(rng.choices(choices, k=count), np.int64)
    return Field(before, numbers, after, in_thousandths=rng.random() < 0.5)


def slow_value(field, row):
    if isinstance(field.values, Texts):
        return field.values.to_list()[row]
    number = int(field.values[row])
    if number == NULL:
        return None
    return f"{Decimal(number) / 1000:.3f}" if field.in_thousandths else str(number)


def slow_line(fields, ending, row):
    line = ""
    for field in fields:
        value = slow_value(field, row)
        if value is not None:
            line += field.before.removeprefix(",") if line.endswith("{") else field.before
            line += value + field.after
    return line + ending


@pytest.mark.parametrize("seed", seeds(40))
def test_lines_match_their_slow_twin(seed):
    rng = random.Random(seed)
    count = rng.randrange(30)
    fields = [random_field(rng, count) for _ in range(rng.randrange(1, 7))]
    ending = rng.choice(["", "{", "},\n"])
    lines = [line.decode() for line in lines_of(fields, ending).to_pylist()]
    assert lines == [slow_line(fields, ending, row) for row in range(count)]
