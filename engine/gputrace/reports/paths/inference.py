"""How much of a graph was inferred, and the note that says so."""

from collections.abc import Mapping

from gputrace.model.conventions import JAX_FUNCTION
from gputrace.model.notes import listed
from gputrace.reports.devices.mpi_time import time_held_up
from gputrace.reports.spec import Merger
from gputrace.timeline.dependencies.edges import Dependency
from gputrace.timeline.dependencies.graph import Graph

_INFERRED = {
    "stream_waits": (Dependency.STREAM_WAIT, "streams' waits"),
    "host_waits": (Dependency.HOST_WAIT, "calls' waits"),
    "queue_waits": (Dependency.FULL_QUEUE, "launches into a full queue"),
    "thread_waits": (Dependency.HAND_OVER, "hand-overs between threads"),
    "loader_waits": (Dependency.DATA_LOADER, "batches that set the pace"),
}
_UNRECORDED = {
    "jax_waits": "JAX leaves no record of block_until_ready, or of the waits in a while loop.",
    "polled_waits": (
        "A thread that launches spends much of the run polling events or streams, in loops that "
        "could not be tied to an op."
    ),
    "silent_waits": (
        "For much of the run, one thread waits for the GPU while another launches nothing. That "
        "one may be waiting for the first, as for a future, a lock or a barrier."
    ),
    "mpi_waits": "Much of the run passes in MPI, where a rank may wait for another rank's GPU.",
}
INFERENCE_COUNTS = ("known_waits", *_UNRECORDED, *_INFERRED)

NOTABLE_DOUBT_PCT = 10
"""Of the run."""


def count_inference(graph: Graph) -> dict[str, int]:
    counts = dict.fromkeys(INFERENCE_COUNTS, 0)
    counts["jax_waits"] = int(graph.process.names.any_matches(JAX_FUNCTION))
    notable_ns = graph.run.length * NOTABLE_DOUBT_PCT // 100
    counts["polled_waits"] = int(graph.polling_ns > notable_ns)
    counts["silent_waits"] = int(graph.silent_ns > notable_ns)
    counts["mpi_waits"] = int(time_held_up(graph.process, graph.run) > notable_ns)
    for name, (kind, _) in _INFERRED.items():
        for part in graph.parts:
            if part.kind == kind:
                counts[name if part.is_inferred else "known_waits"] += len(part)
    return counts


def note_inference(merger: Merger, counts: Mapping[str, int | None]) -> None:
    if unrecorded := {text: count for name, text in _UNRECORDED.items() if (count := counts[name])}:
        merger.note("unrecorded_waits", sum(unrecorded.values()), " ".join(unrecorded))
    inferred = {words: count for name, (_, words) in _INFERRED.items() if (count := counts[name])}
    if not inferred:
        return
    total = sum(inferred.values())
    share = total / (total + (counts["known_waits"] or 0))
    detail = f"They are {share:.0%} of all waits: {listed(inferred)}"
    if (counts["stream_waits"] or counts["host_waits"]) and not counts["jax_waits"]:
        detail += (
            " Those of streams and calls are recorded by PyTorch with enable_cuda_sync_events, "
            "and by Nsight Systems with --cuda-event-trace=true."
        )
    merger.note("inferred_waits", total, detail)
