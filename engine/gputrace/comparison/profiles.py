"""What the hardware reports say of each profiled kernel, as things to compare."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from gputrace.model.results import Result

READS = ("metrics", "kernel_metrics", "instructions", "memory_access")

VERDICT = "verdict"

_VERDICTS = (VERDICT, "busiest_unit", "limiter", "top_stall")
_UNITS: dict[str, dict[str, str | None]] = {
    "kernel_metrics": {
        "sm_pct": "%",
        "memory_pct": "%",
        "dram_pct": "%",
        "dram_bytes_per_second": "byte/s",
        "occupancy_pct": "%",
        "theoretical_occupancy_pct": "%",
        "waves": None,
        "roofline_pct": "%",
    },
    "instructions": {
        "flops_per_second": "FLOP/s",
        "flops_per_dram_byte": "FLOP/byte",
        "active_threads_per_warp": None,
    },
    "memory_access": {"sectors_per_request": None, "wavefronts_per_request": None},
}
"""By report, the columns that do not grow with the number of launches."""

_VALUES = pa.schema(dict.fromkeys(("name", "key", "unit"), pa.string()) | {"value": pa.float64()})


@dataclass(frozen=True)
class Profiles:
    """Only what is known, by the kernel's name in the export."""

    names: list[str]
    metrics: pa.Table
    """A kernel's `name`, and the `key`, `unit` and `value` of a metric. Counters are per launch."""
    figures: pa.Table
    """Likewise."""
    verdicts: dict[str, dict[str, str]]


def read_profiles(measured: Result) -> Profiles:
    metrics = _metrics(measured.reports["metrics"])
    rows = {report: measured.reports[report].to_pylist() for report in _UNITS}
    rows["kernel_metrics"] = [
        row | {"name": row["metrics_name"]} for row in rows["kernel_metrics"] if row["metrics_name"]
    ]
    verdicts: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows["kernel_metrics"]:
        verdicts[row["name"]].update({name: row[name] for name in _VERDICTS if row[name]})
    for row in rows["memory_access"]:
        if row["status"]:
            verdicts[row["name"]][f"{row['space']} {row['access']}"] = row["status"]
    figures = _figures(rows)
    names = [*metrics["name"].unique().to_pylist(), *verdicts, *figures["name"].to_pylist()]
    return Profiles(list(dict.fromkeys(names)), metrics, figures, dict(verdicts))


def _metrics(rows: pa.Table) -> pa.Table:
    """A whole model's kernels have a million between them, so none becomes a Python object."""
    import pyarrow.compute as pc

    if rows["value"].null_count:
        rows = rows.filter(rows["value"].is_valid())
    launches = pc.if_else(pc.equal(rows["combined_by"], "sum"), rows["launches"], 1)
    values = pc.divide(rows["value"], launches)
    return pa.table([rows["name"], rows["metric"], rows["unit"], values], schema=_VALUES)


def _figures(rows: Mapping[str, list[dict[str, Any]]]) -> pa.Table:
    """Several kernels of a timeline may bring those of one profiled kernel."""
    figures = {}
    for report, units in _UNITS.items():
        for row in rows[report]:
            prefix = f"{row['space']} {row['access']} " if "space" in row else ""
            for column, unit in units.items():
                if row[column] is not None:
                    figures[row["name"], prefix + column, unit] = row[column]
    listed = [dict(zip(_VALUES.names, (*key, figures[key]), strict=True)) for key in figures]
    return pa.Table.from_pylist(listed, _VALUES)
