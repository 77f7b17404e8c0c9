"""The `instructions` report: arithmetic, its intensity, and how full the warps are."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.model.arrays import Array
from gputrace.model.columns import Column
from gputrace.reports.hardware.figures import (
    KERNEL_NAME,
    Figure,
    FigureSet,
    Kernel,
    mean,
    ratio,
    tables_of,
    total,
)
from gputrace.reports.hardware.launches import GROUPINGS, Launches, first_known, quotient
from gputrace.reports.hardware.verdicts import SECTOR_BYTES
from gputrace.reports.spec import Merger, Report

WARP_SIZE = 32
THIN_WARP = 24
"""With fewer threads at work than this, a quarter of each instruction is wasted."""

_PRECISIONS = {"flops_fp32": ("f", "sp"), "flops_fp64": ("d", "dp"), "flops_fp16": ("h", "hp")}
_FLOPS_EACH = {"add": 1, "mul": 1, "fma": 2}
_PAIRED_FLOPS_EACH = {"add2": 2, "mul2": 2, "fma2": 4}
"""Blackwell's instructions on two FP32 values. Earlier GPUs have no such counters."""
_THREAD_OPS = "sm*__sass_thread_inst_executed_op_{}_pred_on.sum"
_ACTIVE = "smsp__thread_inst_executed_per_inst_executed"
_PRED_ON = "smsp__thread_inst_executed_pred_on_per_inst_executed"
_SUPPLIERS = {
    **{
        column: [_THREAD_OPS.format(letter + op).replace("sm*", "smsp") for op in _FLOPS_EACH]
        for column, (letter, _) in _PRECISIONS.items()
    },
    "duration_ns": ["gpu__time_duration.sum"],
    "dram_bytes": ["dram__bytes.sum"],
    "active_threads_per_warp": [f"{_ACTIVE}.ratio"],
    "pred_on_threads_per_warp": [f"{_PRED_ON}.ratio"],
}
_WORTH_A_ROW = {
    *_PRECISIONS,
    "instructions",
    "tensor_instructions",
    "active_threads_per_warp",
    "pred_on_threads_per_warp",
}


def _counter(launches: Launches, metric: str) -> Array:
    """The roofline sections record a counter only as a rate."""
    return first_known(
        launches.get(metric),
        launches.get(f"{metric}.per_cycle_elapsed") * launches.elapsed_cycles,
        launches.get(f"{metric}.per_second") * launches.duration_ns / 1e9,
    )


def flops_of(launches: Launches, letter: str, nvprof: str) -> Array:
    parts = []
    for op, flops_each in _FLOPS_EACH.items():
        executed = first_known(
            _counter(launches, _THREAD_OPS.format(letter + op)),
            launches.get(f"flop_count_{nvprof}_{op}"),
        )
        parts.append(flops_each * executed)
    for op, flops_each in _PAIRED_FLOPS_EACH.items():
        executed = _counter(launches, _THREAD_OPS.format(letter + op))
        parts.append(flops_each * np.nan_to_num(executed))
    return first_known(np.sum(parts, axis=0), launches.get(f"flop_count_{nvprof}"))


def _dram_bytes_one_way(launches: Launches, way: str) -> Array:
    return first_known(
        launches.get(f"dram__bytes_{way}.sum", f"dram__bytes_op_{way}.sum"),
        launches.get(f"dram__{way}_bytes", f"dram_{way}_bytes"),
        SECTOR_BYTES * launches.get(f"dram__sectors_{way}.sum", f"dram_{way}_transactions"),
    )


def dram_bytes_of(launches: Launches) -> Array:
    read = _dram_bytes_one_way(launches, "read")
    written = _dram_bytes_one_way(launches, "write")
    name = "dram__bytes.sum"
    by_rate = launches.get(f"{name}.per_second") * launches.duration_ns / 1e9
    return first_known(launches.get(name), read + written, by_rate)


