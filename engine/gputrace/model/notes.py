"""Notes: what a capture cannot support, with a count and what to do about it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Note:
    """One remark on the health of a capture."""

    code: str
    count: int
    message: str

    def __getitem__(self, key: str) -> object:
        """Allow `note["code"]`, so that code written for the JSON output works on notes too."""
        return vars(self)[key]


MESSAGES = {
    "untimed_events": "Events with no usable time were left out.",
    "untimed_evidence": (
        "OS or MPI calls, Python frames, memory events or links to the backward pass had no usable "
        "time, and were left out. The timeline is whole."
    ),
    "unlinked_ops": (
        "Ops have no launch record, so no region owns them and the idle time before them is "
        "unknown."
    ),
    "launches_without_work": (
        "Launches have no GPU work on record, so the idle figure is not to be trusted. "
        "Capture with a newer profiler, or with graphs turned off."
    ),
    "gpu_tracing_stopped": (
        "Matrix products or convolutions follow the last call of the GPU's runtime, so the "
        "profiler seems to have stopped recording the GPU, as PyTorch's may when its buffers are "
        "full. Later steps and regions lack their GPU work. Capture fewer steps."
    ),
    "gpu_tracing_paused": (
        "Matrix products or convolutions ran while the calls of the GPU's runtime went unrecorded, "
        "as after PyTorch's toggle_collection_dynamic. Their GPU work is missing, and the time "
        "counts as idle for an unknown cause."
    ),
    "clock_skew": "The host and GPU clocks disagree, though busy and idle time hold.",
    "stream_overlap": (
        "Ops overlap others on their own stream, so summed durations count some time twice. "
        "Use share_ns and busy_ns, which do not."
    ),
    "blocking_launches": "Launch calls wait for their kernels, so their times include those.",
    "early_starts": (
        "Ops start well before the previous one of their stream ends, as with programmatic "
        "dependent launch. They probably wait for it, so even their shares overstate their cost. "
        "critical_path and what_if count only what follows the wait."
    ),
    "dominant_event": (
        "Single ops outweigh the rest, and decide the figures. Use --start and --end to look "
        "beside them."
    ),
    "unclosed_ranges": (
        "Ranges were still open when the capture stopped, and end at their process's last "
        "timestamp. Capture for longer to see their true length."
    ),
    "graph_level_capture": (
        "CUDA graphs were recorded whole, and count as one kernel each. "
        "Capture with --cuda-graph-trace=node to see inside them."
    ),
    "no_gpu_work": (
        "The trace holds no GPU work. If you expected some, capture with GPU tracing turned on."
    ),
    "repaired_text": (
        "Events held text that is not valid JSON or UTF-8. They were kept, with the text repaired."
    ),
    "skipped_events": "Damaged events were skipped, and are in no figure.",
    "truncated": "The file is cut short. Figures cover only the whole events before the cut.",
    "exported_part": (
        "The file is an export of part of a trace. A window cuts host events and lacks earlier "
        "launches, so take the figures of regions and idle time from the original."
    ),
    "unaligned_ranks": (
        "Processes share no matched collective with the rest, so their times in the export cannot "
        "be compared with the others'. Their names say `(unaligned)`."
    ),
    "no_timeline": "Inputs have no timeline, and are not in the export.",
    "no_critical_path": "The export has no track of the critical path for some processes.",
    "ignored_events": "Timed events of kinds that gputrace does not read are in no figure:",
    "unknown_labels": "Labels that gputrace does not know were read as unknown:",
    "dropped_details": (
        "Operators have too many different inputs or stacks to keep them all. Those of matrix "
        "products, convolutions and attention go last. Capture fewer steps. Some operators lack:"
    ),
    "missing_names": "The file lacks the text of some names, which are shown by their numbers.",
    "event_limit": (
        "The export holds as many events as its profiler allows, so later ones were probably "
        "dropped. Raise TF_PROFILER_TRACE_VIEWER_MAX_EVENTS, or capture less."
    ),
    "dropped_events": (
        "The profiler says that it dropped records of CUDA, so the GPU may have been busier than "
        "it seems."
    ),
    "possibly_lost_events": "The profiler warned that it might not have collected all events of:",
    "rounded_times": (
        "The profiler rounded its times to a few digits, so short gaps and overlaps are not real."
    ),
    "summary_only": "This is a summary with no events, so it cannot show idle time or overlap.",
    "missing_rows": "The summary's percentages show that rows are missing.",
    "empty_selection": "Nothing lies in that window, or on that device.",
    "skipped_inputs": "Inputs could not be read, and are in no figure:",
    "ignored_files": "Files were left out, being no traces or other exports of the same run:",
    "not_stored": (
        "The store was written by an older gputrace, which did not keep what a report needs. "
        "Convert its source again."
    ),
    "duplicate_input": "Two files hold the same part of one run, and only one was read.",
    "mangled_names": (
        "Kernel names stay mangled, as neither llvm-cxxfilt nor c++filt could be run. "
        "Install one (binutils has c++filt) and delete the store."
    ),
    "no_steps": "No repeated region owns most of the GPU time. Name the step with --step.",
    "inferred_waits": (
        "Waits are not on record, and were inferred from the calls and the timing. One that held "
        "nothing up may be missed."
    ),
    "unrecorded_waits": (
        "Some waits for the GPU are not on record as such. They count as the host's work, so "
        "faster GPU work may save more than is shown."
    ),
    "unsplit_communication": (
        "Much of a run passes in communication that is not matched with other ranks, so its "
        "waiting for them counts as transfer. A faster network may save far less than is shown, "
        "and faster compute on all ranks more. If ranks are missing, add their traces."
    ),
    "contradictory_waits": (
        "Dependencies contradict the others, as when clocks disagree. What waits on them keeps its "
        "recorded time, so gains may be understated."
    ),
    "not_own_work": (
        "Most of the GPU work in this window is not the region's own. --owned-by selects only that."
    ),
    "outside_span": (
        "Part of the region's elapsed time lies before its first op or after its last, so devices, "
        "gaps, host and findings leave it out. -r regions counts it, and --within shows its causes."
    ),
    "other_threads": (
        "Ops are launched during a region but from another thread, so no region owns them. "
        "If that thread works for the region, use --attribute process."
    ),
    "missing_context": "The capture does not record all that was asked for.",
    "unnamed_host_time": "Much of the host's time is in no recorded call or function.",
    "kernels_without_flops": (
        "Kernels are in no row of flops: no operator with known FLOPs launched them."
    ),
    "unknown_flops": (
        "Operators are in no row of flops, since their shapes, arguments or sequence lengths are "
        "not on record:"
    ),
    "unknown_occupancy": "Kernels lack waves or occupancy:",
    "unmatched_collectives": (
        "Communication ops do not end together with an op of each other rank, so their waits are "
        "unknown. The captures may cover different steps, have lost events, or be of different "
        "runs; or the ranks take turns on one GPU:"
    ),
    "missing_ranks": (
        "Only some ranks of the job are given. Waiting for the others counts as transfer, and the "
        "true straggler may be among them."
    ),
    "not_judged": "There is no finding, but not all could be judged:",
    # Of hardware metrics.
    "failed_launches": "Profiled launches failed, so their counters are missing or void.",
    "counters_only": (
        "Kernels were replayed one at a time to collect counters, so the file is no timeline. "
        "Profile again without counters to see idle time."
    ),
    "assumed_decimal": "The export does not show its decimal mark.",
    "blank_values": "Some values are blank, and count as unknown.",
    "repeated_metrics": "A launch has two different values under one name, and the first was kept.",
    "missing_metrics": (
        "Some figures need counters that the export lacks. -r missing_counters gives the "
        "ncu --metrics command that records them."
    ),
    "uneven_metrics": (
        "Kernels have a counter for only some of their launches, and its figures cover "
        "those launches alone. The metrics report counts the launches of each."
    ),
    "coarse_throughputs": (
        "nvprof gives a unit's use as a level from 0 to 10, so throughputs are good to about 10 "
        "points. 10% stands for any slight use."
    ),
    "inconsistent_metrics": "There are requests but no instructions.",
    "unmatched_kernels": "Kernels of the timeline found no metrics:",
    "unmatched_metrics": "Profiled kernels match none of the timeline:",
    "no_source_lines": (
        "Instructions have no source line, and are listed singly. Compile with -lineinfo, "
        "and export with: ncu --import REPORT --csv --page source --print-source cuda,sass"
    ),
    # Of comparisons.
    "per_step": "Figures are per step: each process's are divided by its own number of steps.",
    "warm_up_left_out": "Slow first steps are in no figure. --start 0 keeps them.",
    "warm_up_kept": (
        "Slow first steps are included, and weigh more in the shorter capture: they end at "
        "different times in different processes. Leave them out with --start."
    ),
    "different_steps": (
        "The tables compare whole captures, though their amounts of work differ. Gates also check "
        "the figures per repeat."
    ),
    "different_phases": (
        "The tables compare whole captures, whose steps are unlike mixes of prefill and decode. "
        "Compare one phase with --owned-by decode, or --owned-by prefill."
    ),
    "different_batches": (
        "The steps' names differ, and so do their batches: a step is not the same work on both "
        "sides."
    ),
    "different_devices": (
        "The captures use different numbers of GPUs, and times are summed over them. "
        "Pick one with --device, or compare single ranks."
    ),
    "different_context": (
        "Operators, shapes and modules are compared only if both captures hold them. In the "
        "PyTorch profiler they need ProfilerActivity.CPU, record_shapes=True and with_stack=True."
    ),
    "renamed_kernels": (
        "Most kernel time is in new or vanished kernels, as after a change of library or GPU."
    ),
    "no_span": "The span cannot be compared, since a capture holds no timeline of GPU work.",
    "profiled_durations": (
        "One side's kernel times come from a metrics export, whose profiler runs kernels one at a "
        "time and may fix clocks and flush caches. That alone changes them."
    ),
}
"""Every code that gputrace gives. A plug-in may give others."""

HEALTH_CODES = (
    "unlinked_ops",
    "clock_skew",
    "launches_without_work",
    "gpu_tracing_stopped",
    "gpu_tracing_paused",
    "stream_overlap",
    "blocking_launches",
    "early_starts",
    "dominant_event",
    "no_gpu_work",
)
"""These are derived from the events, and so are in no manifest."""

_MOST_LISTED = 12

_IDLE_CAUSES = frozenset({"idle_host_ns", "idle_launch_ns", "idle_queued_ns"})

_IDLE = frozenset({"busy_ns", "idle_ns", "elapsed_idle_ns"})
_PATH = frozenset({"pct_of_run", "saved_ns"})
"""Where an op is missing, the critical path takes the wait for it as the host's own time."""
_OWNED_TIMES = frozenset({"kernel_ns", "data_ns", "gap_ns", "elapsed_gap_ns", "elapsed_idle_ns"})


