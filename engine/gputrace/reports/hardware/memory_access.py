"""The `memory_access` report: instructions, requests, wavefronts and sectors, side by side."""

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
from gputrace.reports.hardware.verdicts import SECTOR_BYTES, UNUSED, judge
from gputrace.reports.spec import Merger, Report

_OPS = {"load": "ld", "store": "st"}
_COUNTERS = {
    "global": {
        "instructions": "smsp__inst_executed_op_global_{}.sum",
        "requests": "l1tex__t_requests_pipe_lsu_mem_global_op_{}.sum",
        "sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_{}.sum",
    },
    "shared": {
        "instructions": "smsp__inst_executed_op_shared_{}.sum",
        "wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{}.sum",
        "bank_conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{}.sum",
    },
}
# Instructions with counters of their own, whose traffic is counted with that of the plain ones.
_COUNTED_APART = {
    ("global", "load"): "ldgsts",
    ("shared", "load"): "ldsm",
    ("shared", "store"): "shared_stsm",
}
_BEFORE_VOLTA_SECTORS = {
    "load": "tex__global_ld_unique_sector_requests",
    "store": "tex__m_wr_sectors_global_nonatom",
}


def _instructions(launches: Launches, space: str, access: str) -> Array:
    def executed(op: str) -> Array:
        return launches.get(
            f"sm*__inst_executed_op_{op}.sum", f"sm*__sass_inst_executed_op_{op}.sum"
        )

    older = f"inst_executed_{space}_{access}s"
    plain = first_known(executed(f"{space}_{_OPS[access]}"), launches.get(f"sass__{older}", older))
    apart = _COUNTED_APART.get((space, access))
    return plain + np.nan_to_num(executed(apart)) if apart else plain


def _requests_behind(transactions: Array, per_request: Array) -> Array:
    return np.where(transactions == 0, 0, np.rint(quotient(transactions, per_request)))


def _global(launches: Launches, access: str) -> dict[str, Figure]:
    get = launches.get
    op = _OPS[access]
    counters = _COUNTERS["global"]
    nvprof = f"g{op}_transactions"
    tail = f"pipe_lsu_mem_global_op_{op}"
    sectors = get(counters["sectors"].format(op), nvprof, _BEFORE_VOLTA_SECTORS[access])
    stated = get(f"l1tex__average_t_sectors_per_request_{tail}.ratio", f"{nvprof}_per_request")
    requests = first_known(get(counters["requests"].format(op)), _requests_behind(sectors, stated))
    wavefronts = get(f"l1tex__t_output_wavefronts_{tail}.sum")
    usage = f"smsp__sass_average_data_bytes_per_sector_mem_global_op_{op}"
    used = first_known(
        get(f"{usage}.ratio"), SECTOR_BYTES / 100 * get(f"{usage}.pct", f"g{op}_efficiency")
    )
    # It reads 0 where all accesses are of a kind that it does not cover.
    used = np.where(used > 0, used, np.nan)
    stated_mean = mean(np.where(requests == 0, np.nan, stated), requests, launches.duration_ns)
    return {
        "instructions": total(_instructions(launches, "global", access)),
        "requests": total(requests),
        "wavefronts": total(wavefronts),
        "sectors": total(sectors),
        "sectors_per_request": [*ratio(sectors, requests), *stated_mean],
        "wavefronts_per_request": ratio(wavefronts, requests),
        "bytes_used_per_sector": mean(used, sectors, launches.duration_ns),
    }


def _shared(launches: Launches, access: str) -> dict[str, Figure]:
    get = launches.get
    op = _OPS[access]
    counters = _COUNTERS["shared"]
    nvprof = f"shared_{access}_transactions"
    instructions = _instructions(launches, "shared", access)
    wavefronts = get(counters["wavefronts"].format(op), nvprof)
    stated = get(f"{nvprof}_per_request")
    requests = first_known(
        get(f"l1tex__t_requests_pipe_lsu_mem_shared_op_{op}.sum", f"shared_{access}"),
        _requests_behind(wavefronts, stated),
        instructions,
    )
    conflicts = get(
        counters["bank_conflicts"].format(op),
        f"sm__shmem_{op}_bank_conflict_sum",
        f"shared_{op}_bank_conflict",
    )
    stated_mean = mean(np.where(requests == 0, np.nan, stated), requests)
    return {
        "instructions": total(instructions),
        "requests": total(requests),
        "wavefronts": total(wavefronts),
        "wavefronts_per_request": [*ratio(wavefronts, requests), *stated_mean],
        "bank_conflicts": total(conflicts),
        "conflict_share": ratio(conflicts, wavefronts),
    }


