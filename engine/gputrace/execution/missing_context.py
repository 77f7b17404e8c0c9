"""The note on context that was asked for, and that the captures do not hold."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from gputrace.model.groupings import KEYS
from gputrace.model.notes import Note, make_note
from gputrace.store.manifest import Manifest

_OPERATORS = (
    "Operators need ProfilerActivity.CPU in the PyTorch profiler, or "
    "torch.autograd.profiler.emit_nvtx() under Nsight Systems."
)
_XLA_OPERATORS = (
    "XLA names no operator for the kernels of a graph: capture with "
    "XLA_FLAGS=--xla_gpu_enable_command_buffer= to turn its graphs off."
)
_SHAPES = "Shapes need record_shapes=True, in the PyTorch profiler or in emit_nvtx()."
_FRAMES = "Modules and Python frames need with_stack=True in the PyTorch profiler."

_EVIDENCE = {
    "operator": ("operators", _OPERATORS),
    "phase": ("operators", _OPERATORS),
    "shape": ("details", _SHAPES),
    "module": ("frames", _FRAMES),
    "frame": ("frames", _FRAMES),
}
"""For a key: the table that would hold it, and how to record that."""

_HOW_TO_RECORD = {
    "memory_events": "Allocations need profile_memory=True in the PyTorch profiler.",
    "os_calls": "OS calls need osrt in Nsight Systems' --trace, and its SQLite export.",
    "mpi_calls": (
        "MPI calls need mpi in Nsight Systems' --trace, and --mpi-impl=mpich for MPICH and "
        "its relatives."
    ),
}
"""For each of the reports' `optional_tables`."""


def missing_tables(tables: Sequence[str], manifests: Sequence[Manifest]) -> list[Note]:
    """Counts the sources that hold no row of each. An old store gets `not_stored` instead."""
    notes = []
    for table in tables:
        lacking = [
            manifest
            for manifest in manifests
            if "timeline" in manifest.contents
            and manifest.has_captured(table)
            and not any(part.table == table for part in manifest.parts)
        ]
        if lacking:
            notes.append(make_note("missing_context", len(lacking), _HOW_TO_RECORD[table]))
    return notes


def missing_context(
    columns: dict[str, str], batches: Iterable[pa.Table], manifests: Sequence[Manifest]
) -> list[Note]:
    """`columns` gives the key that each column of a report's `batches` holds."""
    tables = {part.table for manifest in manifests for part in manifest.parts}
    lacking = {
        column: key
        for column, key in columns.items()
        if key in _EVIDENCE and _EVIDENCE[key][0] not in tables
    }
    if not lacking:
        return []
    for rows in batches:
        for column, key in list(lacking.items()):
            if set(rows[column].unique().to_pylist()) - {KEYS[key].lacking, None}:
                del lacking[column]
    advice = dict.fromkeys(_advice(key, manifests) for key in lacking.values())
    return [make_note("missing_context", 1, sentence) for sentence in advice]


def _advice(key: str, manifests: Sequence[Manifest]) -> str:
    if key == "operator" and all(manifest.source_format == "xla" for manifest in manifests):
        return _XLA_OPERATORS
    return _EVIDENCE[key][1]