def _formulas(launches: Launches) -> dict[str, Figure]:
    get = launches.get
    duration = launches.duration_ns
    flops = {
        column: flops_of(launches, letter, nvprof)
        for column, (letter, nvprof) in _PRECISIONS.items()
    }
    stacked = np.array(list(flops.values()))
    all_flops = np.where(np.isnan(stacked).all(axis=0), np.nan, np.nansum(stacked, axis=0))
    executed = get("sm*__inst_executed.sum", "smsp__inst_executed_sum", "inst_executed")
    per_percent = WARP_SIZE / 100
    active = first_known(
        quotient(get("sm*__thread_inst_executed.sum"), executed),
        get(f"{_ACTIVE}.ratio", _ACTIVE),
        per_percent * get(f"{_ACTIVE}.pct", "warp_execution_efficiency"),
        quotient(get("thread_inst_executed"), get("inst_executed")),
    )
    pred_on = first_known(
        quotient(get("sm*__thread_inst_executed_pred_on.sum"), executed),
        get(f"{_PRED_ON}.ratio", "smsp__thread_inst_executed_not_pred_off_per_inst_executed"),
        per_percent * get(f"{_PRED_ON}.pct", "warp_nonpred_execution_efficiency"),
        quotient(get("thread_inst_executed_true"), get("inst_executed")),
    )
    dram_bytes = dram_bytes_of(launches)
    return {
        **{column: total(values) for column, values in flops.items()},
        "flops_per_second": ratio(all_flops, duration / 1e9),
        "dram_bytes": total(dram_bytes),
        "flops_per_dram_byte": ratio(all_flops, dram_bytes),
        "instructions": total(executed),
        "tensor_instructions": total(get("sm*__inst_executed_pipe_tensor.sum")),
        "active_threads_per_warp": mean(active, executed, duration),
        "pred_on_threads_per_warp": mean(pred_on, executed, duration),
    }


FIGURES = FigureSet("instruction_figures", "inst_executed|^dram|^flop_count|^warp_", _formulas)


def thin_warps(row: dict[str, Any]) -> str | None:
    """Says so if few threads of a warp do the work."""
    active, pred_on = row.get("active_threads_per_warp"), row.get("pred_on_threads_per_warp")
    if active is not None and 0 < active < THIN_WARP:
        return f"only {active:.1f} of a warp's 32 threads are active, as when branches diverge"
    if pred_on is not None and 0 < pred_on < THIN_WARP:
        return f"only {pred_on:.1f} of a warp's 32 threads are predicated on"
    return None


def _row(kernel: Kernel) -> dict[str, Any]:
    remarks = [thin_warps(kernel.figures)]
    if tensor := kernel.figures.get("tensor_instructions"):
        remarks.append(f"the work of {tensor:,.0f} tensor instructions is not in the FLOP counts")
    return kernel.keys | kernel.figures | {"verdict": "; ".join(filter(None, remarks)) or None}


def lacking(kernel: Kernel) -> list[str]:
    absent = [column for column in _SUPPLIERS if column not in kernel.figures]
    return [metric for column in absent for metric in _SUPPLIERS[column]]


def _merge(merger: Merger) -> Iterator[pa.Table]:
    kernels = FIGURES.kernels(merger, lacking)
    rows = (_row(kernel) for kernel in kernels if _WORTH_A_ROW & kernel.figures.keys())
    return tables_of(rows, REPORT.columns)


def _flop_column(bits: int, remark: str = "") -> Column:
    meaning = (
        f"FP{bits} additions + multiplications + 2 x fused multiply-adds, from the per-thread "
        f"pred_on counters. Tensor core work is not in it.{remark}"
    )
    return Column(f"flops_fp{bits}", "count", meaning, f"FP{bits}")


REPORT = Report(
    name="instructions",
    summary="Each kernel's floating-point work, arithmetic intensity and threads per warp.",
    columns=(
        KERNEL_NAME,
        Column("launches", "count", "Profiled launches."),
        Column(
            "duration_ns",
            "ns",
            "Their summed duration under the profiler, which is not their time on a timeline.",
        ),
        _flop_column(32, " fadd2, fmul2 and ffma2, where captured, count double."),
        _flop_column(64),
        _flop_column(16, " An instruction on a pair of values counts once."),
        Column(
            "flops_per_second",
            "number",
            "FLOPs of all captured precisions, over the duration under the profiler.",
            "FLOP/s",
        ),
        Column("dram_bytes", "bytes", "Bytes read from and written to device memory."),
        Column(
            "flops_per_dram_byte",
            "number",
            "Arithmetic intensity: FLOPs of all captured precisions per byte of device memory.",
            "FLOP/B",
        ),
        Column("instructions", "count", "Instructions executed, counted once per warp."),
        Column("tensor_instructions", "count", "Warp instructions that ran on the tensor cores."),
        Column(
            "active_threads_per_warp",
            "number",
            "Threads that take part in the average warp instruction, out of 32.",
            "active",
        ),
        Column(
            "pred_on_threads_per_warp",
            "number",
            "Of the active threads, those whose guard predicate is true or absent, out of 32.",
            "pred on",
        ),
        Column("verdict", "prose", "What stands out, with its evidence."),
    ),
    merge=_merge,
    drawing="roofline",
    shown=(
        "name",
        *_PRECISIONS,
        "flops_per_second",
        "flops_per_dram_byte",
        "active_threads_per_warp",
        "pred_on_threads_per_warp",
        "verdict",
    ),
    footer="FLOPs leave out tensor core work. Active and pred on are threads per warp, of 32.",
    partials=(FIGURES.partial,),
    reads=("metrics",),
    needs=("metrics",),
    only_with_rows=True,
    by=GROUPINGS,
)