class Doubt(NamedTuple):
    reason: str
    """A clause for a finding that rests on one of the `columns`."""
    columns: frozenset[str]
    """Renderers mark these."""


DOUBTS = {
    "unlinked_ops": Doubt(
        "some ops have no launch record",
        frozenset({"idle_unknown_ns", "kernel_ns", "data_ns", "elapsed_gap_ns"}),
    ),
    "launches_without_work": Doubt(
        "some launched work is not on record", _IDLE | _PATH | {"gap_ns", "elapsed_gap_ns"}
    ),
    "gpu_tracing_stopped": Doubt("the GPU's record ends early", _OWNED_TIMES),
    "gpu_tracing_paused": Doubt("the GPU's record has a pause", _IDLE | _OWNED_TIMES | _PATH),
    "clock_skew": Doubt(
        "the host and GPU clocks disagree",
        _IDLE_CAUSES | _PATH | {"queue_median_ns", "queue_avg_ns", "elapsed_ns"},
    ),
    "stream_overlap": Doubt(
        "ops overlap on their own stream",
        frozenset({"sum_ns", "pct_of_kernel_time", "pct_of_gpu_time"}),
    ),
    "early_starts": Doubt(
        "kernels' times include waits for the kernel before", frozenset({"share_ns", "pct_of_span"})
    ),
    "dominant_event": Doubt(
        "single ops outweigh the rest", _IDLE | {"share_ns", "pct_of_span", "max_ns"}
    ),
    "unclosed_ranges": Doubt(
        "some ranges never closed", frozenset({"host_ns", "region_ns", "elapsed_ns"})
    ),
    "graph_level_capture": Doubt(
        "idle time inside graphs is unseen", _IDLE | {"pct_of_kernel_time"}
    ),
    "skipped_events": Doubt("damaged events were skipped", _IDLE | _PATH | {"count", "ops"}),
    "truncated": Doubt("the file is cut short", _IDLE | {"count", "ops", "span_ns"}),
    "event_limit": Doubt("the export stopped at its limit", _IDLE | {"count", "ops", "span_ns"}),
    "dropped_events": Doubt("the profiler dropped records", _IDLE | _PATH | {"count", "ops"}),
    "rounded_times": Doubt("the profiler rounded its times", _IDLE | {"share_ns", "pct_of_span"}),
}
"""By note code: the figures that are in doubt when that note is present."""


