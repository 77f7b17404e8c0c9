"""How well `what_if` predicts the recorded programs' steps after their change.

    python bench/real/compare.py FOLDER

A change's factor is measured: the time of its target after, over that before. So the errors are
those of the replay, and of what else differs between two runs. Times are medians of steps.
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any

import gputrace

NO_SYNCHRONISATION = "no synchronisation"
HEADINGS = (
    *("program", "change", "before", "after", "predicted", "error"),
    *("with recorded waits", "unprofiled before", "after"),
)


def step_ns(trace: gputrace.Trace) -> float:
    return trace.report("steps")["median_ns"][0].as_py()


def target_ns(trace: gputrace.Trace, target: str) -> float:
    """In the last step, which no backlog reaches."""
    kind, _, name = target.partition(":")
    if kind == "host":
        return median(trace.report("steps")["host_ns"].to_pylist())
    report = "kernels" if kind == "kernel" else "categories"
    rows = trace.report(report, owned_by="ProfilerStep/-2").to_pylist()
    return sum(row["total_ns"] for row in rows if re.search(name or kind, row["name"]))


def predicted_ns(trace: gputrace.Trace, change: str) -> int:
    scales = [] if change == NO_SYNCHRONISATION else [change]
    rows = trace.report("what_if", scale=scales).to_pylist()
    (row,) = (row for row in rows if scales or row["change"] == change)
    return row["predicted_step_ns"]


def outcomes(folder: Path, stores: str) -> Iterator[dict[str, Any]]:
    for name, case in json.loads((folder / "cases.json").read_text()).items():
        before, after, with_waits = (
            gputrace.open(folder / f"{name}.{variant}.json", store=stores)
            for variant in ("before", "after", "waits")
        )
        with before, after, with_waits:
            change = case["target"]
            if change != NO_SYNCHRONISATION:
                change += f"={target_ns(after, change) / target_ns(before, change):.3f}"
            yield case | {
                "name": name,
                "change": change,
                "before_ns": step_ns(before),
                "after_ns": step_ns(after),
                "predicted_ns": predicted_ns(before, change),
                "with_waits_ns": predicted_ns(with_waits, change),
            }


def error(outcome: dict[str, Any], prediction: str) -> float:
    return outcome[prediction] / outcome["after_ns"] - 1


def cells(outcome: dict[str, Any]) -> list[str]:
    def milliseconds(*names: str) -> list[str]:
        return [f"{outcome[name] / 1e6:.1f}" for name in names]

    return [
        outcome["name"],
        outcome["change"],
        *milliseconds("before_ns", "after_ns", "predicted_ns"),
        f"{error(outcome, 'predicted_ns'):+.1%}",
        f"{error(outcome, 'with_waits_ns'):+.1%}",
        *milliseconds("unprofiled_before_ns", "unprofiled_after_ns"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    with TemporaryDirectory() as stores:
        found = list(outcomes(parser.parse_args().folder, stores))
    for row in (HEADINGS, ["---"] * len(HEADINGS), *map(cells, found)):
        print(f"| {' | '.join(row)} |")
    for prediction in ("predicted_ns", "with_waits_ns", "before_ns"):
        errors = [abs(error(outcome, prediction)) for outcome in found]
        print(
            f"{prediction} is off by {median(errors):.1%} (median), {mean(errors):.1%} (mean) "
            f"and {max(errors):.1%} (worst)"
        )


if __name__ == "__main__":
    main()
