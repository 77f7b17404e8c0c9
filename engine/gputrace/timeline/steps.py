"""Which region of each process is its step."""

import re

import numpy as np
import pyarrow as pa

from gputrace.errors import UsageError
from gputrace.model.arrays import NULL, to_arrow
from gputrace.model.conventions import AUTOGRAD_OPERATOR, PYTORCH_STEP
from gputrace.timeline.instances import Instances, find_step, instances_of, serving_steps
from gputrace.timeline.ownership import Ownership
from gputrace.timeline.process import Process
from gputrace.timeline.rows import Rows
from gputrace.timeline.selection import Selection
from gputrace.timeline.slices import Slice
from gputrace.timeline.tally import Tally
from gputrace.timeline.window import Window

_STEP_WORD = re.compile(r"(?<![a-z])(step|iter|iteration|batch|timestep)(?![a-z])", re.IGNORECASE)
_LEAST_COVERAGE = 0.25


def find_steps(selection: Selection) -> tuple[Instances, set[Process]]:
    """What `step` names; else a framework's; else a guess. Also the processes of the guesses."""
    options = selection.options
    if options.step is not None:
        return find_step(selection.processes, options.step, options), set()
    steps = {process: steps_of_framework(process) for process in selection.processes}
    others = [each for each, found in steps.items() if not found and each.runs["regions"]]
    for process, slices in selection.over_all_time().sweep_by_process(_measure_names, others):
        folded = process.names.folded
        measured = Tally.total([tally for tally, _ in slices])
        code = _guess(measured, sum(work for _, work in slices), folded.dictionary)
        if code is not None:
            steps[process] = instances_of(process, folded.codes == code)
    return {process: found for process, found in steps.items() if found}, set(others)


def no_such_step(name: str) -> UsageError:
    return UsageError(
        f"--step: no region or call is named {name!r}, or matches it. "
        "See -r regions and -r api for names."
    )


def steps_of_framework(process: Process) -> Rows:
    """A serving engine's come first, unless it runs within training, as in reinforcement
    learning."""
    profiled = instances_of(process, process.names.folded.equals(PYTORCH_STEP))
    served = serving_steps(process)
    if not served or (profiled and process.names.any_matches(AUTOGRAD_OPERATOR)):
        return profiled
    return served


def _measure_names(piece: Slice) -> tuple[Tally, int]:
    """The figures of each name that may be a step's, and the time in which any op with a launch
    ran."""
    # Under emit_nvtx, operators such as aten::mm are regions too.
    regions = piece.regions.where(~piece.names.has_namespace[piece.regions["name_id"]])
    codes, groups = np.unique(piece.names.folded.codes[regions["name_id"]], return_inverse=True)
    measured = Ownership(piece, regions).measure(groups.astype(np.int32), len(codes))
    linked = piece.ops["launch_start"] != NULL
    starts, ends = piece.op_clocks
    return Tally.of({"code": codes}, measured), Window.union(starts[linked], ends[linked]).length


def _guess(measured: Tally, work: int, dictionary: pa.Array) -> int | None:
    """Of the main repeated regions that own most of the `work`, the longest with a word such as
    "step" in its name; else the longest."""
    measured = measured.take(np.argsort(measured.integers("code")))
    codes, sums = measured.integers("code"), measured.sums
    names = dictionary.take(to_arrow(codes)).to_pylist()
    times = sums["elapsed_ns"]
    repeated = sums["count"] > 1
    if work:
        repeated &= 2 * (sums["kernel_ns"] + sums["data_ns"]) > work
    repeated &= times >= _LEAST_COVERAGE * times[repeated].max(initial=0)
    worded = np.array([bool(_STEP_WORD.search(name)) for name in names], np.bool_)
    for candidates in (repeated & worded, repeated):
        if candidates.any():
            return int(codes[np.where(candidates, times, -1).argmax()])
    return None