def _formulas(launches: Launches) -> dict[str, Figure]:
    return {
        f"{space} {access} {column}": figure
        for space, formulas in (("global", _global), ("shared", _shared))
        for access in _OPS
        for column, figure in formulas(launches, access).items()
    }


FIGURES = FigureSet("access_figures", "global|shared|shmem|ldgsts|ldsm|^g(ld|st)_", _formulas)


def _cases(kernel: Kernel) -> Iterator[tuple[str, str, dict[str, float]]]:
    for space in _COUNTERS:
        for access in _OPS:
            prefix = f"{space} {access} "
            own = ((key, value) for key, value in kernel.figures.items() if key.startswith(prefix))
            yield space, access, {key.removeprefix(prefix): value for key, value in own}


def lacking(kernel: Kernel) -> list[str]:
    metrics = []
    for space, access, figures in _cases(kernel):
        if judge(space, access, figures).status == UNUSED:
            continue
        for column, counter in _COUNTERS[space].items():
            if column not in figures:
                metrics.append(counter.format(_OPS[access]))
    return metrics


def _note_inconsistencies(merger: Merger, rows: list[dict[str, Any]]) -> None:
    odd = [
        row
        for row in rows
        if row.get("instructions") == 0
        and any(row.get(column) for column in ("requests", "sectors", "wavefronts"))
    ]
    if odd:
        merger.note(
            "inconsistent_metrics",
            len(odd),
            f"It is so for the {odd[0]['space']} "
            f"{odd[0]['access']}s of {odd[0]['name'][:80]}. The counters come from different "
            "replays, or miss a kind of instruction: collect smsp__inst_executed_op_ldgsts.sum "
            "and smsp__inst_executed_op_ldsm.sum too.",
        )


def rows_of(kernel: Kernel) -> list[dict[str, Any]]:
    return [
        kernel.keys
        | figures
        | {"space": space, "access": access}
        | judge(space, access, figures)._asdict()
        for space, access, figures in _cases(kernel)
        if figures
    ]


def _merge(merger: Merger) -> Iterator[pa.Table]:
    kernels = FIGURES.kernels(merger, lacking)
    rows = [row for kernel in kernels for row in rows_of(kernel)]
    _note_inconsistencies(merger, rows)
    return tables_of(rows, REPORT.columns)


REPORT = Report(
    name="memory_access",
    summary="How well each kernel's loads and stores use global and shared memory.",
    columns=(
        KERNEL_NAME,
        Column("space", "text", "`global` or `shared` memory."),
        Column("access", "text", "`load` or `store`."),
        Column(
            "instructions",
            "count",
            "Such instructions, counted once per warp. Asynchronous copies count as global loads, "
            "and matrix loads and stores as shared ones.",
        ),
        Column("requests", "count", "What they ask of memory: one per instruction from Volta on."),
        Column(
            "wavefronts",
            "count",
            "Passes through the memory pipeline: the older 'transactions' of shared memory.",
        ),
        Column(
            "sectors",
            "count",
            "32-byte sectors touched: the older 'transactions' of global memory.",
        ),
        Column(
            "sectors_per_request",
            "number",
            "4, 8 or 16 for a coalesced full warp of 4, 8 or 16-byte accesses; 32 if scattered.",
            "sectors/req",
        ),
        Column(
            "wavefronts_per_request",
            "number",
            "In shared memory, 1, 2 or 4 for 4, 8 or 16-byte accesses with no bank conflict.",
            "waves/req",
        ),
        Column(
            "bank_conflicts",
            "count",
            "Extra wavefronts because threads wanted different words of one shared memory bank.",
            "conflicts",
        ),
        Column(
            "bytes_used_per_sector",
            "number",
            "Of each sector's 32 bytes, those that threads asked for. It holds for any width.",
        ),
        Column(
            "status",
            "text",
            "`fine`, `uncoalesced`, `bank conflicts`, `depends on width` or `unused`.",
        ),
        Column("verdict", "prose", "The access pattern in plain words, with its evidence."),
    ),
    merge=_merge,
    shown=(
        "name",
        "space",
        "access",
        "requests",
        "sectors_per_request",
        "wavefronts_per_request",
        "status",
        "verdict",
    ),
    footer="A request is one warp's instruction. Sectors show coalescing, wavefronts conflicts.",
    partials=(FIGURES.partial,),
    reads=("metrics",),
    needs=("metrics",),
    only_with_rows=True,
    by=GROUPINGS,
)