def make_note(code: str, count: int, detail: str = "") -> Note:
    """The standard message of `code`, if it has one, followed by `detail`."""
    return Note(code, count, f"{MESSAGES.get(code, '')} {detail}".strip())


def meaning_of(code: str) -> str:
    """Its message, as a text that needs no detail after it."""
    message = MESSAGES[code]
    return f"{message[:-1]}. The note says which." if message.endswith(":") else message


def listed(counts: Mapping[str, int]) -> str:
    """A note's detail that gives a count for each kind, the commonest first."""
    in_order = sorted(counts, key=lambda kind: (-counts[kind], kind))
    entries = [f"{kind} ({counts[kind]:,})" for kind in in_order[:_MOST_LISTED]]
    if others := in_order[_MOST_LISTED:]:
        entries.append(f"others ({sum(counts[kind] for kind in others):,})")
    return ", ".join(entries) + "."


def merge_notes(notes: Iterable[Note]) -> list[Note]:
    """One note per code: counts add up, and the first message stands for all."""
    merged: dict[str, Note] = {}
    for note in notes:
        if first := merged.get(note.code):
            merged[note.code] = Note(note.code, first.count + note.count, first.message)
        else:
            merged[note.code] = note
    return list(merged.values())


def distinct_notes(notes: Iterable[Note]) -> list[Note]:
    """Reports may say the same of the same kernels. The highest count stands for all."""
    highest: dict[tuple[str, str], Note] = {}
    for note in notes:
        key = note.code, note.message
        if key not in highest or note.count > highest[key].count:
            highest[key] = note
    return list(highest.values())


def doubted_columns(notes: Iterable[Note]) -> set[str]:
    return {column for note in notes if note.code in DOUBTS for column in DOUBTS[note.code].columns}


def doubts_on(columns: Iterable[str], notes: Iterable[Note]) -> list[str]:
    """Why figures in these columns are in doubt."""
    wanted = set(columns)
    doubts = (DOUBTS[note.code] for note in notes if note.code in DOUBTS)
    return [doubt.reason for doubt in doubts if doubt.columns & wanted]
